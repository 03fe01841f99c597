import { MemoryStore } from "../../shared/adapters/memory/memory-store.ts";
import { keyOf, sameKind } from "../../shared/core/objects/object.ts";
import { selects } from "../../shared/core/objects/selector.ts";
import { without } from "../../shared/core/values/json.ts";
import { formatFieldErrors } from "../../shared/core/values/validation.ts";
import { admit } from "../../shared/engine/admission/admit.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { ApiError, accepted, rerunIfStale } from "../../shared/sdk/failures.ts";
import { declaredResources } from "../../shared/sdk/module.ts";

const inScope = ({ resource, namespace, selector = {} }, object) =>
  object !== undefined &&
  sameKind(resource, keyOf(object)) &&
  (!namespace || object.metadata.namespace === namespace) &&
  selects(selector, object.metadata.labels);

/** `render`'s in-memory store, with generations, admission and watches around it. */
export class SimulatedCluster {
  history = [];
  /** Called with every stored change: `{ type, object, before }`. */
  observers = [];
  latest = new Map();
  watchers = new Set();
  /** A watch from before this version gets 410. */
  compacted = 0;
  /** While true, open watches deliver nothing and stay open. */
  silent = false;

  constructor({ member, modules, clock }) {
    this.member = member;
    this.clock = clock;
    this.store = new MemoryStore({
      now: clock.now,
      declared: declaredResources(modules),
      generations: true,
      admit: async (object, oldObject, manager) => {
        const review = { operation: oldObject ? "UPDATE" : "CREATE", object, oldObject, manager, dryRun: false };
        const verdict = await admit(review, { member, modules, reads: this.store });
        return verdict.errors ? formatFieldErrors(verdict.errors) : (verdict.object ?? object);
      },
      onChange: (event) => this.record(event),
    });
    this.user = createCluster(this.store, { manager: "user", ignorePause: true });
  }

  record({ type, object }) {
    const event = { type, object, before: this.latest.get(object.metadata.uid) };
    this.latest.set(object.metadata.uid, object);
    this.history.push(event);
    for (const observe of this.observers) observe(event);
    for (const watcher of this.watchers) watcher.wake();
  }

  all = (kind) => this.store.all().filter((object) => object.kind === kind);
  find = (kind, name) => this.all(kind).find((object) => object.metadata.name === name);

  /** Writes as a person or a built-in controller would: reading again after a conflict. */
  write = (target, change) =>
    rerunIfStale(async () => {
      const live = await this.store.get(keyOf(target));
      return live || change.do === "apply" ? accepted(await this.user.write({ ...change, live })) : undefined;
    });

  apply = (object) => this.write(object, { do: "apply", object });
  patch = (target, patch, subresource) => this.write(target, { do: "patch", patch, subresource });
  delete = (target) => this.write(target, { do: "delete" });

  /** As from a backup that was taken this moment: the object gets a new uid, and has no status. */
  async restore(target) {
    const live = await this.store.get(keyOf(target));
    if (!live || live.metadata.deletionTimestamp) return;
    await this.patch(live, { metadata: { finalizers: null } });
    const { metadata, ...rest } = (await this.delete(live)).live;
    const kept = without(metadata, "uid", "resourceVersion", "generation", "creationTimestamp");
    await this.user
      .write({ do: "create", object: { ...rest, metadata: { ...kept, finalizers: live.metadata.finalizers } } })
      .catch(() => {});
  }

  /** Ends every watch, and forgets the history that they would resume from. */
  expireWatches() {
    this.compacted = this.store.version;
    for (const watcher of this.watchers) watcher.fail(new ApiError(410, "too old resource version"));
  }

  feed = {
    page: async (scope) => ({
      items: this.store.all().filter((object) => inScope(scope, object)),
      version: String(this.store.version),
    }),
    watch: (scope, version, options) => this.watch(scope, Number(version), options),
  };

  async *watch(scope, version, { signal, timeoutSeconds }) {
    if (version < this.compacted) throw new ApiError(410, "too old resource version");
    const watcher = { wake() {}, fail: (error) => Object.assign(watcher, { error }).wake() };
    signal.addEventListener("abort", () => watcher.fail(new Error("aborted")));
    this.watchers.add(watcher);
    const cancel = this.clock.after(timeoutSeconds * 1000, () => Object.assign(watcher, { over: true }).wake());
    try {
      // Versions start at 2, and each stored change takes one.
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
