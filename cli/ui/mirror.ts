// Serves the UI's reads from watches, so that each cluster is listed once and then sends only its changes.

import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { formatKey, idOf, isKind, type Live, type Ref, sameKind } from "../../shared/core/objects/object.ts";
import { kinds, WAKELINE_GROUP } from "../../shared/core/objects/resources.ts";
import { compareText } from "../../shared/core/values/json.ts";
import type { Feed, FeedEvent, Scope } from "../../shared/engine/watch/feed.ts";
import { type Follower, follow } from "../../shared/engine/watch/follow.ts";
import { scopeName } from "../../shared/engine/watch/stream.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { type Clock, delay } from "../../shared/sdk/clock.ts";
import type { Query } from "../../shared/sdk/contract.ts";
import { ApiError, unlessForbidden } from "../../shared/sdk/failures.ts";
import { deferred } from "../../shared/sdk/parallel.ts";

/** Called once, at the first change of anything that was read. */
export type OnChange = () => void;

const IDLE_TIMEOUT_MS = 300_000;
/** A heartbeat is renewed every 20 s, so its watch is the first to show that a cluster's connections are dead. */
const LEASE_IDLE_TIMEOUT_MS = 40_000;
/** A watch that nobody has read for this long is ended. An open page reads at least once a minute. */
const UNUSED_MS = 150_000;
/** How often to retry a kind that is not served or may not be listed. No watch can report when that changes. */
const ASK_AGAIN_MS = 60_000;

const isForbidden = (error: unknown): boolean => error instanceof ApiError && error.code === 403;

/** Drops `managedFields`, which are most of an object's size. The UI needs them only for Leases and rollouts. */
const slim = (live: Live): Live =>
  isKind(live, kinds.Lease) || live.kind === "FleetRollout"
    ? live
    : { ...live, metadata: { ...live.metadata, managedFields: undefined } };

/** `relistMs` is how often to list, for credentials that may list a kind and not watch it. */
export type MirrorOptions = { feed: Feed; clock: Clock; relistMs: () => number };

/** The objects of one list, kept current. */
class Copy implements Follower {
  private objects = new Map<string, Live>();
  private listed: Map<string, Live> | undefined;
  private failure: { error: unknown } | undefined;
  private failures = 0;
  private isSynced = false;
  private hasNoWatch = false;
  private readonly tried = deferred();
  private readonly listeners = new Set<OnChange>();
  private readonly abort = new AbortController();
  readAt = 0;

  constructor(
    private readonly scope: Scope,
    private readonly options: MirrorOptions,
    private readonly onReturn: () => void,
  ) {
    const idleTimeoutMs = sameKind(scope.resource, kinds.Lease) ? LEASE_IDLE_TIMEOUT_MS : IDLE_TIMEOUT_MS;
    const feed: Feed = { page: (_, token) => this.page(token), watch: (_, ...rest) => this.watch(...rest) };
    void follow(scope, this, { feed, clock: options.clock, signal: this.abort.signal, idleTimeoutMs });
  }

  async read(onChange: OnChange): Promise<ReadonlyMap<string, Live>> {
    await this.tried.promise;
    this.listeners.add(onChange);
    if (this.abort.signal.aborted) this.tell();
    if (this.failure) throw this.failure.error;
    return this.objects;
  }

  stop(): void {
    this.abort.abort();
    if (!this.isSynced) this.failure ??= { error: new Error("the cluster is being read anew") };
    this.tried.resolve();
    this.tell();
  }

  listStarted(): void {
    this.listed = new Map();
  }

  listEnded(): void {
    const [before, now = before] = [this.objects, this.listed];
    const isSame = ([id, { metadata }]: [string, Live]): boolean =>
      before.get(id)?.metadata.resourceVersion === metadata.resourceVersion;
    [this.objects, this.listed, this.isSynced] = [now, undefined, true];
    this.tried.resolve();
    if (now.size !== before.size || ![...now].every(isSame)) this.tell();
  }

  changed(object: Live): void {
    (this.listed ?? this.objects).set(idOf(object), slim(object));
    if (!this.listed) this.tell();
  }

  deleted(object: Live): void {
    this.objects.delete(idOf(object));
    this.tell();
  }

  failed(error: unknown): void {
    // A watch that drops once and resumes at once has lost nothing.
    if (++this.failures === 1 && this.isSynced) return;
    const isNew = String(error) !== String(this.failure?.error);
    this.failure = { error };
    this.hasNoWatch = isForbidden(error);
    this.tried.resolve();
    if (isNew) this.tell();
  }

