import { placedInClusters } from "../../core/objects/diagnosis.ts";
import { shorten } from "../../core/values/text.ts";
import { after, durationMs, latest, parseTime } from "../../core/values/time.ts";
import type { Closure } from "../../core/values/windows.ts";
import {
  align,
  type ClusterReport,
  closureAt,
  isDown,
  isOnTrial,
  isOverdue,
  isUnchecked,
  isUnsettled,
  observed,
  type Progress,
  sinceOf,
  starting,
} from "./clusters.ts";
import { isOutOfTouch } from "./names.ts";
import type { ClusterEntry, Phase } from "./schema.ts";
import { abandon } from "./steering.ts";
import type { Pacing } from "./waves.ts";

// How far a revision may go, given what its clusters report. These are pure functions.

const withLatest = ({ clusters, revision }: Progress): ClusterEntry[] =>
  clusters.filter(
    ({ wantedRevision, state }) => wantedRevision === revision && state !== "Pending" && state !== "Left",
  );

/** The present wave, counted from 1. */
export const waveOf = ({ passed }: Progress, { waves }: Pacing): number =>
  Math.max(Math.min(passed + 1, waves.length), 1);

export const isSoakOver = ({ soakUntil, soakEnded, passed }: Progress, now: Date): boolean =>
  soakUntil !== undefined && ((parseTime(soakUntil) ?? now) <= now || soakEnded === passed + 1);

/** The clusters that count as failed. An unreachable cluster counts only once the rollout's timeout has passed. */
export function failedClusters(progress: Progress, pacing: Pacing): ClusterEntry[] {
  return (progress.abandoned ? progress.clusters : withLatest(progress)).filter(
    (entry) => entry.state === "Failed" || (isOutOfTouch(entry.state) && isOverdue(entry, pacing)),
  );
}

/** The clusters that have become unhealthy with the revision, if they are too many for it to go further. */
export function degradedClusters(progress: Progress, { failureThreshold, waves }: Pacing): ClusterEntry[] {
  if (progress.abandoned || progress.passed >= waves.length) return [];
  const degraded = withLatest(progress).filter(({ state }) => state === "Degraded");
  return degraded.length + withLatest(progress).filter(isDown).length > failureThreshold ? degraded : [];
}

/** Whether too many clusters have failed. If every cluster of the wave has failed, the threshold does not matter. */
function hasFailed(progress: Progress, pacing: Pacing): boolean {
  const failed = failedClusters(progress, pacing);
  const members = progress.clusters.filter(({ wave }) => wave === progress.passed + 1);
  return (
    failed.length > pacing.failureThreshold || (members.length > 0 && members.every((entry) => failed.includes(entry)))
  );
}

/** Starts the revision in the clusters of all opened waves, including a cluster that has joined an earlier wave. */
function startClusters(progress: Progress, pacing: Pacing): Progress {
  const { waves, now } = pacing;
  const { revision, opened } = progress;
  const closed = (entry: ClusterEntry): Closure | undefined => closureAt(entry, progress, pacing);
  const begun = new Set(withLatest(progress));
  // A cluster that became unreachable during its update may still be replacing its pods.
  const isUnderWay = (entry: ClusterEntry): boolean =>
    ["Updating", "Measuring"].includes(entry.state) ||
    (isOutOfTouch(entry.state) &&
      entry.revision === revision &&
      entry.confirmedRevision !== revision &&
      !isOverdue(entry, pacing));
  const chosen = new Set(
    waves.slice(0, opened).flatMap(({ number, maxConcurrent = Number.POSITIVE_INFINITY }) => {
      const members = progress.clusters.filter(({ wave }) => wave === number);
      const busy = members.filter((entry) => begun.has(entry) && isUnderWay(entry));
      return members
        .filter((entry) => !begun.has(entry) && !closed(entry))
        .slice(0, Math.max(maxConcurrent - busy.length, 0));
    }),
  );
  const next = (entry: ClusterEntry): ClusterEntry => {
    if (chosen.has(entry)) return starting(entry, revision, now);
    const closure = entry.state === "Pending" && (entry.wave ?? 0) <= opened ? closed(entry) : undefined;
    return closure
      ? { ...entry, isHeld: true, message: closure.message, retryAt: closure.until?.toISOString() }
      : entry;
  };
  return { ...progress, clusters: progress.clusters.map(next) };
}

/** When the wave's soak ends. All of its clusters must have been ready without a break for `soakMs`. */
function soakEndOf(members: ClusterEntry[], soakMs: number, now: Date): Date {
  const starts = members.map((entry) => parseTime(entry.readySince) ?? sinceOf(entry, now));
  return after(latest(...starts) ?? now, soakMs);
}

