import { mergePatch } from "../../core/merge/merge-patch.ts";
import { FLEET_REVISION, isPaused } from "../../core/objects/marks.ts";
import { accountUser } from "../../core/objects/names.ts";
import {
  annotationOf,
  describe,
  formatKey,
  isKind,
  keyOf,
  type Live,
  type Manifest,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { equal } from "../../core/values/json.ts";
import type { Change, Cluster, Written } from "../../sdk/contract.ts";
import { ApiError, OutOfTime, PassFailure, StaleRead } from "../../sdk/failures.ts";
import type { Fence } from "./fence.ts";
import { type Applier, planApply, wasApplied } from "./plan-apply.ts";
import type { Reply, Store } from "./store.ts";

/** A write that was made, or that a pause held back. */
export type Write = { change: Change; written: Written; target: Manifest };

/** `fleetRevision` is absent for a writer whose work does not depend on the fleet file. */
export type ExecutorOptions = Applier & {
  fence?: Fence;
  /** Nothing at all is written. */
  clusterPaused?: boolean;
  /** For the engine's own bookkeeping, which must reach a paused object. */
  ignorePause?: boolean;
  isOverdue?: () => boolean;
  record?: (entry: Write) => void;
};

const liveOf = (change: Change): Live | undefined => ("live" in change ? change.live : undefined);
const targetOf = (change: Change): Manifest => ("object" in change ? change.object : change.live);

/** The change as it must be sent, or `undefined` if it would change nothing. */
function plan(change: Change, applier: Applier): Change | undefined {
  switch (change.do) {
    case "apply": {
      const object = planApply(change.object, change.live, applier);
      return object && { ...change, object };
    }
    case "patch":
      return equal(mergePatch(change.live, change.patch), change.live) ? undefined : change;
    case "delete":
    case "evict":
      return change.live.metadata.deletionTimestamp ? undefined : change;
    case "create":
      return change;
  }
}

function refuseOlderFleet(live: Live | undefined, fleetRevision: number | undefined): void {
  const revision = Number((live && annotationOf(live, FLEET_REVISION)) ?? 0);
  if (!live || fleetRevision === undefined || !(revision > fleetRevision)) return;
  const message = `${describe(live)} was written under revision ${revision} of the fleet file, and this instance has ${fleetRevision}`;
  throw new PassFailure({ reason: "FleetFileOutdated", message });
}

function explain(change: Change, reply: Extract<Reply, { ok: false }>): string {
  const target = targetOf(change);
  const step = `cannot ${change.do} ${describe(target)}`;
  // The API server quotes the values that it refuses. Its words on missing rights name only the user and the kind.
  const lacksRights = reply.code === 403 && /is forbidden: User "[^"]*" cannot \w+ resource /.test(reply.message);
  if (lacksRights || !(change.confidential || isKind(target, kinds.Secret))) return `${step}: ${reply.message}`;
  const where = reply.fields?.length ? ` at ${reply.fields.join(", ")}` : "";
  return `${step}: refused with status ${reply.code}${where}; the server's message is withheld, since it may quote a Secret`;
}

function interpret(change: Change, reply: Reply): Written {
  const before = liveOf(change);
  if (reply.ok) {
    if (change.do === "delete") return { result: "deleted", live: change.live };
    if (change.do === "evict") return { result: "evicted", live: change.live };
    const live = reply.live;
    if (!live)
      throw new ApiError(500, `cannot ${change.do} ${describe(targetOf(change))}: the server sent no object back`);
    if (!before) return { result: "created", live };
    const stored = change.dryRun
      ? !equal(live, before)
      : live.metadata.resourceVersion !== before.metadata.resourceVersion;
    return { result: stored ? "updated" : "unchanged", live };
  }
  const message = explain(change, reply);
  if (before && reply.code === 404 && (change.do === "delete" || change.do === "evict"))
    return { result: "unchanged", live: before };
  if (
    reply.code === 409 ||
    (before && reply.code === 404 && !(change.do === "patch" && change.subresource === "resize"))
  ) {
    throw new StaleRead(message);
  }
  // For an eviction, 429 is a disruption budget's answer.
  if (reply.code >= 500 || (reply.code === 429 && change.do !== "evict")) throw new ApiError(reply.code, message);
  return { result: "refused", code: reply.code, message };
}

/** The one place where writes happen: it honours pauses, skips what changes nothing, and fences the rest. */
export function createCluster(store: Store, options: ExecutorOptions): Cluster {
  const { fence } = options;

  async function execute(change: Change): Promise<Written> {
    const live = liveOf(change);
    const manager = change.manager ?? options.manager;
    const planned = plan(change, { ...options, manager });
    // A status is how a pause shows, so it may be written.
    const isStatus = change.do === "patch" && change.subresource === "status";
    const paused = options.clusterPaused || (live !== undefined && isPaused(live) && !isStatus);
    if (paused && !options.ignorePause) return { result: "paused", live };
    if (!planned) return { result: "unchanged", live: live as Live };
    if (change.do === "apply" || change.do === "delete") refuseOlderFleet(live, options.fleetRevision);
    if (options.isOverdue?.()) throw new OutOfTime("the pass reached its deadline");
    if (change.dryRun) return interpret(planned, await store.send({ ...planned, manager }));
    await fence?.confirm(live);
    const sentAt = fence?.willWrite(formatKey(keyOf(targetOf(change)))) ?? 0;
    const written = interpret(planned, await store.send({ ...planned, manager }));
    if (written.live && change.do !== "delete" && change.do !== "evict") fence?.wrote(live, written.live, sentAt);
    return written;
  }

  return {
    resolve: (type) => store.resolve(type),
    get: (ref, getOptions) => fence?.observe(store.get(ref, getOptions)) ?? store.get(ref, getOptions),
    list: (query) => fence?.observe(store.list(query)) ?? store.list(query),
    async write(change) {
      const written = await execute(change);
      const counts = !change.dryRun && written.result !== "unchanged" && written.result !== "refused";
      if (counts) options.record?.({ change, written, target: written.live ?? targetOf(change) });
      return written;
    },
    wasApplied: (object, live, manager = options.manager) => wasApplied(object, live, { ...options, manager }),
    actingAs: ({ namespace, name }) => createCluster(store.actingAs(accountUser(namespace, name)), options),
  };
}
