import { annotationOf, type Live, patched } from "../../core/objects/object.ts";
import type { Target } from "../../sdk/object-set.ts";
import { isConfirmed, stampOf } from "../fleet/names.ts";
import { BATCH_SOAK, isHeldByRelease } from "../releases/names.ts";
import { isEarlierRun, isOneShot } from "./runs.ts";

// What a Stack does differently when its FleetRollout returns to an earlier revision.

/** The way back keeps its batches, but waits for no soak and no person. Later releases soak again. */
export function withoutSoak(stack: Live, target: Target): Target {
  const { object, live } = target;
  const isReturning = stampOf(stack)?.isRollback && !isConfirmed(stack);
  if (!isReturning || !live || !isHeldByRelease(live) || annotationOf(object, BATCH_SOAK) === undefined) return target;
  return { ...target, object: patched(object, { metadata: { annotations: { [BATCH_SOAK]: "0s" } } }) };
}

/** That revision's Jobs have had their run, and an old migration must not follow a newer one. */
export function wouldRunAgain(stack: Live, target: Target): boolean {
  if (!stampOf(stack)?.isRollback || !isOneShot(target.object)) return false;
  return !target.live || isEarlierRun(target, target.live);
}
