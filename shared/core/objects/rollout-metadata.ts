import { annotationOf, type Manifest } from "./object.ts";
import type { Selector } from "./selector.ts";

// The labels and annotations that a FleetRollout puts on its objects in a member cluster. Never rename one.

/** A label: the FleetRollout that wrote the object. */
export const ROLLOUT = "wakeline.dev/rollout";

/** The revision that the object is part of. Inputs get it before the objects that read them. */
export const REVISION = "wakeline.dev/revision";

/** The object has left its rollout, and will get no later revision. */
export const LEFT_BEHIND = "wakeline.dev/left-behind";

/** Set if the revision is an earlier one that the rollout is rolling back to. */
export const ROLLBACK = "wakeline.dev/rollback";

/** `<rollout> <the object's key>`: the rollout created the object, and so may prune it. */
export const CREATED_BY = "wakeline.dev/created-by";

/** On a Stack: how many Stacks the revision has, so that each can tell when all of them have arrived. */
export const STACK_COUNT = "wakeline.dev/stack-count";

/** On a Stack: its cluster's labels, and the rollout's selectors that they met. */
export const PLACEMENT = "wakeline.dev/placement";

/** The Stack's name, on a ConfigMap or Secret that holds its objects. Only releases from before bundles wrote these. */
export const PACKAGED_FOR = "wakeline.dev/packaged-for";

/** An empty `placement` is none. If it is absent, an object keeps the one that it has. */
export type Stamp = { rollout: string; revision: string; isRollback: boolean; stackCount: number; placement?: string };

export function stampOf(object: Manifest): (Stamp & { leftBehind: boolean }) | undefined {
  const [rollout, revision] = [object.metadata.labels?.[ROLLOUT], annotationOf(object, REVISION)];
  if (!rollout || !revision) return undefined;
  const has = (name: string): boolean => annotationOf(object, name) !== undefined;
  const stackCount = Number(annotationOf(object, STACK_COUNT)) || 1;
  const placement = annotationOf(object, PLACEMENT) ?? "";
  return { rollout, revision, stackCount, placement, leftBehind: has(LEFT_BEHIND), isRollback: has(ROLLBACK) };
}

export const rolloutSelector = (rollout: string): Selector => ({ matchLabels: { [ROLLOUT]: rollout } });
