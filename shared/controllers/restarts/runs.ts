import { derivedName } from "../../core/objects/names.ts";
import { latestRun, nextRun, type Schedule } from "../../core/values/schedule.ts";
import { after, durationMs, earliest, parseTime } from "../../core/values/time.ts";
import type { Closure } from "../../core/values/windows.ts";
import type { ScheduleSpec, ScheduleStatus } from "./schema.ts";

/** Such as `nightly-20260329-0130`, in UTC. Two requests for the same minute get the same name, and so make one run. */
export function runName(base: string, scheduled: Date): string {
  return derivedName(base, scheduled.toISOString().slice(0, 16).replace(/[-:]/g, "").replace("T", "-"));
}

export const DEFAULT_STARTING_DEADLINE = "1h";

/** The limit on missed runs that are recorded for one gap. The earliest ones are kept. */
const MOST_UNRUN = 50;

/** A run that does not start. One that a window forbids is `Skipped`, which is no failure. */
export type Unrun = { due: Date; result: "Missed" | "Skipped"; why: string };

export type Tick = { next: Date | undefined; unrun: Unrun[] } & (
  | { do: "rest" }
  | { do: "run" | "pass"; due: Date }
  | { do: "wait"; due: Date; until: Date | undefined; why: string }
);

type Situation = {
  created: Date;
  status: ScheduleStatus | undefined;
  timeZone: string;
  now: Date;
  isBlocked: (due: Date) => boolean;
  closureAt: (time: Date) => Closure | undefined;
};

/**
 * Whether a freeze outlasts the deadline. The run is then skipped, since postponing it would pick an hour nobody chose.
 */
export const isForbidden = ({ isFreeze, until }: Closure, deadline: Date): boolean =>
  isFreeze && (!until || until > deadline);

/** The runs before `due` that never started, and that a later one has replaced. */
function overtaken(schedule: Schedule, since: Date, due: Date, { closureAt }: Situation): Unrun[] {
  const unrun: Unrun[] = [];
  for (
    let run = nextRun(schedule, since);
    run && run < due && unrun.length < MOST_UNRUN;
    run = nextRun(schedule, run)
  ) {
    const why = closureAt(run)?.message;
    unrun.push({
      due: run,
      result: why ? "Skipped" : "Missed",
      why: why ?? "it had not started when the next was due",
    });
  }
  return unrun;
}

/** What a schedule does now. Of several runs that are due, only the latest may start. */
export function decideTick(spec: ScheduleSpec, situation: Situation): Tick {
  const { created, status, timeZone, now, isBlocked, closureAt } = situation;
  if (spec.suspend) return { do: "rest", next: undefined, unrun: [] };
  const anchor = parseTime(status?.lastScheduleTime) ?? created;
  const schedule = { cron: spec.schedule, timeZone, anchor };
  // Count from the stored `nextScheduleTime`, so that an edit or a resume cannot start a run that was never due.
  const promised = parseTime(status?.nextScheduleTime);
  const since = promised ? after(promised, -1) : status?.observedGeneration ? now : created;
  const due = latestRun(schedule, since, now);
  // An instance whose clock is behind must not schedule a run that has already been handled.
  const handled = [status?.lastScheduleTime, status?.lastMissedTime].map((time) => parseTime(time)?.getTime() ?? 0);
  const next = nextRun(schedule, new Date(Math.max(now.getTime(), ...handled)));
  if (!due) return { do: "rest", next, unrun: [] };
  const found = { due, next, unrun: overtaken(schedule, since, due, situation) };
  const pass = (result: Unrun["result"], why: string): Tick => ({
    ...found,
    do: "pass",
    unrun: [...found.unrun, { due, result, why }],
  });
  const limit = spec.startingDeadline ?? DEFAULT_STARTING_DEADLINE;
  const [shut, closure] = [closureAt(due), closureAt(now)];
  if (shut && isForbidden(shut, after(due, durationMs(limit)))) return pass("Skipped", shut.message);
  if (shut && !shut.until) return pass("Missed", shut.message);
  // Time spent waiting for a window does not count towards the deadline.
  const until = after(shut?.until ?? due, durationMs(limit) + 1);
  if (now >= until) return pass("Missed", `it could not start within spec.startingDeadline, ${limit}`);
  if (closure) return { ...found, do: "wait", until: earliest(closure.until, until), why: closure.message };
  return isBlocked(due)
    ? { ...found, do: "wait", until, why: "the run before has not ended" }
    : { ...found, do: "run" };
}
