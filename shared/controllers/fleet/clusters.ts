import { gateVerdict } from "../../core/metrics/measurements.ts";
import { compareText } from "../../core/values/json.ts";
import { after, earliest, latest, parseTime } from "../../core/values/time.ts";
import type { Closure } from "../../core/values/windows.ts";
import { isOutOfTouch } from "./names.ts";
import type { RolloutRecord } from "./record.ts";
import type { ClusterEntry, Phase, RolloutStatus } from "./schema.ts";
import type { Pacing } from "./waves.ts";

// Pure functions on a cluster's entry in a rollout's status. The entry says which revision the cluster should run, and
// how far it has got. A "visit" is one round of writing a revision to a cluster and reading back its state.

/** The rollout's stored record of its decisions, together with the last known state of each cluster. */
export type Progress = RolloutRecord & { phase: Phase; soakUntil?: string; clusters: ClusterEntry[] };

/** What a visit to a cluster found. */
export type ClusterReport = Pick<
  ClusterEntry,
  "message" | "driftedStacks" | "leftBehind" | "gates" | "retryAt" | "revision"
> & {
  state: Exclude<ClusterEntry["state"], "Pending" | "Left">;
  /** The time since which all of the cluster's Stacks have been ready. It reveals a failure between two visits. */
  readySince?: Date;
  /**
   * Why the cluster is `Degraded`. `AtWork`: pods are only being replaced or added, as by a reload or an autoscaler.
   */
  trouble?: "AtWork" | "Failed";
  /** The hub's own write failed, so the hub must retry. Nothing changed in the member, so it will report no change. */
  isRetried?: boolean;
  /** The member dials out to the hub, and has not yet answered the check at the end of the soak. */
  isAwaited?: boolean;
};

const RETRY_UNREACHABLE = { firstMs: 1000, longestMs: 60_000 };

/** The cluster has been ready with its revision, whatever has happened there since. */
export const hasArrived = ({ state }: ClusterEntry): boolean => ["Ready", "Drifted", "Degraded"].includes(state);
export const isUnsettled = (entry: ClusterEntry): boolean =>
  !hasArrived(entry) && !["Pending", "Left"].includes(entry.state);
export const isDown = ({ state }: ClusterEntry): boolean => state === "Failed" || isOutOfTouch(state);
/** The cluster was once ready with this revision, but has not been watched since and must be checked again. */
export const isUnchecked = ({ state, retryAt }: ClusterEntry): boolean => state === "Ready" && retryAt !== undefined;

export const sinceOf = (entry: ClusterEntry, now: Date): Date => parseTime(entry.since) ?? now;
export const deadlineOf = (entry: ClusterEntry, { timeoutMs, now, isTimed }: Pacing): Date | undefined =>
  isTimed?.(entry) === false ? undefined : after(sinceOf(entry, now), timeoutMs);
export const isOverdue = (entry: ClusterEntry, pacing: Pacing): boolean =>
  (deadlineOf(entry, pacing) ?? Number.POSITIVE_INFINITY) <= pacing.now;

/** The window that keeps the cluster from starting the latest revision, if any. Rollbacks ignore windows. */
export const closureAt = (
  { name }: ClusterEntry,
  { skipsWindows }: Progress,
  { closures }: Pacing,
): Closure | undefined => (skipsWindows ? undefined : closures.get(name));

/** The revision that clusters should run. `undefined` if the latest was abandoned and no earlier one completed. */
export const targetOf = (
  record: Pick<RolloutStatus, "abandoned" | "completedRevision" | "revision">,
): string | undefined => (record.abandoned ? record.completedRevision : record.revision);

/** Whether the cluster is in the current wave, whose result decides if the latest revision goes any further. */
export const isOnTrial = ({ wave, wantedRevision }: ClusterEntry, progress: Progress): boolean =>
  wave === progress.passed + 1 && wantedRevision === progress.revision && !progress.abandoned;

/** Whether the record allows the cluster to get its wanted revision. The record wins over what the status says. */
export const isLetIn = ({ wave = 0, wantedRevision }: ClusterEntry, { opened, completedRevision }: Progress): boolean =>
  wave <= opened || wantedRevision === completedRevision;

/**
 * The time of the next visit, with exponential backoff from `since`. Every reconcile before then gets the same time.
 */
