import { derivedName } from "../../core/objects/names.ts";
import { latestRun, nextRun } from "../../core/values/schedule.ts";
import { after, durationMs, parseTime } from "../../core/values/time.ts";
import type { ScheduleSpec, ScheduleStatus } from "./schema.ts";

/** `nightly-20260329-0130`, in UTC. Two requests for the same minute get the same name, and so collapse. */
export function runName(base: string, scheduled: Date): string {
  return derivedName(base, scheduled.toISOString().slice(0, 16).replace(/[-:]/g, "").replace("T", "-"));
}

export type Tick =
  | { do: "rest"; next: Date | undefined }
  | { do: "run" | "miss"; due: Date; next: Date | undefined }
  | { do: "wait"; due: Date; until: Date };

type Situation = { created: Date; status: ScheduleStatus | undefined; now: Date; isBlocked: (due: Date) => boolean };

/** What a schedule does now. Only the latest of several missed runs counts. */
export function decideTick(spec: ScheduleSpec, { created, status, now, isBlocked }: Situation): Tick {
  if (spec.suspend) return { do: "rest", next: undefined };
  const anchor = parseTime(status?.lastScheduleTime) ?? created;
  const schedule = { cron: spec.schedule, timeZone: spec.timeZone ?? "UTC", anchor };
  // Counting from the promised time keeps an edit or a resume from starting a run that was never due.
  const promised = parseTime(status?.nextScheduleTime);
  const since = promised ? after(promised, -1) : status?.observedGeneration ? now : created;
  const due = latestRun(schedule, since, now);
  // An instance whose clock is behind must not promise a run that has already been handled.
  const handled = [status?.lastScheduleTime, status?.lastMissedTime].map((time) => parseTime(time)?.getTime() ?? 0);
  const next = nextRun(schedule, new Date(Math.max(now.getTime(), ...handled)));
  if (!due) return { do: "rest", next };
  const until = after(due, durationMs(spec.startingDeadline ?? "1h") + 1);
  if (now >= until) return { do: "miss", due, next };
  return isBlocked(due) ? { do: "wait", due, until } : { do: "run", due, next };
}
