import type { Labels } from "../../core/objects/object.ts";
import { compareText } from "../../core/values/json.ts";
import { after, durationMs, earliest, parseTime } from "../../core/values/time.ts";
import {
  ABORT,
  APPROVE,
  type ClusterEntry,
  END_SOAK,
  type RolloutSpec,
  type RolloutStatus,
  SKIP_GATES,
  UNDO,
} from "./schema.ts";
import type { PlannedWave } from "./waves.ts";

// Every decision of a rollout, as pure functions of its status.

export type Progress = Pick<RolloutStatus, "completedRevision" | "soakUntil" | "abandoned"> & {
  phase: NonNullable<RolloutStatus["phase"]>;
  revision: string;
  wave: number;
  clusters: ClusterEntry[];
};

export type Rules = {
  spec: RolloutSpec;
  waves: PlannedWave[];
  annotations: Labels;
  now: Date;
  /** The last wave that this revision has been let into. After a restore, no cluster's entry shows that. */
  opened?: number;
};

/** What a look at a cluster found. */
export type Sighting = Pick<ClusterEntry, "message" | "leftBehind" | "gates" | "retryAt"> & {
  state: Exclude<ClusterEntry["state"], "Pending" | "Left">;
  /** Nothing has failed there: pods are only being replaced or added, as by a reload or an autoscaler. */
  isAtWork?: boolean;
  /** The hub's own write did not go through, so the member has nothing to send a notice about. */
  isRetried?: boolean;
};

const DEFAULT_TIMEOUT = "15m";
const RETRY_UNREACHABLE = { firstMs: 1000, longestMs: 60_000 };
/** Members say when to look. These looks make up for a notice that was lost. */
const LOOK_UNPROMPTED = { firstMs: 30_000, longestMs: 300_000 };

/** The cluster has been ready with its revision, whatever has happened there since. */
export const hasArrived = ({ state }: ClusterEntry): boolean => ["Ready", "Drifted", "Degraded"].includes(state);
const isUnsettled = (entry: ClusterEntry): boolean => !hasArrived(entry) && !["Pending", "Left"].includes(entry.state);
const isDown = ({ state }: ClusterEntry): boolean => state === "Failed" || state === "Unreachable";
/** It was ready with this revision once, but nobody has watched it since. */
const isUnchecked = ({ state, retryAt }: ClusterEntry): boolean => state === "Ready" && retryAt !== undefined;
const sinceOf = (entry: ClusterEntry, now: Date): Date => parseTime(entry.since) ?? now;

export const timeoutMsOf = ({ spec }: Rules): number => durationMs(spec.timeout ?? DEFAULT_TIMEOUT);

function deadlineOf(entry: ClusterEntry, rules: Rules): Date {
  return after(sinceOf(entry, rules.now), timeoutMsOf(rules));
}

export function areGatesSkipped({ wave = 1 }: ClusterEntry, { revision }: Progress, { annotations }: Rules): boolean {
  const [skipped, through] = annotations[SKIP_GATES]?.split("/") ?? [];
  return skipped === revision && wave <= Number(through);
}

/** The next of a series of times that grow apart. It is the same for every pass until it has come. */
function nextLook(since: Date, now: Date, { firstMs, longestMs }: typeof LOOK_UNPROMPTED): Date {
  const ageMs = now.getTime() - since.getTime();
  if (ageMs >= longestMs) return after(since, (Math.floor(ageMs / longestMs) + 1) * longestMs);
  let delayMs = firstMs;
  while (delayMs <= ageMs) delayMs *= 2;
  return after(since, Math.min(delayMs, longestMs));
}

function entering(entry: ClusterEntry, state: ClusterEntry["state"], now: Date): ClusterEntry {
  if (entry.state === state) return entry;
  const gates = state === "Pending" ? undefined : entry.gates;
  return {
    ...entry,
    state,
    since: now.toISOString(),
    message: undefined,
    retryAt: undefined,
    graceUntil: undefined,
    gates,
  };
}

const starting = (entry: ClusterEntry, revision: string, now: Date): ClusterEntry => ({
  ...entering({ ...entry, state: "Pending" }, "Updating", now),
  revision,
  gates: undefined,
  // A return to a revision must be confirmed anew.
  confirmedRevision: entry.confirmedRevision === revision ? undefined : entry.confirmedRevision,
});

