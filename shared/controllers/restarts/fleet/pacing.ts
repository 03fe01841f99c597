// Pure functions that decide when each cluster of a FleetRestart may start. A rollout's functions then run the waves.

import { nextRun, offsetOf } from "../../../core/values/schedule.ts";
import { after, durationMs, latest, parseTime, timestamp } from "../../../core/values/time.ts";
import { type Closure, closureOf, type Window } from "../../../core/values/windows.ts";
import type { Member } from "../../../sdk/member.ts";
import { isOutOfTouch } from "../../fleet/names.ts";
import type { ClusterEntry } from "../../fleet/schema.ts";
import { type Pacing, type PlannedWave, planWaves } from "../../fleet/waves.ts";
import { RESTARTS_MODULE, SUSPENDED_WORDS } from "../names.ts";
import { DEFAULT_STARTING_DEADLINE, isForbidden } from "../runs.ts";
import type { ClusterOutcome, FleetRestartSpec } from "./schema.ts";

/** The timeout for gate measurements, and for a cluster that stops answering. A Restart has timeouts of its own. */
const TIMEOUT_MS = 15 * 60_000;

type Spread = Pick<FleetRestartSpec, "clusterSelector" | "waves">;

export const dealWaves = ({ clusterSelector, waves }: Spread, members: readonly Member[]): PlannedWave[] =>
  planWaves({ clusterSelector, waves }, members, RESTARTS_MODULE).waves;

export type Circumstances = {
  members: readonly Member[];
  /** The fleet file's windows, if they apply to this run. */
  windows: readonly Window[];
  begun: Date;
  isSuspended: boolean;
  /** Some cluster has restarted a workload that became ready again. */
  isProven: boolean;
  now: Date;
};

const dueAt = (spec: FleetRestartSpec, name: string, begun: Date): Date => parseTime(spec.startTimes?.[name]) ?? begun;

function closureFor(member: Member, spec: FleetRestartSpec, around: Circumstances): Closure | undefined {
  const { windows, begun, isSuspended, now } = around;
  const due = dueAt(spec, member.name, begun);
  if (isSuspended) return { message: SUSPENDED_WORDS, until: undefined, isFreeze: false };
  if (due > now) return { message: `it is due at ${timestamp(due)}`, until: due, isFreeze: false };
  if (member.paused) return { message: "it is paused in the fleet file", until: undefined, isFreeze: false };
  return closureOf([windows], member, now);
}

/**
 * Only one cluster restarts at a time until one has shown that the workloads become ready again. That is the only
 * protection in the default wave. It also protects later waves when the earlier ones restarted nothing.
 */
export function pacingFor(spec: FleetRestartSpec, around: Circumstances): Pacing {
  const { members, isProven, now } = around;
  const waves = dealWaves(spec, members).map((wave) =>
    isProven || (spec.waves && wave.number === 1) ? wave : { ...wave, maxConcurrent: 1 },
  );
  const closures = new Map(members.map((member) => [member.name, closureFor(member, spec, around)]));
  // If the user gave no waves, a cluster that was never reached does not time out, and so cannot halt the others.
  const isTimed = ({ state, revision, retryAt }: ClusterEntry): boolean =>
    isOutOfTouch(state)
      ? spec.waves !== undefined || revision !== undefined
      : state !== "Updating" || !revision || !!retryAt;
  return { waves, plan: "", timeoutMs: TIMEOUT_MS, failureThreshold: 0, rollsBack: false, closures, isTimed, now };
}

const patienceMs = (spec: FleetRestartSpec): number => durationMs(spec.startingDeadline ?? DEFAULT_STARTING_DEADLINE);

export const deadlineFor = (spec: FleetRestartSpec, name: string, begun: Date): Date =>
  after(dueAt(spec, name, begun), patienceMs(spec));

/** Why the run skips a cluster that has not begun, if it does. Time spent waiting for other clusters never counts. */
export function passedOver(
  { name, state, revision, since, message = "" }: ClusterEntry,
  spec: FleetRestartSpec,
  around: Circumstances,
): ClusterOutcome | undefined {
  const { members, begun, isSuspended, now } = around;
  const member = members.find((one) => one.name === name);
  if (!member || revision !== undefined || isSuspended || dueAt(spec, name, begun) > now) return undefined;
  const [closure, deadline] = [closureFor(member, spec, around), deadlineFor(spec, name, begun)];
  if (closure && !spec.waitsOutFreezes && isForbidden(closure, deadline))
    return { name, result: "Skipped", message: closure.message };
  if (closure && !closure.until && deadline <= now) return { name, result: "Missed", message: closure.message };
  const isLost = isOutOfTouch(state) && !spec.waves && after(parseTime(since) ?? now, patienceMs(spec)) <= now;
  return isLost ? { name, result: "Missed", message } : undefined;
}

const zoneOf = (name: string, members: readonly Member[]): string =>
  members.find((member) => member.name === name)?.timeZone ?? "UTC";

/** The first wave's time zone whose clocks are furthest ahead. A run in local time begins there. */
export function leadingZone(spread: Spread, members: readonly Member[], now: Date): string {
  const first = dealWaves(spread, members).find(({ clusters }) => clusters.length > 0)?.clusters ?? [];
  const zones = [...new Set(first.map((name) => zoneOf(name, members)))];
  return zones.sort((left, right) => offsetOf(now, right) - offsetOf(now, left))[0] ?? "UTC";
}

/** Each cluster's start: the next scheduled time in its own zone, but not before any cluster of an earlier wave. */
export function localStartTimes(
  spread: Spread,
  members: readonly Member[],
  cron: string,
  due: Date,
): Record<string, string> {
  const times: Record<string, string> = {};
  let floor = due;
  for (const { clusters } of dealWaves(spread, members)) {
    const timeOf = (name: string): Date =>
      nextRun({ cron, timeZone: zoneOf(name, members) }, after(floor, -1)) ?? floor;
    const starts = clusters.map((name) => ({ name, time: /^\s*@every/.test(cron) ? floor : timeOf(name) }));
    for (const { name, time } of starts) times[name] = timestamp(time);
    floor = latest(floor, ...starts.map(({ time }) => time)) ?? floor;
  }
  return times;
}
