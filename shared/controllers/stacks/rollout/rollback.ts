import { annotationOf, type Live, patched } from "../../../core/objects/object.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { textAt } from "../../../core/values/json.ts";
import type { Child } from "../../../sdk/children.ts";
import { BATCH_GATES, BATCH_SOAK, isHeldByRelease } from "../../releases/names.ts";
import { isEarlierRun } from "../plan/runs.ts";
import { isHookFor, isOneShot, type Occasion } from "../render/hooks.ts";

// What a Stack does differently when its FleetRollout returns to an earlier revision.

/** During a rollback, a release keeps its batches but waits for no soak, gate or person. Later releases wait again. */
export function withoutSoak<T extends Child>(stack: Live, child: T): T {
  const { object, live } = child;
  const stamp = stampOf(stack);
  const isReturning = stamp?.isRollback && textAt(stack, "status", "readyRevision") !== stamp.revision;
  if (!isReturning || !live || !isHeldByRelease(live)) return child;
  const waits = Object.entries({ [BATCH_SOAK]: "0s", [BATCH_GATES]: "" });
  const lifted = waits.filter(([name]) => annotationOf(object, name) !== undefined);
  if (lifted.length === 0) return child;
  return { ...child, object: patched(object, { metadata: { annotations: Object.fromEntries(lifted) } }) };
}

/** Whether a rollback would run a Job or Restart again. It must not: an old migration must not follow a newer one. */
export function wouldRunAgain(stack: Live, child: Child, occasion: Occasion): boolean {
  if (!stampOf(stack)?.isRollback || !isOneShot(child.object)) return false;
  if ((occasion === "rollback" || occasion === "delete") && isHookFor(occasion, child.object)) return false;
  return !child.live || isEarlierRun(child, child.live);
}