/** The revision that clusters are to have; `undefined` if it was given up with none to return to. */
export const targetOf = (progress: Progress): string | undefined =>
  progress.abandoned ? progress.completedRevision : progress.revision;

/** Returns to the last completed revision in every cluster at once. Those that never left it are only checked. */
function abandon(progress: Progress, why: string | undefined, now: Date): Progress {
  const { completedRevision: safe } = progress;
  const clusters = progress.clusters.map((entry) => {
    if (safe === undefined || entry.revision === undefined || entry.state === "Left") return entry;
    const untouched = entry.revision === safe && entry.confirmedRevision === safe;
    if (!untouched) return starting(entry, safe, now);
    return hasArrived(entry) ? entry : { ...entering(entry, "Ready", now), retryAt: now.toISOString() };
  });
  return { ...progress, abandoned: why, soakUntil: undefined, clusters };
}

/** The completed revision that an undo asks for, unless the fleet is at it or on its way there. */
function undoTarget({ revision, history = [] }: RolloutStatus, progress: Progress, rules: Rules): string | undefined {
  const asked = history.find((entry) => rules.annotations[UNDO] === `${revision}/${entry.revision}`);
  return asked?.outcome === "Completed" && asked.revision !== targetOf(progress) ? asked.revision : undefined;
}

/** Brings the saved status up to the present revision, fleet and annotations. */
export function resume(saved: RolloutStatus, revision: string, rules: Rules): Progress {
  const { now } = rules;
  const waveOf = new Map(rules.waves.flatMap(({ clusters, number }) => clusters.map((name) => [name, number])));
  const known = new Map(saved.clusters?.map((entry) => [entry.name, entry]));
  const isNew = saved.revision !== revision;
  const clusters = [...new Set([...waveOf.keys(), ...known.keys()])].sort(compareText).flatMap((name) => {
    const entry: ClusterEntry = { name, state: "Pending", ...known.get(name), wave: waveOf.get(name) };
    if (entry.wave !== undefined) return isNew || entry.state === "Left" ? entering(entry, "Pending", now) : entry;
    const message = `it is no longer part of the rollout; the objects of revision ${entry.revision} stay there`;
    return entry.revision === undefined ? [] : { ...entering(entry, "Left", now), message };
  });
  const { completedRevision, phase = "Progressing", wave = 1, soakUntil, abandoned } = saved;
  if (isNew) return { revision, completedRevision, clusters, phase: "Progressing", wave: 1 };
  const progress = { revision, completedRevision, clusters, phase, wave: Math.max(wave, 1), soakUntil, abandoned };
  const undone = undoTarget(saved, progress, rules);
  if (undone)
    return abandon({ ...progress, completedRevision: undone }, undone === revision ? undefined : "it was undone", now);
  const aborts = rules.annotations[ABORT] === revision && !abandoned && completedRevision !== revision;
  return aborts ? abandon(progress, "it was aborted", now) : progress;
}

export function isSoakOver({ soakUntil, revision, wave }: Progress, { annotations, now }: Rules): boolean {
  const end = parseTime(soakUntil);
  return end !== undefined && (end <= now || annotations[END_SOAK] === `${revision}/${wave}`);
}

/** A cluster that is being updated has a message from its first look on. */
function needsLook(entry: ClusterEntry, rules: Rules): boolean {
  return entry.state === "Updating" && (entry.message === undefined || deadlineOf(entry, rules) <= rules.now);
}

/**
 * The clusters to write and read now. With `senders`, only those and the ones that cannot wait: each cluster sends notices
 * of its own. Any other ready one is read again only with `rechecks`, and during a soak only if it is of that wave.
 */
