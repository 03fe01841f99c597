import { annotationOf, type Manifest } from "../../core/objects/object.ts";

// The marks by which a FleetRollout and the controllers of a member agree on a revision. Never rename one.

/** A label: the FleetRollout that wrote the object. */
export const ROLLOUT = "wakeline.dev/rollout";

/** The revision that the object is part of. Inputs get it before the objects that read them. */
export const REVISION = "wakeline.dev/revision";

/** The object's controller repeats `REVISION` here once it has rolled that revision out. */
export const ROLLED_OUT_REVISION = "wakeline.dev/rolled-out-revision";

/** The object has left its rollout, and will get no later revision. */
export const LEFT_BEHIND = "wakeline.dev/left-behind";

/** The revision is an earlier one, to which the rollout returns. */
export const ROLLBACK = "wakeline.dev/rollback";

export type Stamp = { rollout: string; revision: string; leftBehind: boolean; isRollback: boolean };

export function stampOf(object: Manifest): Stamp | undefined {
  const [rollout, revision] = [object.metadata.labels?.[ROLLOUT], annotationOf(object, REVISION)];
  if (!rollout || !revision) return undefined;
  const has = (name: string): boolean => annotationOf(object, name) !== undefined;
  return { rollout, revision, leftBehind: has(LEFT_BEHIND), isRollback: has(ROLLBACK) };
}

export function isEchoed(object: Manifest): boolean {
  const revision = stampOf(object)?.revision;
  return revision !== undefined && annotationOf(object, ROLLED_OUT_REVISION) === revision;
}
