import * as z from "zod";
import { dnsLabelSchema, type Labels } from "../objects/object.ts";
import { selectorSchema, selects } from "../objects/selector.ts";
import { instantIn, LOCAL_ZONE, localZoneSchema, nextRun, openingSchema, zoneFor } from "./schedule.ts";
import { after, durationMs, earliest, parseTime, positiveDurationSchema, timestamp } from "./time.ts";

// When a cluster may begin a change. These are pure functions.

const WALL_TIME = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?)?$/;

/** Parses a date or time that has no zone, as if it were UTC. */
function wallOf(text: string): Date | undefined {
  const full = `${text}${"T00:00:00".slice(text.length - 10)}`;
  const wall = WALL_TIME.test(text) ? parseTime(`${full}Z`) : undefined;
  // Check that it round-trips, because `Date` turns February 30 into a day in March.
  return wall?.toISOString().startsWith(full) ? wall : undefined;
}

function instantOf(text: string, timeZone: string): Date | undefined {
  const wall = wallOf(text);
  return wall ? instantIn(wall, timeZone) : /T.*(Z|[+-]\d\d:\d\d)$/.test(text) ? parseTime(text) : undefined;
}

const momentSchema = z
  .string()
  .refine(
    (text) => instantOf(text, "UTC"),
    "must be a time such as 2027-01-04, 2027-01-04T08:00 or 2027-01-04T08:00:00Z",
  );

export const windowSchema = z
  .strictObject({
    name: dnsLabelSchema.describe("What messages call it."),
    kind: z.enum(["Allow", "Deny"]).describe("Changes begin only inside an Allow window, and never inside a Deny."),
    schedule: openingSchema.optional().describe("When it begins, as a cron expression."),
    duration: positiveDurationSchema.optional().describe("How long it lasts each time."),
    from: momentSchema.optional().describe("In place of a schedule: when it begins."),
    until: momentSchema.optional().describe("When it ends. A date alone is the beginning of that day."),
    timeZone: localZoneSchema.optional().describe("An IANA time zone, or Local for each cluster's own. Default UTC."),
    clusterSelector: selectorSchema.optional().describe("The clusters where it holds. Default: all."),
  })
  .superRefine(({ schedule, duration, from, until, timeZone = "UTC" }, context) => {
    const given = [schedule, duration, from, until].map((field) => Number(field !== undefined)).join("");
    if (given !== "1100" && given !== "0011") return context.addIssue("give schedule and duration, or from and until");
    const zone = localZoneSchema.safeParse(timeZone).success && timeZone !== LOCAL_ZONE ? timeZone : "UTC";
    const [start, end] = [from, until].map((text) => (text === undefined ? undefined : instantOf(text, zone)));
    if (start && end && end <= start)
      context.addIssue({ code: "custom", path: ["until"], message: "must be after from" });
  });

export type Window = Omit<z.infer<typeof windowSchema>, "name"> & { name?: string };

export const windowsSchema = z.array(windowSchema).max(100);

export type Place = { labels: Labels; timeZone?: string };

/** Why no change may begin now, and until when. `isFreeze` means that a Deny window is the cause. */
export type Closure = { message: string; until: Date | undefined; isFreeze: boolean };

/** Limits the search for a time when all windows are open. If it is reached, the closure has no known end. */
const MOST_STEPS = 2000;

/** The occurrence of the window that contains `time`, or else the next one. */
function stretchAt(window: Window, time: Date, zone: string): { start: Date; end: Date } | undefined {
  const { schedule, duration = "0", from = "", until = "" } = window;
  const start = schedule
    ? nextRun({ cron: schedule, timeZone: zone }, after(time, -durationMs(duration)))
    : instantOf(from, zone);
  const end = schedule ? start && after(start, durationMs(duration)) : instantOf(until, zone);
  return start && end && end > time ? { start, end } : undefined;
}

/** The windows in one list that block changes at `time`, and the earliest time at which that may end. */
function obstacleAt(
  windows: Window[],
  time: Date,
  place: Place,
): { by: Window[]; until: Date | undefined } | undefined {
  const stretches = windows.map((window) => ({
    window,
    ...stretchAt(window, time, zoneFor(window.timeZone, place) ?? "UTC"),
  }));
  const isOpen = ({ start }: { start?: Date }): boolean => start !== undefined && start <= time;
  const denying = stretches.find((stretch) => stretch.window.kind === "Deny" && isOpen(stretch));
  if (denying) return { by: [denying.window], until: denying.end };
  const allowing = stretches.filter(({ window }) => window.kind === "Allow");
  if (allowing.length === 0 || allowing.some(isOpen)) return undefined;
  return { by: allowing.map(({ window }) => window), until: earliest(...allowing.map(({ start }) => start)) };
}

export const holdsIn = ({ clusterSelector = {} }: Window, { labels }: Place): boolean =>
  selects(clusterSelector, labels);

/** Why the cluster is closed to changes, or `undefined` if every list is open. In a list, one open Allow is enough. */
export function closureOf(
  lists: readonly (readonly Window[] | undefined)[],
  place: Place,
  now: Date,
): Closure | undefined {
  const own = lists.map((windows = []) => windows.filter((window) => holdsIn(window, place)));
  if (own.flat().some(({ timeZone }) => zoneFor(timeZone, place) === undefined)) {
    const message = `a window has the timeZone ${LOCAL_ZONE}, and this cluster has none in the fleet file`;
    return { message, until: undefined, isFreeze: false };
  }
  const obstaclesAt = (time: Date): NonNullable<ReturnType<typeof obstacleAt>>[] =>
    own.flatMap((windows) => obstacleAt(windows, time, place) ?? []);
  const present = obstaclesAt(now);
  if (present.length === 0) return undefined;
  let until: Date | undefined = now;
  for (let step = 0, [next] = present; next && until; step++) {
    until = step < MOST_STEPS ? next.until : undefined;
    [next] = until ? obstaclesAt(until) : [];
  }
  const causes = present.flatMap(({ by }) => by);
  const freeze = causes.find(({ kind }) => kind === "Deny");
  const names = causes.flatMap(({ name }) => name ?? []).slice(0, 5);
  const message = freeze
    ? `the window ${freeze.name} forbids changes ${until ? `until ${timestamp(until)}` : "with no end in sight"}`
    : `the next window opens ${until ? `at ${timestamp(until)}` : "never"}${names.length > 0 ? ` (${names.join(", ")})` : ""}`;
  return { message, until, isFreeze: freeze !== undefined };
}
