import { MemoryStore } from "../adapters/memory/memory-store.ts";
import { type Key, keyOf, type Live, type Manifest, sameKind } from "../core/objects/object.ts";
import { selects } from "../core/objects/selector.ts";
import type { JsonObject } from "../core/values/json.ts";
import { formatFieldErrors } from "../core/values/validation.ts";
import { admit } from "../engine/admission/admit.ts";
import type { Feed, FeedEvent, Scope } from "../engine/watch/feed.ts";
import { createCluster } from "../engine/write/executor.ts";
import type { Clock } from "../sdk/clock.ts";
import type { Change, Cluster, Review, Written } from "../sdk/contract.ts";
import { ApiError, accepted, rerunIfStale } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { declaredResources, type Module } from "../sdk/module.ts";

export type Stored = { type: "changed" | "deleted"; object: Live; before: Live | undefined };

/** An open watch. A `deaf` watch delivers nothing, and one that is `over` has reached its timeout. */
type Watcher = { wake: () => void; fail: (error: Error) => void; error?: Error; over?: boolean; deaf?: boolean };

const inScope = ({ resource, namespace, selector = {} }: Scope, object: Live | undefined): boolean =>
  object !== undefined &&
  sameKind(resource, keyOf(object)) &&
  (!namespace || object.metadata.namespace === namespace) &&
  selects(selector, object.metadata.labels);

/** `render`'s in-memory store, with generations, admission and watches around it. */
export class SimulatedCluster {
  readonly member: Member;
  readonly store: MemoryStore;
  /** For writes that are not wakeline's. */
  readonly user: Cluster;
  readonly history: Stored[] = [];
  /** Called with every stored change. */
  readonly observers: ((event: Stored) => void)[] = [];
  private readonly clock: Clock;
  private readonly latest = new Map<string, Live>();
  private readonly watchers = new Set<Watcher>();
  /** A watch from before this version gets 410. */
  private compacted = 0;
  /** While true, open watches deliver nothing and stay open. */
  silent = false;

  constructor({ member, modules, clock }: { member: Member; modules: readonly Module[]; clock: Clock }) {
    this.member = member;
    this.clock = clock;
    this.store = new MemoryStore({
      now: clock.now,
      declared: declaredResources(modules),
      keepsBooks: true,
      admit: async (object, oldObject, manager) => {
        const review: Review = {
          operation: oldObject ? "UPDATE" : "CREATE",
          object,
          oldObject,
          manager,
          dryRun: false,
        };
        const verdict = await admit(review, { member, modules, reads: this.store });
        return verdict.errors ? formatFieldErrors(verdict.errors) : (verdict.object ?? object);
      },
      onChange: (event) => this.record(event),
    });
    this.user = createCluster(this.store, { manager: "user", ignorePause: true });
  }

  private record({ type, object }: Omit<Stored, "before">): void {
    const event = { type, object, before: this.latest.get(object.metadata.uid) };
    this.latest.set(object.metadata.uid, object);
    this.history.push(event);
    for (const observe of this.observers) observe(event);
    for (const watcher of this.watchers) watcher.wake();
  }

  all = (kind: string): Live[] => this.store.all().filter((object) => object.kind === kind);
  find = (kind: string, name: string): Live | undefined =>
    this.all(kind).find((object) => object.metadata.name === name);

  /** Writes as a person or a built-in controller would: reading again after a conflict. */
  private write(key: Key, changeOf: (live: Live | undefined) => Change | undefined): Promise<Written | undefined> {
    return rerunIfStale(async () => {
      const change = changeOf(await this.store.get(key));
      return change && accepted(await this.user.write(change));
    });
  }

  apply = (object: Manifest) => this.write(keyOf(object), (live) => ({ do: "apply", object, live }));
  patch = (target: Manifest, patch: JsonObject, subresource?: "status") =>
    this.write(keyOf(target), (live) => live && { do: "patch", live, patch, subresource });
  delete = (target: Manifest) => this.write(keyOf(target), (live) => live && { do: "delete", live });

  /** Simulates a restore from a fresh backup: the object gets a new uid, and has no status. */
  async restore(target: Manifest): Promise<void> {
    const live = await this.store.get(keyOf(target));
    if (!live || live.metadata.deletionTimestamp) return;
    await this.patch(live, { metadata: { finalizers: null } });
    const { metadata, ...rest } = (await this.delete(live))?.live ?? live;
    const kept = {
      ...metadata,
      uid: undefined,
      resourceVersion: undefined,
      generation: undefined,
      creationTimestamp: undefined,
    };
    await this.user
      .write({ do: "create", object: { ...rest, metadata: { ...kept, finalizers: live.metadata.finalizers } } })
      .catch(() => {});
  }

  /** Ends every watch, and forgets the history that they would resume from. */
  expireWatches(): void {
    this.compacted = this.store.version;
    for (const watcher of this.watchers) watcher.fail(new ApiError(410, "too old resource version"));
  }

  readonly feed: Feed = {
    page: async (scope) => ({
      items: this.store.all().filter((object) => inScope(scope, object)),
      version: String(this.store.version),
    }),
    watch: (scope, version, options) => this.watch(scope, Number(version), options),
  };

  private async *watch(
    scope: Scope,
    version: number,
    { signal, timeoutSeconds }: Parameters<Feed["watch"]>[2],
  ): AsyncGenerator<FeedEvent> {
    if (version < this.compacted) throw new ApiError(410, "too old resource version");
    const watcher: Watcher = { wake() {}, fail: (error) => Object.assign(watcher, { error }).wake() };
    signal.addEventListener("abort", () => watcher.fail(new Error("aborted")));
    this.watchers.add(watcher);
    const cancel = this.clock.after(timeoutSeconds * 1000, () => Object.assign(watcher, { over: true }).wake());
    try {
      // Versions start at 2 and rise by one with each change, so `history[i]` has version i + 2.
      for (let index = version - 1; ; ) {
        if (watcher.error) throw watcher.error;
        watcher.deaf ||= this.silent;
        const event = watcher.deaf ? undefined : this.history[index];
        if (!event && watcher.over && !watcher.deaf) return yield { type: "bookmark", version: String(index + 1) };
        if (!event) {
          await new Promise((wake) => Object.assign(watcher, { wake }));
          continue;
        }
        index++;
        const { object, before } = event;
        const isIn = event.type === "changed" && inScope(scope, object);
        if (isIn || inScope(scope, before))
          yield { type: isIn ? "changed" : "deleted", object, version: object.metadata.resourceVersion };
      }
    } finally {
      cancel();
      this.watchers.delete(watcher);
    }
  }
}
