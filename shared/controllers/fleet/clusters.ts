import { gateVerdict } from "../../core/metrics/measurements.ts";
import { compareText } from "../../core/values/json.ts";
import { after, earliest, latest, parseTime } from "../../core/values/time.ts";
import type { Closure } from "../../core/values/windows.ts";
import { isOutOfTouch } from "./names.ts";
import type { RolloutRecord } from "./record.ts";
import type { ClusterEntry, Phase, RolloutStatus } from "./schema.ts";
import type { Pacing } from "./waves.ts";

// A cluster's entry in the status: which revision it should run, and what its reports say of that. These are pure functions.

/** The record, with what was last seen of each cluster. */
export type Progress = RolloutRecord & { phase: Phase; soakUntil?: string; clusters: ClusterEntry[] };

/** What a visit to a cluster found. */
export type ClusterReport = Pick<
  ClusterEntry,
  "message" | "driftedStacks" | "leftBehind" | "gates" | "retryAt" | "revision"
> & {
  state: Exclude<ClusterEntry["state"], "Pending" | "Left">;
  /** Since when none of its Stacks has been unready. A failure between two visits shows in this. */
  readySince?: Date;
  /** For `Degraded`. `AtWork`: pods are only being replaced or added, as by a reload or an autoscaler. */
  trouble?: "AtWork" | "Failed";
  /** The hub's own write did not go through, so the member has nothing to send a notice about. */
  isRetried?: boolean;
  /** The member dials out, and has yet to answer the check at the end of the soak. */
  isAwaited?: boolean;
};

const RETRY_UNREACHABLE = { firstMs: 1000, longestMs: 60_000 };

/** The cluster has been ready with its revision, whatever has happened there since. */
export const hasArrived = ({ state }: ClusterEntry): boolean => ["Ready", "Drifted", "Degraded"].includes(state);
export const isUnsettled = (entry: ClusterEntry): boolean =>
  !hasArrived(entry) && !["Pending", "Left"].includes(entry.state);
export const isDown = ({ state }: ClusterEntry): boolean => state === "Failed" || isOutOfTouch(state);
/** It was ready with this revision once, but nobody has watched it since. */
export const isUnchecked = ({ state, retryAt }: ClusterEntry): boolean => state === "Ready" && retryAt !== undefined;

export const sinceOf = (entry: ClusterEntry, now: Date): Date => parseTime(entry.since) ?? now;
export const deadlineOf = (entry: ClusterEntry, { timeoutMs, now, isTimed }: Pacing): Date | undefined =>
  isTimed?.(entry) === false ? undefined : after(sinceOf(entry, now), timeoutMs);
export const isOverdue = (entry: ClusterEntry, pacing: Pacing): boolean =>
  (deadlineOf(entry, pacing) ?? Number.POSITIVE_INFINITY) <= pacing.now;

/** What keeps the cluster from beginning the latest revision. A return to an earlier one never asks. */
export const closureAt = (
  { name }: ClusterEntry,
  { skipsWindows }: Progress,
  { closures }: Pacing,
): Closure | undefined => (skipsWindows ? undefined : closures.get(name));

/** The revision that clusters are to have; `undefined` if it was given up with none to return to. */
export const targetOf = (
  record: Pick<RolloutStatus, "abandoned" | "completedRevision" | "revision">,
): string | undefined => (record.abandoned ? record.completedRevision : record.revision);

/** The cluster is of the wave that is deciding whether the revision may go further. */
export const isOnTrial = ({ wave, wantedRevision }: ClusterEntry, progress: Progress): boolean =>
  wave === progress.passed + 1 && wantedRevision === progress.revision && !progress.abandoned;

/** Whether the record lets the cluster be given its revision, whatever the status claims. */
export const isLetIn = ({ wave = 0, wantedRevision }: ClusterEntry, { opened, completedRevision }: Progress): boolean =>
  wave <= opened || wantedRevision === completedRevision;

/** The next of a series of times that grow apart. It is the same for every pass until it has come. */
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
  // A return to a revision must be confirmed anew.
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

