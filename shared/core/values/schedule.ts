import { Cron } from "croner";
import * as z from "zod";
import { forCronLibrary } from "./cron.ts";
import { messageOf } from "./errors.ts";
import { goDurationMs } from "./time.ts";

const CRON_LENGTH_LIMIT = 1024;

/** An `@every` schedule counts from `anchor`. Without an anchor, it counts from the time passed to `nextRun`. */
export type Schedule = { cron: string; timeZone: string; anchor?: Date };

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

// The library sees only wall-clock times, expressed as UTC. Time zones and daylight saving are handled in this file.
function wallClock(cron: string): Pick<Cron, "nextRun"> {
  const pattern = forCronLibrary(cron);
  return pattern === undefined ? { nextRun: () => null } : new Cron(pattern, { utcOffset: 0 });
}

/** The longest duration that Go can hold. */
const LONGEST_INTERVAL_MS = 2 ** 63 / 1e6;

/**
 * The period of `@every`, in whole seconds as for a CronJob. It is at least a minute, since runs are named by minute.
 */
function intervalMs(cron: string): number | undefined {
  const ms = goDurationMs(/^@every (.*)$/.exec(cron.trim())?.[1] ?? "");
  if (ms === undefined || ms > LONGEST_INTERVAL_MS) return undefined;
  return Math.max(Math.floor(Math.round(ms) / 1000) * 1000, MINUTE_MS);
}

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

/** Converts a wall-clock time in the zone to an instant. `wall` holds the local time in its UTC fields. */
export const instantIn = (wall: Date, timeZone: string): Date => new Date(instantOf(wall.getTime(), timeZone));

/** How far the zone's clocks are ahead of UTC, in milliseconds. */
export const offsetOf = (time: Date, timeZone: string): number => offsetMs(time.getTime(), timeZone);

/** The first run after `time`. A local time that occurs twice runs once, and one that is skipped runs at the jump. */
export function nextRun({ cron, timeZone, anchor }: Schedule, time: Date): Date | undefined {
  const periodMs = intervalMs(cron);
  if (periodMs) {
    const start = (anchor ?? time).getTime();
    return new Date(start + (Math.max(Math.floor((time.getTime() - start) / periodMs), 0) + 1) * periodMs);
  }
  const clock = wallClock(cron);
  let wall = clock.nextRun(new Date(time.getTime() + offsetMs(time.getTime(), timeZone)));
  for (; wall; wall = clock.nextRun(wall)) {
    const instant = instantOf(wall.getTime(), timeZone);
    if (instant > time.getTime()) return new Date(instant);
  }
  return undefined;
}

/**
 * The last run after `since` and no later than `now`. It searches back in growing steps, as `since` may be long ago.
 */
export function latestRun(schedule: Schedule, since: Date, now: Date): Date | undefined {
  for (let spanMs = MINUTE_MS; ; spanMs *= 2) {
    const from = new Date(Math.max(since.getTime(), now.getTime() - spanMs));
    let latest: Date | undefined;
    for (let run = nextRun(schedule, from); run && run <= now; run = nextRun(schedule, run)) latest = run;
    if (latest || from <= since) return latest;
  }
}

const SOME_DAY = new Date("2024-01-01T00:00:00Z");

function cronProblem(cron: string): string | undefined {
  if (cron.length > CRON_LENGTH_LIMIT) return `is limited to ${CRON_LENGTH_LIMIT} characters`;
  if (/^\s*(CRON_)?TZ=/.test(cron)) return "cannot use TZ or CRON_TZ: give the zone in timeZone";
  if (/^\s*@every\b/.test(cron)) return intervalMs(cron) ? undefined : "must give @every a duration such as 48h";
  // The library would also take a date, or a sixth field for seconds.
  if (!/^(@[a-z]+|[^\s:]+(\s+[^\s:]+){4})$/.test(cron.trim()))
    return "must have five fields: minute, hour, day of month, month, day of week";
  try {
    wallClock(cron).nextRun(SOME_DAY);
    return undefined;
  } catch (error) {
    return `is not a cron expression: ${messageOf(error).replace(/^CronPattern: /, "")}`;
  }
}

function openingProblem(cron: string): string | undefined {
  if (intervalMs(cron)) return "must name a time of day, which @every does not";
  return wallClock(cron).nextRun(SOME_DAY) ? undefined : "never occurs";
}

const refusing = (problemOf: (cron: string) => string | undefined) =>
  z.string().superRefine((cron, context) => {
    const problem = problemOf(cron);
    if (problem) context.addIssue(problem);
  });

/** Every schedule that a CronJob takes, even one that never occurs, and the cron library's own syntax. */
export const cronSchema = refusing(cronProblem);

/** A cron schedule for the start of a window. It must name a time of day, and must occur. */
export const openingSchema = refusing((cron) => cronProblem(cron) ?? openingProblem(cron));

function isTimeZone(timeZone: string): boolean {
  try {
    // Refuse offsets such as +01:00, which only newer runtimes accept.
    return /^[A-Za-z]/.test(timeZone) && Boolean(new Intl.DateTimeFormat("en-US", { timeZone }));
  } catch {
    return false;
  }
}

export const timeZoneSchema = z.string().refine(isTimeZone, "must be an IANA time zone such as Europe/Berlin");

/** Stands for each cluster's own zone, as the fleet file gives it. */
export const LOCAL_ZONE = "Local";

export const localZoneSchema = z
  .string()
  .refine(
    (zone) => zone === LOCAL_ZONE || isTimeZone(zone),
    "must be an IANA time zone such as Europe/Berlin, or Local",
  );

/** Resolves a zone, which defaults to UTC. Returns `undefined` if it is `Local` and the cluster has no zone. */
export const zoneFor = (zone: string | undefined, cluster: { timeZone?: string }): string | undefined =>
  zone === LOCAL_ZONE ? cluster.timeZone : (zone ?? "UTC");