export function dueClusters(
  progress: Progress,
  rules: Rules,
  { senders, rechecks = isSoakOver(progress, rules) }: { senders?: readonly string[]; rechecks?: boolean } = {},
): string[] {
  const heard = new Set(senders);
  const isDue = (entry: ClusterEntry): boolean => {
    if (entry.revision === undefined || entry.revision !== targetOf(progress)) return false;
    if (!hasArrived(entry) && !isUnsettled(entry)) return false;
    if (isUnchecked(entry)) return true;
    // A notice shows that a cluster which could not be reached is back.
    if (senders) return heard.has(entry.name) || needsLook(entry, rules);
    if (entry.state === "Ready") return rechecks && (progress.soakUntil === undefined || entry.wave === progress.wave);
    if (entry.state === "Measuring" && areGatesSkipped(entry, progress, rules)) return true;
    return (parseTime(entry.retryAt) ?? rules.now) <= rules.now;
  };
  return progress.clusters.filter(isDue).map(({ name }) => name);
}

function sighted(entry: ClusterEntry, sighting: Sighting, rules: Rules): ClusterEntry {
  const { now } = rules;
  const isLate = entry.state === "Updating" && deadlineOf(entry, rules) <= now;
  // Only readiness ends a failure.
  const isReady = sighting.state === "Ready" || sighting.state === "Measuring";
  const fails = !isReady && (entry.state === "Failed" || (isLate && sighting.state === "Updating"));
  const next = entering(entry, fails ? "Failed" : sighting.state, now);
  const isRetried = sighting.state === "Unreachable" || sighting.isRetried;
  return {
    ...next,
    message: sighting.message,
    retryAt: isRetried ? nextLook(sinceOf(next, now), now, RETRY_UNREACHABLE).toISOString() : sighting.retryAt,
    graceUntil: next.state === "Degraded" && sighting.isAtWork ? deadlineOf(next, rules).toISOString() : undefined,
    gates: sighting.gates ?? entry.gates,
    confirmedRevision: next.state === "Ready" ? entry.revision : entry.confirmedRevision,
    leftBehind: sighting.leftBehind
      ? sighting.leftBehind.length > 0
        ? sighting.leftBehind
        : undefined
      : entry.leftBehind,
  };
}

/** An unreachable cluster has the same time to come back as a reachable one has to become ready. */
export function failedClusters({ clusters }: Progress, rules: Rules): ClusterEntry[] {
  return clusters.filter(
    (entry) => entry.state === "Failed" || (entry.state === "Unreachable" && deadlineOf(entry, rules) <= rules.now),
  );
}

/** The clusters that have become unhealthy with the revision, if they are too many for it to go further. */
export function degradedClusters(
  { clusters, revision, completedRevision, abandoned }: Progress,
  { spec }: Rules,
): ClusterEntry[] {
  if (abandoned || completedRevision === revision) return [];
  const degraded = clusters.filter(({ state }) => state === "Degraded");
  return degraded.length + clusters.filter(isDown).length > (spec.failureThreshold ?? 0) ? degraded : [];
}

function startClusters(progress: Progress, waves: PlannedWave[], now: Date): Progress {
  const chosen = new Set(
    waves.flatMap(({ number, maxConcurrent = Number.POSITIVE_INFINITY }) => {
      const members = progress.clusters.filter(({ wave }) => wave === number);
      const room = maxConcurrent - members.filter(({ state }) => state === "Updating" || state === "Measuring").length;
      return members.filter(({ state }) => state === "Pending").slice(0, Math.max(room, 0));
    }),
  );
  const clusters = progress.clusters.map((entry) =>
    chosen.has(entry) ? starting(entry, progress.revision, now) : entry,
  );
  return { ...progress, clusters };
}

