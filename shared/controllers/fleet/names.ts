import { ownMark } from "../../core/objects/bookkeeping.ts";
import { RECORD, ROLLED_OUT_REVISION } from "../../core/objects/marks.ts";
import { annotationOf, type Manifest } from "../../core/objects/object.ts";
import { wakelineResource } from "../../core/objects/resources.ts";
import { type Json, listAt } from "../../core/values/json.ts";

export const FLEET_MODULE = "fleet";
export const FLEET_ROLLOUT = wakelineResource("FleetRollout");

// The marks that a FleetRollout puts on what it writes to a member. They are stored there: never rename one.

/** A label: the FleetRollout that wrote the object. */
export const ROLLOUT = "wakeline.dev/rollout";

/** The revision that the object is part of. Inputs get it before the objects that read them. */
export const REVISION = "wakeline.dev/revision";

/** The object has left its rollout, and will get no later revision. */
export const LEFT_BEHIND = "wakeline.dev/left-behind";

/** The revision is an earlier one, to which the rollout returns. */
export const ROLLBACK = "wakeline.dev/rollback";

/** `<rollout> <the object's key>`: the rollout created the object, and so may prune it. */
export const CREATED_BY = "wakeline.dev/created-by";

/** On a ConfigMap or Secret that the hub made for an entry of `stacks`: that Stack's name. */
export const PACKAGED_FOR = "wakeline.dev/packaged-for";

/** The revision with which the object's controller found it to have failed. */
export const FAILED_REVISION = ownMark(RECORD, "failed-revision");

export type Stamp = { rollout: string; revision: string; leftBehind: boolean; isRollback: boolean };

export function stampOf(object: Manifest): Stamp | undefined {
  const [rollout, revision] = [object.metadata.labels?.[ROLLOUT], annotationOf(object, REVISION)];
  if (!rollout || !revision) return undefined;
  const has = (name: string): boolean => annotationOf(object, name) !== undefined;
  return { rollout, revision, leftBehind: has(LEFT_BEHIND), isRollback: has(ROLLBACK) };
}

/** Whether the object's controller has confirmed that it rolled out the revision that the object has now. */
export function isConfirmed(object: Manifest): boolean {
  const revision = stampOf(object)?.revision;
  return revision !== undefined && annotationOf(object, ROLLED_OUT_REVISION) === revision;
}

/** Whether a failure in the object's status is that of the revision which it has now, and not left from an earlier one. */
export function hasFailed(object: Manifest): boolean {
  const revision = stampOf(object)?.revision;
  return revision !== undefined && annotationOf(object, FAILED_REVISION) === revision;
}

/** The entries of a rollout's `sources`, and of those of its `stacks`. The spec may be invalid. */
export function sourceEntriesOf(rollout: Manifest): Json[] {
  return [rollout.spec, ...listAt(rollout, "spec", "stacks")].flatMap((holder) => listAt(holder, "sources"));
}
