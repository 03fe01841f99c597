import { fieldRecordsOf, fieldSteps } from "../../../core/objects/field-sets.ts";
import { asksToBeKept } from "../../../core/objects/kept.ts";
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
} from "../../../core/objects/object.ts";
import { kinds, type Resource, WAKELINE_GROUP } from "../../../core/objects/resources.ts";
import {
  CREATED_BY,
  LEFT_BEHIND,
  PLACEMENT,
  REVISION,
  ROLLBACK,
  ROLLOUT,
  rolloutSelector,
  STACK_COUNT,
  type Stamp,
  stampOf,
} from "../../../core/objects/rollout-metadata.ts";
import {
  at,
  compareText,
  entries,
  equal,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  stringify,
} from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Cluster, Reader, Written } from "../../../sdk/contract.ts";
import { accepted, PassFailure, unlessForbidden } from "../../../sdk/failures.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { deleteSet } from "../../../sdk/object-set.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { ownerLabels, owningStack, STACK } from "../names.ts";
import { checkSecretValues } from "../plan/secret-values.ts";

// A copy is an object that a FleetRollout puts in a member cluster. The hub writes the Stacks, and the Stack for the
// rollout's own `sources` writes the other objects.

/** `given` is the object as the revision has it. `object` is the same with the rollout's label and annotations. */
export type Copy = {
  rollout: string;
  given: Manifest;
  object: Manifest;
  live: Live | undefined;
  ownsSpec: boolean;
  /** The object was read from a Secret. */
  confidential?: boolean;
};

const managerOf = (rollout: string): string => `wakeline-fleet-${rollout}`;

/**
 * The value of the `CREATED_BY` annotation. It names the object too, so it does not match on another tool's duplicate.
 */
const creatorValue = (object: Manifest, rollout: string): string => `${rollout} ${idOf(object)}`;

const wasCreatedBy = (live: Live, rollout: string): boolean =>
  annotationOf(live, CREATED_BY) === creatorValue(live, rollout);

const isNamespace = (object: Manifest): boolean => isKind(object, kinds.Namespace);

export function copyOf(given: Manifest, live: Live | undefined, stamp: Stamp, isProjectKind = false): Copy {
  const { rollout, revision, stackCount } = stamp;
  const earlier = live && stampOf(live);
  // An object that is already at this revision keeps its annotation, so that a rollback does not write to it.
  const isRollback =
    earlier?.rollout === rollout && earlier.revision === revision && !earlier.leftBehind
      ? earlier.isRollback
      : stamp.isRollback;
  const placement = stamp.placement ?? (earlier?.rollout === rollout ? earlier.placement : undefined);
  const annotations = {
    [REVISION]: revision,
    [ROLLBACK]: isRollback ? "true" : undefined,
    [STACK_COUNT]: isKind(given, STACK) && stackCount > 1 ? String(stackCount) : undefined,
    [PLACEMENT]: isKind(given, STACK) && placement ? placement : undefined,
    [CREATED_BY]:
      !isNamespace(given) && (!live || wasCreatedBy(live, rollout)) ? creatorValue(given, rollout) : undefined,
  };
  const object = patched(given, { metadata: { labels: { [ROLLOUT]: rollout }, annotations } });
  return { rollout, given, live, object, ownsSpec: isProjectKind || keyOf(given).group === WAKELINE_GROUP };
}

export function isHeldByOneOf(live: Live, stacks: readonly Live[]): boolean {
  const holder = owningStack(live);
  return holder !== undefined && stacks.some((stack) => idOf(stack) === formatKey(holder));
}

/**
 * Throws unless every copy that exists is the rollout's own, or may be adopted. `rivals` is set only if the rollout
 * adopts, and lists the other rollouts, whose objects cannot be adopted. A Namespace may be shared by anyone. An object
 * owned by one of the rollout's `stacks` counts as the rollout's own.
 */
