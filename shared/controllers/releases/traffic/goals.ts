import { describe } from "../../../core/objects/object.ts";
import { earliest } from "../../../core/values/time.ts";
import type { Outcome } from "../../../sdk/contract.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { withFailingPods } from "../batch-rules.ts";
import { ABORT } from "../names.ts";
import { readGating } from "../pace.ts";
import { isInCharge } from "../release.ts";
import { report } from "../report.ts";
import type { ReleaseStatus } from "../schema.ts";
import { isParked } from "../workloads/fields.ts";
import type { Workload } from "../workloads/workload.ts";
import { faultOf } from "./faults.ts";
import { deadlineOf, type Shift, type Shifting, shift } from "./shift.ts";

// Moves a release's traffic towards its goal: the share of a batch, or the final state before the release ends.

const DOING = { promote: "promoting", return: "returning to the stable pods", leave: "giving the routes back" };

export const atShare = ({ traffic }: ReleaseStatus): string =>
  traffic?.share === undefined ? "" : ` at ${traffic.share}% of traffic`;

const keepsStable = ({ sideBySide }: Workload, { stableRevision }: ReleaseStatus): boolean =>
  sideBySide?.revisions.some(({ name }) => name === stableRevision) ?? false;

/** Moves traffic towards the goal. Returns the outcome to report, or `undefined` once the goal is reached. */
async function towards(to: keyof typeof DOING, shifting: Shifting): Promise<Outcome | undefined> {
  const { release, status, workload, pass } = shifting;
  const { outcome, unmet, fault, wakeAt } = await shift(shifting, { to });
  const doing = DOING[to] + atShare(outcome?.status ?? status);
  const note = (message: string, current = status): Outcome =>
    report(current, { reason: "MovingTraffic", message }, pass.now);
  if (outcome) return { ...note(doing, outcome.status), again: true };
  if (!unmet) return undefined;
  const words = `${doing}: ${unmet}`;
  const message = workload && to === "promote" ? withFailingPods(workload, words) : words;
  const deadline = deadlineOf(release, status.traffic) ?? pass.now;
  const isRefused = to === "promote" && fault?.reason === "RouteRefused";
  if (deadline > pass.now && !isRefused) return { ...note(message), wakeAt: earliest(wakeAt, deadline) };
  if (to === "promote" && workload && readGating(workload.live).value?.abortsOnFailure) {
    await annotate(pass.cluster, release.live, { [ABORT]: "true" });
    return { status, events: [{ type: "Warning", reason: "TrafficStuck", message }], again: true };
  }
  return { ...note(message), failure: isRefused ? fault : faultOf("TrafficStuck", message), wakeAt };
}

/** Moves traffic for a batch. `undefined` if the release moves no traffic. */
export async function shiftForBatch(
  shifting: Shifting & { workload: Workload },
  { index, desired }: { index: number; desired: number },
): Promise<Shift | undefined> {
  const { release, status, workload } = shifting;
  const share = release.traffic?.shares[index];
  if (share !== undefined && keepsStable(workload, status))
    return shift(shifting, { to: "batch", pods: desired, share, isHeld: status.canaryStatus?.halted !== undefined });
  const outcome = status.traffic && (await towards("leave", shifting));
  if (outcome) return { outcome };
  const message = `${describe(workload.live)} no longer keeps revision ${status.stableRevision}, so no traffic can stay on it`;
  return share === undefined ? undefined : { fault: faultOf("StableRevisionLost", message) };
}

/**
 * Moves traffic for the release's end. Returns an outcome for as long as the release must keep its workload for that.
 */
export async function shiftForEnding(shifting: Shifting, promotes: boolean): Promise<Outcome | undefined> {
  const { release, status, workload } = shifting;
  if (!status.traffic && !release.traffic) return undefined;
  // Pin Services only while we hold the workload. After that, its own controller replaces the pods that they select.
  const isOurs = workload && release.traffic && isInCharge(release.live, workload.live) && isParked(workload.live);
  if (isOurs && promotes && workload.updateRevision !== status.stableRevision) return towards("promote", shifting);
  return towards(isOurs && keepsStable(workload, status) ? "return" : "leave", shifting);
}