/** Moves through as many waves as possible. `hasRechecked` says that the reports were taken after the soak ended. */
function walk(before: Progress, pacing: Pacing, hasRechecked: boolean): Progress {
  const { waves, now } = pacing;
  const wave = waves[before.passed];
  const halt = (progress: Progress, phase: Phase): Progress => ({ ...progress, phase, soakUntil: undefined });
  const pass = (progress: Progress): Progress =>
    walk(
      { ...progress, opened: Math.max(progress.opened, progress.passed + 1), passed: progress.passed + 1 },
      pacing,
      false,
    );
  if (!wave) return halt(startClusters({ ...before, completedRevision: before.revision }, pacing), "Complete");
  const isInWave = (entry: ClusterEntry): boolean => entry.wave === wave.number;
  const isOpen = before.opened >= wave.number;
  // After an edit of the waves, a completed revision skips each wave whose clusters all have it already.
  const hasBeenThere = withLatest(before).filter(isInWave).length === before.clusters.filter(isInWave).length;
  if (!isOpen && hasBeenThere && before.completedRevision === before.revision) return pass(before);
  if (hasFailed(before, pacing)) return halt(before, "Halted");
  const degraded = degradedClusters(before, pacing);
  if (!isOpen && wave.approval && !before.approved.includes(wave.number))
    return halt(degraded.length > 0 ? before : startClusters(before, pacing), "AwaitingApproval");
  if (degraded.length > 0)
    return halt(before, degraded.some((entry) => isOverdue(entry, pacing)) ? "Halted" : "Progressing");

  const progress = startClusters({ ...before, opened: Math.max(before.opened, wave.number) }, pacing);
  const members = progress.clusters.filter(isInWave);
  const succeeded = withLatest(progress).filter(
    (entry) => isInWave(entry) && ["Ready", "Drifted"].includes(entry.state),
  );
  const down = withLatest(progress).filter(isDown);
  const isReady =
    succeeded.length + down.filter(isInWave).length === members.length &&
    (succeeded.length > 0 || members.length === 0) &&
    down.length <= pacing.failureThreshold;
  if (!isReady) return halt(progress, "Progressing");
  const soakMs = members.length > 0 ? durationMs(wave.soak ?? "0") : 0;
  const soaking: Progress = { ...progress, phase: "Soaking", soakUntil: soakEndOf(members, soakMs, now).toISOString() };
  return soakMs === 0 || (hasRechecked && isSoakOver(soaking, now)) ? pass(progress) : soaking;
}

function afterAbandoning(progress: Progress): Progress {
  if (progress.completedRevision === undefined) return { ...progress, phase: "Halted" };
  // An unreachable cluster delays the rollback only if it is not known to be at the target revision.
  const isAwayAtTarget = ({ state, confirmedRevision }: ClusterEntry): boolean =>
    isOutOfTouch(state) && confirmedRevision === progress.completedRevision;
  const isOpen = (entry: ClusterEntry): boolean => isUnchecked(entry) || (isUnsettled(entry) && !isAwayAtTarget(entry));
  return { ...progress, phase: progress.clusters.some(isOpen) ? "RollingBack" : "RolledBack" };
}

export const awaitsRecheck = (reports: ReadonlyMap<string, ClusterReport>): boolean =>
  [...reports.values()].some(({ isAwaited }) => isAwaited);

function decide(progress: Progress, pacing: Pacing, hasRechecked: boolean): Progress {
  if (progress.abandoned) return afterAbandoning(progress);
  const { revision, completedRevision = revision } = progress;
  if (!pacing.rollsBack || completedRevision === revision || !hasFailed(progress, pacing))
    return pacing.plan === undefined ? progress : walk(progress, pacing, hasRechecked);
  const first = failedClusters(progress, pacing).slice(0, 1);
  const cause = placedInClusters(first.map((entry) => ({ ...entry, message: shorten(entry.message ?? "", 900) })));
  return afterAbandoning(align(abandon(progress, "Failed", cause), pacing));
}

/**
 * Applies the clusters' reports, and advances as far as they allow. A soak ends only after its clusters are rechecked.
 */
export function advance(
  before: Progress,
  reports: ReadonlyMap<string, ClusterReport>,
  pacing: Pacing,
  { hasRechecked = true } = {},
): Progress {
  const reported = before.clusters.map((entry) => observed(entry, reports.get(entry.name), before, pacing));
  const maySoakEnd = hasRechecked && !awaitsRecheck(reports) && isSoakOver(before, pacing.now);
  const progress = decide(align({ ...before, clusters: reported }, pacing), pacing, maySoakEnd);
  // `readySince` times the present wave's soak. Drop it as that wave ends, or a later resync would cost a write.
  const clusters = progress.clusters.map((entry) =>
    isOnTrial(entry, progress) ? entry : { ...entry, readySince: undefined },
  );
  return { ...progress, clusters };
}