  recovered(): void {
    this.failures = 0;
    if (!this.failure) return;
    this.failure = undefined;
    this.onReturn();
    this.tell();
  }

  private tell(): void {
    const listeners = [...this.listeners];
    this.listeners.clear();
    for (const listener of listeners) listener();
  }

  private async page(token?: string): ReturnType<Feed["page"]> {
    if (this.hasNoWatch) await delay(this.options.clock, ASK_AGAIN_MS, this.abort.signal);
    if (this.abort.signal.aborted) return undefined;
    const page = await this.options.feed.page(this.scope, token);
    this.hasNoWatch = page === undefined;
    return page;
  }

  private async *watch(version: string, options: Parameters<Feed["watch"]>[2]): AsyncGenerator<FeedEvent> {
    const { feed, clock, relistMs } = this.options;
    try {
      return yield* feed.watch(this.scope, version, options);
    } catch (error) {
      if (!isForbidden(error)) throw error;
    }
    for (;;) {
      await delay(clock, relistMs(), options.signal);
      if (options.signal.aborted) return;
      this.listStarted();
      let token: string | undefined;
      do {
        const page = await feed.page(this.scope, token);
        for (const object of page?.items ?? []) this.changed(object);
        token = page?.next;
      } while (token);
      this.listEnded();
      yield { type: "bookmark", version };
    }
  }
}

/**
 * Whether a `get` is served from a watch. For other kinds it is not, since watching one Secret or workload would load
 * all those in its namespace.
 */
const isWatchedByName = (ref: Ref): boolean =>
  ref.group === WAKELINE_GROUP || sameKind(ref, BATCH_RELEASE) || sameKind(ref, kinds.Lease);

/** One cluster. Each list is watched from its first read until it is no longer read. */
export class Mirror {
  private readonly copies = new Map<string, Copy>();

  constructor(
    private readonly store: Store,
    private readonly options: MirrorOptions,
  ) {}

  /** Writes, and reads as another account, go to the cluster itself. */
  storeFor(onChange: OnChange): Store {
    const { store } = this;
    return {
      list: async (query) => {
        const objects = await this.read(query, onChange);
        return [...objects].sort(([left], [right]) => compareText(left, right)).map(([, live]) => live);
      },
      get: async (ref, options) => {
        if (!isWatchedByName(ref) || options?.subresource) return store.get(ref, options);
        const { group, kind, namespace } = ref;
        const objects = await unlessForbidden(this.read({ group, kind, namespace }, onChange, { takesWider: true }));
        return objects ? objects.get(formatKey(ref)) : store.get(ref, options);
      },
      resolve: (type) => store.resolve(type),
      capabilities: () => store.capabilities(),
      send: (change) => store.send(change),
      actingAs: (user) => store.actingAs(user),
    };
  }

  private async read(query: Query, onChange: OnChange, { takesWider = false } = {}): ReturnType<Copy["read"]> {
    const { namespace, selector, metadataOnly } = query;
    const resource = await this.store.resolve(query);
    if (!resource) return new Map();
    const scope = { resource, namespace, selector, metadataOnly };
    const wider = takesWider ? this.copies.get(scopeName({ resource })) : undefined;
    const copy = wider ?? this.copies.get(scopeName(scope)) ?? this.start(scope);
    copy.readAt = this.options.clock.now().getTime();
    return copy.read(onChange);
  }

  private start(scope: Scope): Copy {
    const { clock } = this.options;
    const name = scopeName(scope);
    const copy = new Copy(scope, this.options, () => {
      // When the Lease's watch recovers, restart the others. They may be dead too, and would take minutes to notice.
      if (!sameKind(scope.resource, kinds.Lease)) return;
      for (const [other] of this.copies) if (other !== name) this.stop(other);
    });
    const endIfUnused = (): void => {
      if (this.copies.get(name) !== copy) return;
      const leftMs = copy.readAt + UNUSED_MS - clock.now().getTime();
      if (leftMs > 0) clock.after(leftMs, endIfUnused);
      else this.stop(name);
    };
    clock.after(UNUSED_MS, endIfUnused);
    this.copies.set(name, copy);
    return copy;
  }

  private stop(name: string): void {
    const copy = this.copies.get(name);
    this.copies.delete(name);
    copy?.stop();
  }
}