function walkWaves(before: Progress, rules: Rules, soakIsOver: boolean): Progress {
  const { waves, annotations, spec, now } = rules;
  const wave = waves[before.wave - 1];
  if (!wave || before.completedRevision === before.revision) {
    const done = { completedRevision: before.revision, wave: waves.length, soakUntil: undefined };
    return startClusters({ ...before, ...done, phase: "Complete" }, waves, now);
  }
  const approvals = [wave.number, "all"].map((which) => `${before.revision}/${which}`);
  const hasBegun =
    wave.number <= (rules.opened ?? 0) ||
    before.clusters.some((entry) => entry.wave === wave.number && entry.state !== "Pending");
  const isHeld = wave.approval && !hasBegun && !approvals.includes(annotations[APPROVE] ?? "");
  const degraded = degradedClusters(before, rules);
  // A soak runs on, since its end checks the wave anyway.
  if (degraded.length > 0 && !isHeld && (soakIsOver || before.soakUntil === undefined)) {
    const isOverdue = degraded.some((entry) => deadlineOf(entry, rules) <= now);
    return { ...before, phase: isOverdue ? "Halted" : "Progressing", soakUntil: undefined };
  }
  // Earlier waves too, for a cluster that has joined one of them.
  const progress = startClusters(before, waves.slice(0, isHeld ? wave.number - 1 : wave.number), now);
  if (isHeld) return { ...progress, phase: "AwaitingApproval" };

  const members = progress.clusters.filter((entry) => entry.wave === wave.number);
  const isReady =
    members.every((entry) => hasArrived(entry) || isDown(entry)) &&
    progress.clusters.filter(isDown).length <= (spec.failureThreshold ?? 0);
  if (!isReady) return { ...progress, phase: "Progressing", soakUntil: undefined };
  const soakMs = members.length > 0 ? durationMs(wave.soak ?? "0") : 0;
  if (soakMs > 0 && !soakIsOver)
    return { ...progress, phase: "Soaking", soakUntil: progress.soakUntil ?? after(now, soakMs).toISOString() };
  return walkWaves({ ...progress, wave: wave.number + 1, soakUntil: undefined }, rules, false);
}

function afterAbandoning(progress: Progress): Progress {
  if (progress.completedRevision === undefined) return { ...progress, phase: "Halted" };
  // One that cannot be reached holds the return only if it has yet to make it.
  const isAwayAtTarget = ({ state, confirmedRevision }: ClusterEntry): boolean =>
    state === "Unreachable" && confirmedRevision === progress.completedRevision;
  const isOpen = (entry: ClusterEntry): boolean => isUnchecked(entry) || (isUnsettled(entry) && !isAwayAtTarget(entry));
  return { ...progress, phase: progress.clusters.some(isOpen) ? "RollingBack" : "RolledBack" };
}

/** Takes in what was seen of the due clusters, and goes as far as that allows. A soak ends only once it has rechecked. */
export function advance(
  before: Progress,
  sightings: ReadonlyMap<string, Sighting>,
  rules: Rules,
  { hasRechecked = true } = {},
): Progress {
  const clusters = before.clusters.map((entry) => {
    const sighting = sightings.get(entry.name);
    const next = sighting ? sighted(entry, sighting, rules) : entry;
    const graceEnd = parseTime(next.graceUntil);
    return graceEnd && graceEnd <= rules.now ? { ...next, graceUntil: undefined } : next;
  });
  const progress = { ...before, clusters };
  if (progress.abandoned) return afterAbandoning(progress);
  const failed = failedClusters(progress, rules);
  if (progress.completedRevision === progress.revision || failed.length <= (rules.spec.failureThreshold ?? 0))
    return walkWaves(progress, rules, hasRechecked && isSoakOver(before, rules));
  if (rules.spec.onFailure !== "Rollback" || progress.completedRevision === undefined)
    return { ...progress, phase: "Halted", soakUntil: undefined };
  const why = failed.map(({ name, message }) => `it failed in ${name}: ${message}`)[0] ?? "it failed";
  return afterAbandoning(abandon(progress, why, rules.now));
}

export function wakeTime(progress: Progress, rules: Rules): Date | undefined {
  const { now } = rules;
  const open = progress.clusters.filter((entry) => isUnsettled(entry) && entry.revision === targetOf(progress));
  const times = open.flatMap((entry) => {
    const deadline = deadlineOf(entry, rules);
    const look = parseTime(entry.retryAt) ?? nextLook(sinceOf(entry, now), now, LOOK_UNPROMPTED);
    return deadline > now && entry.state !== "Failed" ? [look, deadline] : [look];
  });
  const halts = degradedClusters(progress, rules).map((entry) => deadlineOf(entry, rules));
  const graceEnds = progress.clusters.map(({ graceUntil }) => parseTime(graceUntil));
  const checks = progress.clusters.filter(isUnchecked).map(({ retryAt }) => parseTime(retryAt));
  return earliest(
    parseTime(progress.soakUntil),
    ...checks,
    ...graceEnds,
    ...times,
    ...halts.filter((time) => time > now),
  );
}