/** Every cluster that may have had another revision returns at once. Those that never left this one are only checked. */
function returning(entry: ClusterEntry, safe: string | undefined, now: Date): ClusterEntry {
  if (safe === undefined || entry.wantedRevision === undefined) return entry;
  const isWaiting = entry.state === "Pending";
  if (entry.wantedRevision !== safe || (isWaiting && entry.confirmedRevision !== safe))
    return starting(entry, safe, now, true);
  return isWaiting ? { ...entering(entry, "Ready", now), retryAt: now.toISOString() } : entry;
}

/** What a pass has noted of a window, it works out anew. */
const waiting = (entry: ClusterEntry, now: Date): ClusterEntry => ({
  ...entering(entry, "Pending", now),
  message: undefined,
  isHeld: undefined,
  retryAt: undefined,
});

/** Begins the return from a revision that was given up. */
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
  // New content does not leave a cluster with what was given up until its wave comes.
  if (entry.isReturning && entry.wantedRevision === completedRevision && revision !== completedRevision) return entry;
  // After an edit of the waves, a cluster that has the revision is still watched.
  const isFollowed = isLetIn(entry, progress) || entry.revision === revision;
  // One that could not be written while its window was open waits for the next.
  const isUnbegun = isUnsettled(entry) && entry.state !== "Failed" && entry.revision !== revision && !entry.isReturning;
  const hasMissed = isUnbegun && closureAt(entry, progress, pacing) !== undefined;
  return entry.wantedRevision === revision && isFollowed && !hasMissed && entry.state !== "Pending"
    ? entry
    : waiting(entry, now);
}

/** Brings the entries in line with the record and the fleet. It does not matter at which point an earlier pass ended. */
export function align(progress: Progress, pacing: Pacing): Progress {
  const { waves, now } = pacing;
  const dealt = new Map(waves.flatMap(({ clusters, number }) => clusters.map((name) => [name, number])));
  const known = new Map(progress.clusters.map((entry) => [entry.name, entry]));
  // After a restore nobody knows which clusters the revision had reached, so a rollback must go to all of them.
  const wantedRevision = known.size === 0 ? progress.completedRevision : undefined;
  const clusters = [...new Set([...dealt.keys(), ...known.keys()])].sort(compareText).flatMap((name) => {
    const entry = known.get(name) ?? { name, state: "Pending", wantedRevision };
    const wave = dealt.get(name);
    if (wave === undefined) {
      const message = "it is no longer part of the rollout, and keeps what it has";
      return entry.wantedRevision === undefined ? [] : { ...entering(entry, "Left", now), wave, message };
    }
    // A change of the fleet must not move a cluster ahead of the approval that it waits for.
    const placed = { ...entry, wave: Math.min(Math.max(wave, entry.wave ?? 0), waves.length) };
    return aligned(entry.state === "Left" ? entering(placed, "Pending", now) : placed, progress, pacing);
  });
  return sendBack({ ...progress, clusters }, now);
}

/** Gives the clusters that ran out of time their whole timeout once more. */
export function withNewDeadlines(progress: Progress, now: Date): Progress {
  const clusters = progress.clusters.map((entry) => (entry.hasTimedOut ? entering(entry, "Updating", now) : entry));
  return { ...progress, clusters };
}

function stateAfter(entry: ClusterEntry, report: ClusterReport, isTried: boolean): ClusterEntry["state"] {
  if (isTried && report.trouble === "Failed") return "Failed";
  if (entry.state !== "Failed" || report.state === "Ready" || report.state === "Measuring") return report.state;
  // A failure that the cluster reported ends when it is at work again. Any other ends only with readiness.
  const isMended = report.state === "Updating" && !report.isRetried && report.message !== undefined;
  return isMended && !entry.hasTimedOut && gateVerdict(entry.gates).state !== "Failed" ? "Updating" : "Failed";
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
    readySince: !isTried || isInterrupted ? undefined : isReady ? unbroken?.toISOString() : entry.readySince,
    leftBehind: report.leftBehind?.length === 0 ? undefined : (report.leftBehind ?? entry.leftBehind),
  };
}

/** The entry after a report, if there is one, and after the time that has passed. */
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
