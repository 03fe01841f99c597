import { fieldRecordsOf, fieldSteps } from "../../core/objects/field-sets.ts";
import { asksToBeKept } from "../../core/objects/kept.ts";
import {
  annotationOf,
  describe,
  formatKey,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  parseApiVersion,
  patched,
} from "../../core/objects/object.ts";
import { kinds, WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { at, entries, isObject, type Json, type JsonObject, objectAt } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { owningStack, STACK } from "../stacks/names.ts";
import { CREATED_BY, PACKAGED_FOR, REVISION, ROLLBACK, ROLLOUT, type Stamp, stampOf } from "./names.ts";

// Rules about a member's copy of one object.

/** `given` is the object as the revision has it, and `object` the same with the rollout's marks. */
export type Copy = { given: Manifest; object: Manifest; live: Live | undefined; isProjectKind?: boolean };

export const managerOf = (rollout: string): string => `wakeline-fleet-${rollout}`;

/** It names the object too, so that it means nothing on a duplicate that some other tool makes. */
const creationMark = (object: Manifest, rollout: string): string => `${rollout} ${formatKey(keyOf(object))}`;

const wasCreatedBy = (live: Live, rollout: string): boolean =>
  annotationOf(live, CREATED_BY) === creationMark(live, rollout);

export function copyOf(given: Manifest, live: Live | undefined, stamp: Omit<Stamp, "leftBehind">): Copy {
  const { rollout, revision, isRollback } = stamp;
  const isOurs = !isKind(given, kinds.Namespace) && (!live || wasCreatedBy(live, rollout));
  const annotations = {
    [REVISION]: revision,
    [ROLLBACK]: isRollback ? "true" : undefined,
    [CREATED_BY]: isOurs ? creationMark(given, rollout) : undefined,
  };
  return { given, live, object: patched(given, { metadata: { labels: { [ROLLOUT]: rollout }, annotations } }) };
}

/** One that a Stack has adopted is that Stack's now. */
const mayPrune = (live: Live, rollout: string): boolean =>
  wasCreatedBy(live, rollout) && !isKind(live, kinds.Namespace) && !asksToBeKept(live) && !owningStack(live);

/** Which of the objects that have left the rollout may be deleted. A Stack that stays keeps what the hub packed for it. */
export function prunable(left: Live[], rollout: string): Live[] {
  const staying = left.filter((live) => isKind(live, STACK) && !mayPrune(live, rollout));
  const isNeeded = (live: Live): boolean =>
    staying.some(
      ({ metadata }) =>
        metadata.namespace === live.metadata.namespace && metadata.name === annotationOf(live, PACKAGED_FOR),
    );
  return left.filter((live) => mayPrune(live, rollout) && !isNeeded(live));
}

/** A merge patch that removes the members which `live` has beyond `wanted`. */
function removals(live: Json | undefined, wanted: Json | undefined): JsonObject | null | undefined {
  if (live !== undefined && wanted === undefined) return null;
  if (!isObject(live) || !isObject(wanted)) return undefined;
  const patch = Object.fromEntries(entries(live).map(([key, value]) => [key, removals(value, at(wanted, key))]));
  return entries(patch).length > 0 ? patch : undefined;
}

/**
 * A merge patch that removes what someone has added. An apply leaves added fields alone, but in the spec of one of our
 * kinds or in a Stack's bundle they change what runs. Elsewhere they may be another controller's, and stay.
 */
export function additionsTo({ given, live, isProjectKind }: Copy, rollout: string): JsonObject | undefined {
  if (!live || !wasCreatedBy(live, rollout)) return undefined;
  const isOurKind = isProjectKind || parseApiVersion(given.apiVersion).group === WAKELINE_GROUP;
  const fields = isOurKind ? ["spec"] : annotationOf(given, PACKAGED_FOR) ? ["data", "binaryData"] : [];
  const part = (object: Manifest): JsonObject => Object.fromEntries(fields.map((field) => [field, object[field]]));
  return removals(part(live), part(given)) ?? undefined;
}

/** Rollouts may share a Namespace, and then it has the marks of the last one that wrote it. */
function isNamespaceEdited(given: Manifest, live: Live): boolean {
  return ["labels", "annotations"].some((field) =>
    entries(objectAt(given, "metadata", field)).some(([key, value]) => at(live, "metadata", field, key) !== value),
  );
}

/** Whether the rollout set a label or annotation that its Namespace no longer has. */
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
 * Whether the copy is a Namespace that needs no write. Another rollout, or a Stack, may write the same one. If each put its
 * marks back whenever it looked, they would wake each other without end.
 */
export function isNamespaceInPlace(
  { given, live }: Copy,
  { rollout, revision }: Pick<Stamp, "rollout" | "revision">,
): boolean {
  const stamp = live && isKind(given, kinds.Namespace) ? stampOf(live) : undefined;
  if (!live || !stamp || stamp.leftBehind || (stamp.rollout === rollout && stamp.revision !== revision)) return false;
  return !isNamespaceEdited(given, live) && !hasDroppedMetadata(given, live, rollout);
}

/** How the copy differs from the revision, if it does. No value is quoted. */
export function driftOf(copy: Copy, cluster: Pick<Cluster, "wouldChange">, rollout: string): string | undefined {
  const { given, object, live } = copy;
  if (!live || live.metadata.deletionTimestamp) return `${describe(given)} was deleted`;
  const isEdited = isKind(given, kinds.Namespace)
    ? isNamespaceEdited(given, live)
    : cluster.wouldChange({ object, live, manager: managerOf(rollout) }) || additionsTo(copy, rollout);
  return isEdited ? `${describe(given)} was edited` : undefined;
}
