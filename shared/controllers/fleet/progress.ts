import type { Labels } from "../../core/objects/object.ts";
import { compareText } from "../../core/values/json.ts";
import { after, durationMs, earliest, parseTime } from "../../core/values/time.ts";
import { ABORT, APPROVE, type ClusterEntry, END_SOAK, type RolloutSpec, type RolloutStatus } from "./schema.ts";
import type { PlannedWave } from "./waves.ts";

// Every decision of a rollout, as pure functions of its status.

export type Progress = Pick<RolloutStatus, "completedRevision" | "soakUntil" | "abandoned"> & {
  phase: NonNullable<RolloutStatus["phase"]>;
  revision: string;
  wave: number;
  clusters: ClusterEntry[];
};

export type Rules = { spec: RolloutSpec; waves: PlannedWave[]; annotations: Labels; now: Date };

/** What a look at a cluster found. */
export type Sighting = Pick<ClusterEntry, "message" | "leftBehind"> & {
  state: "Updating" | "Ready" | "Failed" | "Unreachable" | "Paused";
};

const DEFAULT_TIMEOUT = "15m";
const RETRY_UNREACHABLE = { firstMs: 1000, longestMs: 60_000 };
/** Members say when to look. These looks make up for a notice that was lost. */
const LOOK_UNPROMPTED = { firstMs: 30_000, longestMs: 300_000 };

const isUnsettled = ({ state }: ClusterEntry): boolean => !["Pending", "Ready", "Left"].includes(state);
const isDown = ({ state }: ClusterEntry): boolean => state === "Failed" || state === "Unreachable";
const sinceOf = (entry: ClusterEntry, now: Date): Date => parseTime(entry.since) ?? now;

function deadlineOf(entry: ClusterEntry, { spec, now }: Rules): Date {
  return after(sinceOf(entry, now), durationMs(spec.timeout ?? DEFAULT_TIMEOUT));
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
  return { ...entry, state, since: now.toISOString(), message: undefined, retryAt: undefined };
}

const starting = (entry: ClusterEntry, revision: string, now: Date): ClusterEntry => ({
  ...entering({ ...entry, state: "Pending" }, "Updating", now),
  revision,
});

/** The revision that clusters are to have; `undefined` if it was given up with none to return to. */
export const targetOf = (progress: Progress): string | undefined =>
  progress.abandoned ? progress.completedRevision : progress.revision;

/** Returns to the last completed revision in every cluster at once. Those that never left it are not touched. */
function abandon(progress: Progress, why: string, now: Date): Progress {
  const { completedRevision: safe } = progress;
  const clusters = progress.clusters.map((entry) => {
    if (safe === undefined || entry.revision === undefined || entry.state === "Left") return entry;
    const untouched = entry.revision === safe && entry.confirmedRevision === safe;
    return untouched ? entering(entry, "Ready", now) : starting(entry, safe, now);
  });
  return { ...progress, abandoned: why, soakUntil: undefined, clusters };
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
  const progress = { revision, completedRevision, clusters, phase, wave, soakUntil, abandoned };
  const aborts = rules.annotations[ABORT] === revision && !abandoned && completedRevision !== revision;
  return aborts ? abandon(progress, "it was aborted", now) : progress;
}

function isSoakOver({ soakUntil, revision, wave }: Progress, { annotations, now }: Rules): boolean {
  const end = parseTime(soakUntil);
  return end !== undefined && (end <= now || annotations[END_SOAK] === `${revision}/${wave}`);
}

/** A cluster that is being updated has a message from its first look on. */
function needsLook(entry: ClusterEntry, rules: Rules): boolean {
  return entry.state === "Updating" && (entry.message === undefined || deadlineOf(entry, rules) <= rules.now);
}

/**
 * The clusters to write and read now. A confirmed one is read again only at the end of its wave's soak.
 *
 * Each cluster sends notices of its own, so one from `sender` is no reason to read the others again.
 */
