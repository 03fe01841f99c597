import { type Condition, withCondition } from "../../core/objects/conditions.ts";
import type { Live } from "../../core/objects/object.ts";
import { podsReadiness } from "../../core/objects/workload.ts";
import { after, durationMs, parseTime, timestamp } from "../../core/values/time.ts";
import { isHeldByRelease } from "../releases/names.ts";
import { hasBeenRolled } from "./eligibility.ts";
import type { RestartSpec, RestartStatus, WorkloadEntry } from "./schema.ts";
import { describeWorkload } from "./selection.ts";

// The decisions of a Restart that need no I/O.

export const isQueued = ({ state }: WorkloadEntry): boolean => state === "Pending" || state === "Waiting";
export const isRolling = ({ state }: WorkloadEntry): boolean => state === "Starting" || state === "Restarting";
export const isOpen = (entry: WorkloadEntry): boolean => isQueued(entry) || isRolling(entry);

const timeoutOf = (spec: RestartSpec): string => spec.timeout ?? "10m";

/**
 * The API server's clock gives the second, so that a function's skewed clock cannot make a later Restart look done.
 * Ours adds the milliseconds, which order two Restarts of the same second.
 */
export function restartValue(restart: Live, stored: string | undefined, now: Date): string {
  const created = parseTime(restart.metadata.creationTimestamp) ?? now;
  // A later value than ours would make every Restart until then look done.
  if (stored && (parseTime(stored) ?? Number.POSITIVE_INFINITY) < after(created, 1000)) return stored;
  return after(created, Math.min(Math.max(now.getTime() - created.getTime(), 0), 999)).toISOString();
}

export function deadlineOf({ state, startTime }: WorkloadEntry, spec: RestartSpec): Date | undefined {
  return state === "Restarting" && startTime ? after(new Date(startTime), durationMs(timeoutOf(spec))) : undefined;
}

/** Moves an entry on by what its workload shows. One that is rolling never goes back, whatever happens to the annotation. */
export function observe(
  entry: WorkloadEntry,
  workload: Live | undefined,
  spec: RestartSpec,
  restartedAt: string,
  now: Date,
): WorkloadEntry {
  if (!isOpen(entry) || (entry.state !== "Restarting" && !(workload && hasBeenRolled(workload, restartedAt))))
    return entry;
  if (!workload) return { ...entry, state: "Skipped", message: "it was deleted" };
  // A release may wait for a person, and has a timeout of its own.
  if (isHeldByRelease(workload))
    return { ...entry, state: "Restarting", message: "a release is rolling it out", startTime: undefined };
  const rolling: WorkloadEntry = {
    ...entry,
    state: "Restarting",
    message: undefined,
    startTime: entry.startTime ?? now.toISOString(),
  };
  const pods = podsReadiness(workload);
  if (pods.state === "ready" && !hasBeenRolled(workload, restartedAt))
    return { ...rolling, state: "Failed", message: "its template was put back to one from before the restart" };
  if (pods.state === "ready") return { ...rolling, state: "Done" };
  if (now < (deadlineOf(rolling, spec) ?? now)) return rolling;
  return { ...rolling, state: "Failed", message: `not back after ${timeoutOf(spec)}: ${pods.message}` };
}

/** After a failure, whatever has not begun is left alone. */
export function haltAtFailure(entries: WorkloadEntry[]): WorkloadEntry[] {
  if (!entries.some(({ state }) => state === "Failed")) return entries;
  const cancel = (entry: WorkloadEntry): WorkloadEntry => ({
    ...entry,
    state: "Cancelled",
    message: "another workload failed",
  });
  return entries.map((entry) => (isQueued(entry) || entry.state === "Starting" ? cancel(entry) : entry));
}

function verdict(entries: WorkloadEntry[]): Pick<Condition, "status" | "reason" | "message"> {
  const named = (entry: WorkloadEntry): string =>
    `${describeWorkload(entry)}${entry.message ? `: ${entry.message}` : ""}`;
  const failed = entries.find(({ state }) => state === "Failed");
  if (failed) return { status: "False", reason: "WorkloadFailed", message: named(failed) };
  const rolling = entries.filter(isRolling);
  if (rolling.length > 0)
    return { status: "False", reason: "Restarting", message: `restarting ${rolling.map(named).join(", ")}` };
  const queued = entries.find(({ state }) => state === "Waiting") ?? entries.find(isQueued);
  if (queued) return { status: "False", reason: "Waiting", message: `waiting for ${named(queued)}` };
  if (entries.length === 0) return { status: "False", reason: "NoWorkloads", message: "no workload matches" };
  const done = entries.filter(({ state }) => state === "Done").length;
  return { status: "True", reason: "Succeeded", message: `${done} restarted, ${entries.length - done} skipped` };
}

export function statusFor(previous: RestartStatus, entries: WorkloadEntry[], now: Date): RestartStatus {
  const ready = verdict(entries);
  const isOver = !entries.some(isOpen);
  return {
    restartedAt: previous.restartedAt,
    workloads: entries,
    phase: isOver ? (ready.status === "True" ? "Succeeded" : "Failed") : "Running",
    progress: `${entries.filter(({ state }) => state === "Done" || state === "Skipped").length}/${entries.length}`,
    completionTime: isOver ? timestamp(now) : undefined,
    conditions: withCondition(previous.conditions, { type: "Ready", ...ready }, now),
  };
}