export function checkOwnership(
  copies: readonly Copy[],
  rivals: readonly string[] | undefined,
  stacks: readonly Live[] = [],
): void {
  const adopted: Copy[] = [];
  const refusals = copies.flatMap((copy) => {
    const { live, rollout } = copy;
    const holder = live?.metadata.labels?.[ROLLOUT];
    if (!live || isNamespace(live) || holder === rollout || wasCreatedBy(live, rollout) || isHeldByOneOf(live, stacks))
      return [];
    adopted.push(copy);
    const isHeld = holder !== undefined && !stampOf(live)?.leftBehind;
    if (rivals) return isHeld && rivals.includes(holder) ? `${describe(live)} belongs to FleetRollout ${holder}` : [];
    const state = isHeld
      ? `belongs to FleetRollout ${holder}; once that is gone,`
      : "exists and is not this rollout's;";
    return `${describe(live)} ${state} set the rollout's spec.adopt to take it over`;
  });
  if (refusals.length > 0) throw new PassFailure({ reason: "NotOurs", message: summarize(refusals), stalled: true });
  checkSecretValues(adopted, "take the Secret out of the sources, or give it those values");
}

/** Whether an object that has left the rollout may be deleted. It may not if a Stack has adopted it since. */
export const mayPrune = (live: Live, rollout: string): boolean =>
  wasCreatedBy(live, rollout) && !isNamespace(live) && !asksToBeKept(live) && !owningStack(live);

/** A merge patch that removes the fields which `live` has and `wanted` lacks. */
function removals(live: Json | undefined, wanted: Json | undefined): JsonObject | null | undefined {
  if (live !== undefined && wanted === undefined) return null;
  if (!isObject(live) || !isObject(wanted)) return undefined;
  const patch = Object.fromEntries(entries(live).map(([key, value]) => [key, removals(value, at(wanted, key))]));
  return entries(patch).length > 0 ? patch : undefined;
}

/**
 * A merge patch that removes fields which someone added to the spec of one of our kinds. An apply would leave them, but
 * they change what runs. Fields added elsewhere stay, since they may be another controller's.
 */
function additionsTo({ given, live, ownsSpec, rollout }: Copy): JsonObject | undefined {
  if (!live || !ownsSpec || !wasCreatedBy(live, rollout)) return undefined;
  return removals({ spec: live.spec }, { spec: given.spec }) ?? undefined;
}

function isNamespaceEdited(given: Manifest, live: Live): boolean {
  return ["labels", "annotations"].some((field) =>
    entries(objectAt(given, "metadata", field)).some(([key, value]) => at(live, "metadata", field, key) !== value),
  );
}

/** Whether the live Namespace has a label or annotation that the rollout set earlier and no longer wants. */
function hasDroppedMetadata(given: Manifest, live: Live, rollout: string): boolean {
  const own = fieldRecordsOf(live).find(({ manager }) => manager === managerOf(rollout))?.fields;
  return ["labels", "annotations"].some((field) => {
    const wanted = fieldSteps(...Object.keys(objectAt(given, "metadata", field)));
    return Object.keys(objectAt(own, ...fieldSteps("metadata", field))).some(
      (step) => step !== "." && !step.startsWith(`f:${WAKELINE_GROUP}/`) && !wanted.includes(step),
    );
  });
}

/**
 * Whether the copy is a Namespace that needs no write. Another rollout or a Stack may write the same Namespace. If each
 * restored its own label and annotations in every reconcile, they would wake each other forever.
 */
function isNamespaceInPlace({ given, object, live, rollout }: Copy): boolean {
  const stamp = live && isNamespace(given) ? stampOf(live) : undefined;
  if (!live || !stamp || stamp.leftBehind) return false;
  if (stamp.rollout === rollout && stamp.revision !== stampOf(object)?.revision) return false;
  return !isNamespaceEdited(given, live) && !hasDroppedMetadata(given, live, rollout);
}

/**
 * Whether nobody has edited the Stack, and it differs only because the rollout now writes the same revision
 * differently.
 */
function isMerelyOutdated({ object, live, rollout }: Copy, cluster: Cluster): boolean {
  const manager = managerOf(rollout);
  if (!live || stampOf(live)?.revision !== stampOf(object)?.revision) return false;
  // An edit that was taken back leaves its author among the managers.
  const isEdited =
    !equal(live.spec, object.spec) &&
    fieldRecordsOf(live).some((record) => !record.manager.startsWith(manager) && "f:spec" in record.fields);
  return isKind(live, STACK) && !isEdited && !cluster.wasApplied({ object, live, manager });
}

