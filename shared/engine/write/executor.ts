import { mergePatch } from "../../core/merge/merge-patch.ts";
import { matchesAnnotation } from "../../core/objects/bookkeeping.ts";
import { formatSteps } from "../../core/objects/field-sets.ts";
import { accountUser } from "../../core/objects/names.ts";
import {
  annotationOf,
  describe,
  formatKey,
  idOf,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  patched,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { APPLIED, FLEET_REVISION, isPaused } from "../../core/objects/well-known.ts";
import { digest, equal, type Json } from "../../core/values/json.ts";
import type { Change, Cluster, Written } from "../../sdk/contract.ts";
import { ApiError, OutOfTime, PassFailure, StaleRead } from "../../sdk/failures.ts";
import type { Braking, Repair } from "./brake.ts";
import { writerOf } from "./drift.ts";
import type { Fence } from "./fence.ts";
import { mergeManager } from "./field-owners.ts";
import { type Applier, type Apply, type ApplyPlan, planApply, wasApplied } from "./plan-apply.ts";
import { refusalOf } from "./refusals.ts";
import { needsMerge } from "./repeated-keys.ts";
import type { Reply, Store } from "./store.ts";

/** A write that was made, or that a pause held back. */
export type Write = { change: Change; written: Written; target: Manifest };

/** `fleetRevision` is absent for a writer whose work does not depend on the fleet file. */
export type ExecutorOptions = Applier & {
  fence?: Fence;
  /** Nothing at all is written. */
  clusterPaused?: boolean;
  /** For the engine's own annotations and status, which must be written to a paused object too. */
  ignorePause?: boolean;
  /** Called before each write that would change something. If it returns true, the write throws `OutOfTime`. */
  isOverdue?: () => boolean;
  brake?: Braking;
  record?: (entry: Write) => void;
};

const liveOf = (change: Change): Live | undefined => ("live" in change ? change.live : undefined);
const targetOf = (change: Change): Manifest => ("object" in change ? change.object : change.live);

/** A change as it must be sent. */
type Plan = {
  request: Change;
  /** The `managedFields` to store before the request is sent. */
  records?: Json[];
  /** Set if the change may be restoring something that another writer undid. */
  repair?: Repair;
};

function repairOf({ object, live }: Apply, { applied, drift }: ApplyPlan, manager: string): Repair | undefined {
  // For a Secret, digest only the metadata. The digest is stored on the subject, which more people can read.
  const wanted = isKind(object, kinds.Secret) ? digest(object.metadata) : applied;
  const base = { id: idOf(object), wanted, isCertain: drift !== undefined };
  if (!live) return { ...base, what: `${describe(object)} keeps being deleted` };
  const hasLostAnnotation = !Object.keys(live.metadata.annotations ?? {}).some((name) =>
    matchesAnnotation(name, APPLIED),
  );
  if (!drift && !hasLostAnnotation) return undefined;
  const writer = writerOf(live, drift ?? [], manager) ?? "another writer";
  return { ...base, what: `${describe(object)}: ${writer} keeps changing ${formatSteps(drift ?? []) || "it"}` };
}

function planOfApply(change: Apply, options: ExecutorOptions): Plan | undefined {
  const planned = planApply(change, options);
  if (!planned) return undefined;
  const { live, dryRun, confidential } = change;
  const { body, records } = planned;
  const repair = repairOf(change, planned, options.manager);
  const merges = needsMerge(body) || (records !== undefined && (dryRun || options.isRehearsal));
  if (!merges) return { request: { ...change, object: body, manager: options.manager }, records, repair };
  const rest = { dryRun, confidential, manager: mergeManager(options.manager) };
  if (!live) return { request: { do: "create", object: body, ...rest }, repair };
  return { request: { do: "patch", live, patch: planned.asPatch(), ...rest }, records, repair };
}

function planOfPatch(change: Extract<Change, { do: "patch" }>, manager: string): Plan | undefined {
  const { live, patch, repairs } = change;
  if (equal(mergePatch(live, patch), live)) return undefined;
  if (!repairs) return { request: change };
  const what = `${describe(live)}: ${writerOf(live, [], manager) ?? "another writer"} keeps changing ${repairs}`;
  const id = `${idOf(live)} ${repairs}`;
  return { request: change, repair: { id, wanted: digest(patch), what, isCertain: false } };
}

/** `undefined` if the change would change nothing. */
function plan(change: Change, options: ExecutorOptions): Plan | undefined {
  switch (change.do) {
    case "apply":
      return planOfApply(change, options);
    case "patch":
      return planOfPatch(change, options.manager);
    case "delete":
    case "evict":
      return change.live.metadata.deletionTimestamp ? undefined : { request: change };
    case "create":
      return { request: change };
  }
}

function refuseOlderFleet(live: Live | undefined, fleetRevision: number | undefined): void {
  const revision = Number((live && annotationOf(live, FLEET_REVISION)) ?? 0);
  if (!live || fleetRevision === undefined || !(revision > fleetRevision)) return;
  const message = `${describe(live)} was written under revision ${revision} of the fleet file, and this instance has ${fleetRevision}`;
  throw new PassFailure({ reason: "FleetFileOutdated", message });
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
  const refusal = refusalOf(change, reply);
  // In a dry run, 409 means that the object is valid: the server validates before it checks whether the name is taken.
  if (change.dryRun && change.do === "create" && reply.code === 409) return { ...refusal, cause: "exists" };
  if (before && reply.code === 404 && (change.do === "delete" || change.do === "evict"))
    return { result: "unchanged", live: before };
  if (
    reply.code === 409 ||
    (before && reply.code === 404 && !change.dryRun && !(change.do === "patch" && change.subresource === "resize"))
  ) {
    throw new StaleRead(refusal.message);
  }
  // For an eviction, 429 is a disruption budget's answer.
  const isPassing = reply.code >= 500 || (reply.code === 429 && change.do !== "evict");
  // Two kinds of 500 are refusals, and are not retried: an unknown field, and an unreachable webhook in a dry run.
  const isAnswer = refusal.cause === "invalid" || (change.dryRun && refusal.cause === "webhook-down");
  if (isPassing && !isAnswer) throw new ApiError(reply.code, refusal.message);
  return refusal;
}

function fixedRequest(request: Change, written: Written, { hooks = [] }: Applier): Change | undefined {
  const live = liveOf(request);
  if (written.result !== "refused" || !live) return undefined;
  const fix = hooks.map(({ afterRefusal }) => afterRefusal?.(written, live)).find(Boolean);
  if (fix && request.do === "apply") return { ...request, object: patched(request.object, fix) };
  return fix && request.do === "patch" ? { ...request, patch: mergePatch(request.patch, fix) } : undefined;
}

/**
 * Wraps a store as the `Cluster` that controllers write through. It honours pauses, skips writes that change nothing,
 * and checks that the inputs are still current before it sends the rest.
 */
export function createCluster(store: Store, options: ExecutorOptions): Cluster {
  const { fence, brake } = options;

  async function sendOnce(request: Change, manager: string): Promise<Written> {
    const live = liveOf(request);
    const outgoing = { ...request, manager: request.manager ?? manager };
    if (request.dryRun) return interpret(request, await store.send(outgoing));
    await fence?.confirm(live);
    const sentAt = fence?.willWrite(formatKey(keyOf(targetOf(request)))) ?? 0;
    const written = interpret(request, await store.send(outgoing));
    if (written.live && request.do !== "delete" && request.do !== "evict") fence?.wrote(live, written.live, sentAt);
    return written;
  }

  async function send(request: Change, manager: string): Promise<Written> {
    const written = await sendOnce(request, manager);
    const second = fixedRequest(request, written, options);
    return second ? sendOnce(second, manager) : written;
  }

  async function carryOut({ request, records }: Plan, manager: string): Promise<Written> {
    const live = liveOf(request);
    if (!records || !live || request.dryRun || options.isRehearsal) return send(request, manager);
    const patch = { metadata: { managedFields: records } };
    const owned = await send({ do: "patch", live, patch, confidential: request.confidential }, manager);
    return owned.live ? send({ ...request, live: owned.live } as Change, manager) : owned;
  }

  async function execute(change: Change): Promise<Written> {
    const live = liveOf(change);
    const manager = change.manager ?? options.manager;
    const planned = plan(change, { ...options, manager });
    // The status of a paused object may be written, because that is where the pause is reported.
    const isStatus = change.do === "patch" && change.subresource === "status";
    const paused = options.clusterPaused || (live !== undefined && isPaused(live) && !isStatus);
    if (paused && !options.ignorePause) return { result: "paused", live };
    if (!planned) return { result: "unchanged", live: live as Live };
    if (change.do === "apply" || change.do === "delete") refuseOlderFleet(live, options.fleetRevision);
    const { repair } = planned;
    if (repair && !change.dryRun && brake?.holds(repair)) return { result: "paused", live, isBraked: true };
    if (options.isOverdue?.()) throw new OutOfTime("the pass reached its deadline");
    const written = await carryOut(planned, manager);
    if (change.dryRun || written.result === "refused" || written.result === "unchanged") return written;
    if (repair) brake?.noteRepair(repair);
    else if (change.do !== "patch") brake?.forget(formatKey(keyOf(targetOf(change))));
    return written;
  }

  return {
    resolve: (type) => store.resolve(type),
    capabilities: () => store.capabilities(),
    get: (ref, getOptions) => fence?.observe(store.get(ref, getOptions)) ?? store.get(ref, getOptions),
    list: (query) => fence?.observe(store.list(query)) ?? store.list(query),
    async write(change) {
      const written = await execute(change);
      const counts = !change.dryRun && written.result !== "unchanged" && written.result !== "refused";
      if (counts) options.record?.({ change, written, target: written.live ?? targetOf(change) });
      return written;
    },
    wasApplied: ({ manager = options.manager, ...change }) =>
      wasApplied({ do: "apply", ...change }, { ...options, manager }),
    wouldChange: ({ manager = options.manager, ...change }) =>
      planApply({ do: "apply", ...change }, { ...options, manager }) !== undefined,
    actingAs: ({ namespace, name }) => createCluster(store.actingAs(accountUser(namespace, name)), options),
  };
}