export function nextVisit(since: Date, now: Date, { firstMs, longestMs }: typeof RETRY_UNREACHABLE): Date {
  const ageMs = now.getTime() - since.getTime();
  if (ageMs >= longestMs) return after(since, (Math.floor(ageMs / longestMs) + 1) * longestMs);
  let delayMs = firstMs;
  while (delayMs <= ageMs) delayMs *= 2;
  return after(since, Math.min(delayMs, longestMs));
}

function entering(entry: ClusterEntry, state: ClusterEntry["state"], now: Date): ClusterEntry {
  if (entry.state === state) return entry;
  const ofEarlierState = {
    message: undefined,
    driftedStacks: undefined,
    retryAt: undefined,
    graceUntil: undefined,
    hasTimedOut: undefined,
    isHeld: undefined,
  };
  return {
    ...entry,
    ...ofEarlierState,
    state,
    since: now.toISOString(),
    gates: state === "Pending" ? undefined : entry.gates,
  };
}

export function starting(entry: ClusterEntry, revision: string, now: Date, isReturning?: true): ClusterEntry {
  // A cluster that returns to an earlier revision must become ready with it again.
  const isStale = entry.confirmedRevision === revision && entry.wantedRevision !== revision;
  return {
    ...entering({ ...entry, state: "Pending" }, "Updating", now),
    wantedRevision: revision,
    confirmedRevision: isStale ? undefined : entry.confirmedRevision,
    isReturning,
    gates: undefined,
    readySince: undefined,
  };
}

/**
 * Rolls one cluster back to the revision `safe`. A cluster that may have had another revision starts at once. A cluster
 * that never left `safe` is only checked.
 */
function returning(entry: ClusterEntry, safe: string | undefined, now: Date): ClusterEntry {
  if (safe === undefined || entry.wantedRevision === undefined) return entry;
  const isWaiting = entry.state === "Pending";
  if (entry.wantedRevision !== safe || (isWaiting && entry.confirmedRevision !== safe))
    return starting(entry, safe, now, true);
  return isWaiting ? { ...entering(entry, "Ready", now), retryAt: now.toISOString() } : entry;
}

/** Sets the entry to Pending, and clears what was noted about a closed window. Each reconcile works that out again. */
const waiting = (entry: ClusterEntry, now: Date): ClusterEntry => ({
  ...entering(entry, "Pending", now),
  message: undefined,
  isHeld: undefined,
  retryAt: undefined,
});

/** Starts the rollback, if the latest revision was abandoned. */
export function sendBack(progress: Progress, now: Date): Progress {
  if (!progress.abandoned) return progress;
  const back = (entry: ClusterEntry): ClusterEntry =>
    returning(entry.isHeld ? waiting(entry, now) : entry, progress.completedRevision, now);
  return { ...progress, clusters: progress.clusters.map((entry) => (entry.state === "Left" ? entry : back(entry))) };
}

function aligned(entry: ClusterEntry, progress: Progress, pacing: Pacing): ClusterEntry {
  const { now } = pacing;
  const { revision, completedRevision, abandoned } = progress;
  if (abandoned) return entry;
  // Finish a rollback even if a new revision exists. Otherwise the cluster keeps the abandoned one until its wave.
  if (entry.isReturning && entry.wantedRevision === completedRevision && revision !== completedRevision) return entry;
  // Keep watching a cluster that already has the revision, even if an edit has moved it to a later wave.
  const isFollowed = isLetIn(entry, progress) || entry.revision === revision;
  // A cluster that could not be written while its window was open waits for the next window.
  const isUnbegun = isUnsettled(entry) && entry.state !== "Failed" && entry.revision !== revision && !entry.isReturning;
  const hasMissed = isUnbegun && closureAt(entry, progress, pacing) !== undefined;
  return entry.wantedRevision === revision && isFollowed && !hasMissed && entry.state !== "Pending"
    ? entry
    : waiting(entry, now);
}

/**
 * Updates the clusters' entries to match the record and the fleet. It is safe wherever an earlier reconcile stopped.
 */