/** How someone has made the copy differ from the revision, if anyone has. No value is quoted. */
export function driftOf(copy: Copy, cluster: Cluster): string | undefined {
  const { given, object, live, rollout } = copy;
  if (!live || live.metadata.deletionTimestamp) return `${describe(given)} was deleted`;
  const isEdited = isNamespace(given)
    ? isNamespaceEdited(given, live)
    : cluster.wouldChange({ object, live, manager: managerOf(rollout) }) || additionsTo(copy);
  return isEdited && !isMerelyOutdated(copy, cluster) ? `${describe(given)} was edited` : undefined;
}

export const markLeftBehind = (cluster: Cluster, live: Live): Promise<Live> =>
  annotate(cluster, live, { [LEFT_BEHIND]: "true" });

/** Removes what our apply would leave in place: the left-behind annotation, and whatever another rollout had set. */
async function reclaim(cluster: Cluster, { given, ownsSpec, rollout }: Copy, live: Live): Promise<Live> {
  const holder = stampOf(live)?.rollout ?? rollout;
  if (holder === rollout || isNamespace(live)) return annotate(cluster, live, { [LEFT_BEHIND]: null });
  const annotations = { [LEFT_BEHIND]: null, [ROLLBACK]: null, [STACK_COUNT]: null, [PLACEMENT]: null };
  const patch = { metadata: { annotations }, ...(ownsSpec && removals({ spec: live.spec }, { spec: given.spec })) };
  return accepted(await cluster.write({ do: "patch", live, patch })).live ?? live;
}

/**
 * Writes the copy and returns the live object. Throws if it cannot, with the reason `Paused` if a pause prevents it.
 */
export async function writeCopy(cluster: Cluster, copy: Copy): Promise<Live> {
  const { object, ownsSpec } = copy;
  if (copy.live?.metadata.deletionTimestamp) throw new Error(`${describe(object)} is being deleted`);
  if (copy.live && isNamespaceInPlace(copy)) return copy.live;
  const liveAfter = (written: Written): Live | undefined => {
    if (written.result !== "paused" || !written.isBraked) return accepted(written).live;
    const message = `${describe(object)} keeps being changed, so its repairs are slowed down`;
    throw new PassFailure({ reason: "Drifted", message });
  };
  // Treat any object that mentions a Secret as confidential, since a ConfigMap or a Stack may hold a Secret's manifest.
  const common = {
    confidential: copy.confidential || /\bSecret\b/.test(stringify(object)),
    manager: managerOf(copy.rollout),
  };
  let live = copy.live && (await reclaim(cluster, copy, copy.live));
  // Do not take over an object that a rollout wrote. The apply itself removes an earlier revision's fields, in one
  // write.
  const applied = await cluster.write({
    do: "apply",
    object,
    live,
    takeOver: ownsSpec && !(live && stampOf(live)),
    ...common,
  });
  live = liveAfter(applied);
  if (!live || (applied.result === "paused" && !cluster.wasApplied({ object, live, manager: common.manager })))
    throw new PassFailure({
      reason: "Paused",
      message: `${describe(object)} cannot be written: it or its cluster is paused`,
    });
  // Remove the labels of a Stack that owned the object. That Stack would otherwise keep repairing it, or prune it.
  const isTaken = owningStack(live) && !owningStack(object) && !isNamespace(object);
  const labels = Object.fromEntries(Object.keys(ownerLabels(live)).map((name) => [name, null]));
  const patch = isTaken ? { ...additionsTo({ ...copy, live }), metadata: { labels } } : additionsTo({ ...copy, live });
  if (!patch) return live;
  return liveAfter(await cluster.write({ do: "patch", live, patch, repairs: "its content", ...common })) ?? live;
}

/** Deletes those of `left` that may be pruned, and returns what stays. */
export async function pruneCopies(cluster: Cluster, left: Live[], rollout: string): Promise<Live[]> {
  const due = new Set(left.filter((live) => mayPrune(live, rollout)));
  const kept = await deleteSet(cluster, [...due]);
  return left.filter((live) => !due.has(live) || kept.includes(live));
}

/** The objects that a rollout has written in a cluster, in order of kind and name. Only their metadata is read. */
export async function objectsOfRollout(cluster: Reader, rollout: string, types: readonly Resource[]): Promise<Live[]> {
  // Treat Forbidden as empty: we have no rights over a kind whose module is off in this cluster.
  const lists = await inParallel(types, (type) =>
    unlessForbidden(cluster.list({ ...type, selector: rolloutSelector(rollout), metadataOnly: true })),
  );
  return lists.flatMap((list) => list ?? []).sort((left, right) => compareText(describe(left), describe(right)));
}