export function dueClusters(progress: Progress, rules: Rules, sender?: string): string[] {
  const rechecks = isSoakOver(progress, rules);
  const isDue = (entry: ClusterEntry): boolean => {
    if (entry.revision === undefined || entry.revision !== targetOf(progress)) return false;
    if (entry.state === "Ready") return rechecks && entry.wave === progress.wave;
    if (sender !== undefined && sender !== entry.name && !needsLook(entry, rules)) return false;
    return isUnsettled(entry) && (parseTime(entry.retryAt) ?? rules.now) <= rules.now;
  };
  return progress.clusters.filter(isDue).map(({ name }) => name);
}

function sighted(entry: ClusterEntry, sighting: Sighting, rules: Rules): ClusterEntry {
  const { now } = rules;
  const isLate = entry.state === "Updating" && deadlineOf(entry, rules) <= now;
  // Only readiness ends a failure.
  const fails = sighting.state !== "Ready" && (entry.state === "Failed" || (isLate && sighting.state === "Updating"));
  const next = entering(entry, fails ? "Failed" : sighting.state, now);
  const isAway = sighting.state === "Unreachable";
  return {
    ...next,
    message: sighting.message,
    retryAt: isAway ? nextLook(sinceOf(next, now), now, RETRY_UNREACHABLE).toISOString() : undefined,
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

function startClusters(progress: Progress, waves: PlannedWave[], now: Date): Progress {
  const chosen = waves.flatMap(({ number, maxConcurrent = Number.POSITIVE_INFINITY }) => {
    const members = progress.clusters.filter(({ wave }) => wave === number);
    const room = maxConcurrent - members.filter(({ state }) => state === "Updating").length;
    return members.filter(({ state }) => state === "Pending").slice(0, Math.max(room, 0));
  });
  const clusters = progress.clusters.map((entry) =>
    chosen.includes(entry) ? starting(entry, progress.revision, now) : entry,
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
  const hasBegun = before.clusters.some((entry) => entry.wave === wave.number && entry.state !== "Pending");
  const isHeld = wave.approval && !hasBegun && !approvals.includes(annotations[APPROVE] ?? "");
  // Earlier waves too, for a cluster that has joined one of them.
  const progress = startClusters(before, waves.slice(0, isHeld ? wave.number - 1 : wave.number), now);
  if (isHeld) return { ...progress, phase: "AwaitingApproval" };

  const members = progress.clusters.filter((entry) => entry.wave === wave.number);
  const isReady =
    members.every((entry) => entry.state === "Ready" || isDown(entry)) &&
    progress.clusters.filter(isDown).length <= (spec.failureThreshold ?? 0);
  if (!isReady) return { ...progress, phase: "Progressing", soakUntil: undefined };
  const soakMs = members.length > 0 ? durationMs(wave.soak ?? "0") : 0;
  if (soakMs > 0 && !soakIsOver)
    return { ...progress, phase: "Soaking", soakUntil: progress.soakUntil ?? after(now, soakMs).toISOString() };
  return walkWaves({ ...progress, wave: wave.number + 1, soakUntil: undefined }, rules, false);
}

function afterAbandoning(progress: Progress): Progress {
  if (progress.completedRevision === undefined) return { ...progress, phase: "Halted" };
  return { ...progress, phase: progress.clusters.some(isUnsettled) ? "RollingBack" : "RolledBack" };
}

/** Takes in what was seen of the due clusters, and goes as far as that allows. */
export function advance(before: Progress, sightings: ReadonlyMap<string, Sighting>, rules: Rules): Progress {
  const clusters = before.clusters.map((entry) => {
    const sighting = sightings.get(entry.name);
    return sighting ? sighted(entry, sighting, rules) : entry;
  });
  const progress = { ...before, clusters };
  if (progress.abandoned) return afterAbandoning(progress);
  const failed = failedClusters(progress, rules);
  if (progress.completedRevision === progress.revision || failed.length <= (rules.spec.failureThreshold ?? 0))
    return walkWaves(progress, rules, isSoakOver(before, rules));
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
  return earliest(parseTime(progress.soakUntil), ...times);
}