export function align(progress: Progress, pacing: Pacing): Progress {
  const { waves, now } = pacing;
  const dealt = new Map(waves.flatMap(({ clusters, number }) => clusters.map((name) => [name, number])));
  const known = new Map(progress.clusters.map((entry) => [entry.name, entry]));
  // A restore from backup loses the entries. The revision may have reached any cluster, so a rollback must go to all.
  const wantedRevision = known.size === 0 ? progress.completedRevision : undefined;
  const clusters = [...new Set([...dealt.keys(), ...known.keys()])].sort(compareText).flatMap((name) => {
    const entry = known.get(name) ?? { name, state: "Pending", wantedRevision };
    const wave = dealt.get(name);
    if (wave === undefined) {
      const message = "it is no longer part of the rollout, and keeps what it has";
      return entry.wantedRevision === undefined ? [] : { ...entering(entry, "Left", now), wave, message };
    }
    // Never move a cluster to an earlier wave when the fleet changes. It could skip an approval that it waits for.
    const placed = { ...entry, wave: Math.min(Math.max(wave, entry.wave ?? 0), waves.length) };
    return aligned(entry.state === "Left" ? entering(placed, "Pending", now) : placed, progress, pacing);
  });
  return sendBack({ ...progress, clusters }, now);
}

/** Restarts the timeout of each cluster that has timed out. */
export function withNewDeadlines(progress: Progress, now: Date): Progress {
  const clusters = progress.clusters.map((entry) => (entry.hasTimedOut ? entering(entry, "Updating", now) : entry));
  return { ...progress, clusters };
}

function stateAfter(entry: ClusterEntry, report: ClusterReport, isTried: boolean): ClusterEntry["state"] {
  if (isTried && report.trouble === "Failed") return "Failed";
  if (entry.state !== "Failed" || report.state === "Ready" || report.state === "Measuring") return report.state;
  // A failure that the cluster itself reported ends when the cluster makes progress again. A timeout or a failed gate
  // ends only when the cluster is ready.
  const hasRecovered = report.state === "Updating" && !report.isRetried && report.message !== undefined;
  return hasRecovered && !entry.hasTimedOut && gateVerdict(entry.gates).state !== "Failed" ? "Updating" : "Failed";
}

function withReport(entry: ClusterEntry, report: ClusterReport, isTried: boolean, pacing: Pacing): ClusterEntry {
  const { now } = pacing;
  const next = entering(entry, stateAfter(entry, report, isTried), now);
  const isRetried = isOutOfTouch(report.state) || report.isRetried;
  const isReady = next.state === "Ready";
  const isInterrupted = !isReady && next.state !== "Degraded" && !isOutOfTouch(next.state);
  const unbroken = latest(
    parseTime(entry.readySince) ?? (entry.state === "Ready" ? sinceOf(entry, now) : now),
    earliest(report.readySince, report.readySince && now),
  );
  return {
    ...next,
    message: report.message,
    driftedStacks: report.driftedStacks,
    revision: report.revision ?? entry.revision,
    retryAt: isRetried ? nextVisit(sinceOf(next, now), now, RETRY_UNREACHABLE).toISOString() : report.retryAt,
    graceUntil:
      next.state === "Degraded" && report.trouble === "AtWork" ? deadlineOf(next, pacing)?.toISOString() : undefined,
    gates: report.gates ?? entry.gates,
    confirmedRevision: isReady ? entry.wantedRevision : entry.confirmedRevision,
    isReturning: isReady ? undefined : entry.isReturning,
    readySince: isInterrupted ? undefined : isReady ? unbroken?.toISOString() : entry.readySince,
    leftBehind: report.leftBehind?.length === 0 ? undefined : (report.leftBehind ?? entry.leftBehind),
  };
}

/** Updates the entry with the cluster's report, if there is one, and then applies the timeout. */
export function observed(
  entry: ClusterEntry,
  report: ClusterReport | undefined,
  progress: Progress,
  pacing: Pacing,
): ClusterEntry {
  const isTried = isOnTrial(entry, progress);
  const next = report ? withReport(entry, report, isTried, pacing) : entry;
  if (!isOverdue(next, pacing)) return next;
  const timesOut = next.state === "Updating" ? report !== undefined : next.state === "Degraded" && isTried;
  if (!timesOut) return { ...next, graceUntil: undefined };
  return { ...entering(next, "Failed", pacing.now), message: next.message, retryAt: next.retryAt, hasTimedOut: true };
}
