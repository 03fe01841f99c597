import { Cron } from "croner";
import * as z from "zod";
import { messageOf } from "./errors.ts";

const CRON_LENGTH_LIMIT = 1024;

export type Schedule = { cron: string; timeZone: string };

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

// The library only walks a wall clock, kept as if it were UTC. What happens when clocks change is decided here.
const wallClock = (cron: string): Cron => new Cron(cron, { utcOffset: 0 });

const formats = new Map<string, Intl.DateTimeFormat>();

function offsetMs(instant: number, timeZone: string): number {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  const [, sign = "+", hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(instant)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/** The first instant at which the zone's clocks show `wall` or have jumped past it. */
function instantOf(wall: number, timeZone: string): number {
  const candidates = [wall - DAY_MS, wall + DAY_MS].map((near) => wall - offsetMs(near, timeZone));
  let instant = Math.min(...candidates);
  while (instant + offsetMs(instant, timeZone) < wall) instant += MINUTE_MS;
  return instant;
}

/** The first run after `time`. A local time that occurs twice runs once, and one that is skipped runs at the jump. */
export function nextRun({ cron, timeZone }: Schedule, time: Date): Date | undefined {
  const clock = wallClock(cron);
  let wall = clock.nextRun(new Date(time.getTime() + offsetMs(time.getTime(), timeZone)));
  for (; wall; wall = clock.nextRun(wall)) {
    const instant = instantOf(wall.getTime(), timeZone);
    if (instant > time.getTime()) return new Date(instant);
  }
  return undefined;
}

/** The last run after `since` and no later than `now`. It looks back in growing steps, since `since` may be long ago. */
export function latestRun(schedule: Schedule, since: Date, now: Date): Date | undefined {
  for (let spanMs = MINUTE_MS; ; spanMs *= 2) {
    const from = new Date(Math.max(since.getTime(), now.getTime() - spanMs));
    let latest: Date | undefined;
    for (let run = nextRun(schedule, from); run && run <= now; run = nextRun(schedule, run)) latest = run;
    if (latest || from <= since) return latest;
  }
}

/** `now` if a window is open, or else when the next one opens. */
export function nextOpening(windows: (Schedule & { durationMs: number })[], now: Date): Date | undefined {
  const starts = windows.flatMap((window) => nextRun(window, new Date(now.getTime() - window.durationMs)) ?? []);
  if (starts.length === 0) return undefined;
  return new Date(Math.max(now.getTime(), Math.min(...starts.map((start) => start.getTime()))));
}

function cronProblem(cron: string): string | undefined {
  if (cron.length > CRON_LENGTH_LIMIT) return `is limited to ${CRON_LENGTH_LIMIT} characters`;
  // The library would also take a date, or a sixth field for seconds.
  if (!/^(@[a-z]+|[^\s:]+(\s+[^\s:]+){4})$/.test(cron.trim()))
    return "must have five fields: minute, hour, day of month, month, day of week";
  try {
    return wallClock(cron).nextRun(new Date("2024-01-01T00:00:00Z")) ? undefined : "never occurs";
  } catch (error) {
    return `is not a cron expression: ${messageOf(error).replace(/^CronPattern: /, "")}`;
  }
}

export const cronSchema = z.string().superRefine((cron, context) => {
  const problem = cronProblem(cron);
  if (problem) context.addIssue(problem);
});

function isTimeZone(timeZone: string): boolean {
  try {
    // Newer runtimes take offsets such as +01:00 and older ones do not.
    return /^[A-Za-z]/.test(timeZone) && Boolean(new Intl.DateTimeFormat("en-US", { timeZone }));
  } catch {
    return false;
  }
}

export const timeZoneSchema = z.string().refine(isTimeZone, "must be an IANA time zone such as Europe/Berlin");
