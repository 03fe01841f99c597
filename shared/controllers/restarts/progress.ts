import type { Live } from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { podsReadiness } from "../../core/objects/workload.ts";
import { after, durationMs, parseTime } from "../../core/values/time.ts";
import { AWAITING_PROMOTION } from "../releases/names.ts";
import { hasBeenRolled, type Obstacle } from "./eligibility.ts";
import type { RestartSpec, WorkloadEntry } from "./schema.ts";

// The decisions of a Restart that need no I/O.

type Standing = Pick<WorkloadEntry, "state">;

export const isQueued = ({ state }: Standing): boolean => state === "Pending" || state === "Waiting";
export const isRolling = ({ state }: Standing): boolean => state === "Starting" || state === "Restarting";
export const isOpen = (entry: Standing): boolean => isQueued(entry) || isRolling(entry);

const timeoutOf = (spec: RestartSpec): string => spec.timeout ?? "10m";

/**
 * The value for the `restartedAt` annotation. Its seconds come from the API server's clock, so that a function's skewed
 * clock cannot make a later Restart look done. Our clock adds the milliseconds, which order two Restarts of the same
 * second.
 */
export function restartValue(restart: Live, stored: string | undefined, now: Date): string {
  const created = parseTime(restart.metadata.creationTimestamp) ?? now;
  // Reuse the stored value, unless it is too late. That would make every Restart before that time look done.
  if (stored && (parseTime(stored) ?? Number.POSITIVE_INFINITY) < after(created, 1000)) return stored;
  return after(created, Math.min(Math.max(now.getTime() - created.getTime(), 0), 999)).toISOString();
}

export function deadlineOf(
  { state, startTime, waitingSince, release }: WorkloadEntry,
  spec: RestartSpec,
): Date | undefined {
  // A release has timeouts of its own, so under a release only the time spent waiting for a person counts.
  const since = state === "Restarting" && !release ? startTime : waitingSince;
  return since && isOpen({ state }) ? after(new Date(since), durationMs(timeoutOf(spec))) : undefined;
}

const isOverdue = (entry: WorkloadEntry, spec: RestartSpec, now: Date): boolean =>
  (deadlineOf(entry, spec) ?? Number.POSITIVE_INFINITY) <= now;

/** The observed state of a workload. `release` is the BatchRelease that holds it, if any. */
export type Sight = { workload: Live | undefined; release?: { name: string; readiness: Readiness | undefined } };

/**
 * Updates the entry of a workload that a release holds. A wait for a person times out too, or a template that someone
 * applied meanwhile could keep the run open forever.
 */
function inRelease(
  entry: WorkloadEntry,
  { name, readiness }: NonNullable<Sight["release"]>,
  spec: RestartSpec,
  now: Date,
): WorkloadEntry {
  const waitsForPerson = !readiness || [AWAITING_PROMOTION, "Paused"].includes(readiness.reason);
  const waitingSince = waitsForPerson ? (entry.waitingSince ?? now.toISOString()) : undefined;
  const held = { ...entry, release: name, waitingSince, message: "a release is rolling it out" };
  if (readiness?.state !== "failed" && !isOverdue(held, spec, now)) return held;
  return { ...held, state: "Failed", message: `its release has stopped: ${readiness?.message ?? "it does not exist"}` };
}

/**
 * Advances an entry by its workload's state. An entry that is rolling never goes back, even if the annotation changes.
 */
export function observe(
  entry: WorkloadEntry,
  { workload, release }: Sight,
  spec: RestartSpec,
  restartedAt: string,
  now: Date,
): WorkloadEntry {
  if (!isOpen(entry) || (entry.state !== "Restarting" && !(workload && hasBeenRolled(workload, restartedAt))))
    return entry;
  if (!workload) return { ...entry, state: "Skipped", message: "it was deleted" };
  const startTime = entry.startTime ?? now.toISOString();
  const waitingSince = entry.state === "Restarting" ? entry.waitingSince : undefined;
  const rolling: WorkloadEntry = { ...entry, state: "Restarting", message: undefined, startTime, waitingSince };
  if (release) return inRelease(rolling, release, spec, now);
  const pods = podsReadiness(workload);
  if (pods.state === "ready" && !hasBeenRolled(workload, restartedAt))
    return { ...rolling, state: "Failed", message: "its template was put back to one from before the restart" };
  if (pods.state === "ready") return { ...rolling, state: "Done", waitingSince: undefined };
  // After a release has ended, the remaining pods get a full timeout.
  const timed = entry.release ? { ...rolling, waitingSince: waitingSince ?? now.toISOString() } : rolling;
  if (!isOverdue(timed, spec, now)) return timed;
  return { ...timed, state: "Failed", message: `not back after ${timeoutOf(spec)}: ${pods.message}` };
}

/** The entry of a workload that cannot begin. With `isTimed`, it is skipped once it has waited for the timeout. */
export function hindered(
  entry: WorkloadEntry,
  { state, message, isLeftOut }: Obstacle,
  spec: RestartSpec,
  { isTimed, now }: { isTimed: boolean; now: Date },
): WorkloadEntry {
  const waitingSince = state === "Waiting" && isTimed ? (entry.waitingSince ?? now.toISOString()) : undefined;
  const next = { ...entry, state, message, isLeftOut, waitingSince };
  if (!isOverdue(next, spec, now)) return next;
  return { ...next, state: "Skipped", isLeftOut: true, message: `${message} (waited ${timeoutOf(spec)})` };
}

/** Whether the restart broke the workload. One that was already broken says nothing about the restart's effect. */
export const hasBroken = ({ state, wasBroken }: WorkloadEntry): boolean => state === "Failed" && !wasBroken;

/**
 * Cancels the workloads that have not begun in a namespace where the restart broke one. At `failureThreshold`, cancels
 * all.
 */
export function haltAtFailure(entries: WorkloadEntry[], { failureThreshold }: RestartSpec): WorkloadEntry[] {
  const broken = entries.filter(hasBroken);
  const isOver = failureThreshold !== undefined && broken.length >= failureThreshold;
  const namespaces = new Set(broken.map(({ namespace }) => namespace));
  return entries.map((entry) => {
    if (!(isQueued(entry) || entry.state === "Starting") || !(isOver || namespaces.has(entry.namespace))) return entry;
    const message = namespaces.has(entry.namespace)
      ? "the restart broke a workload of its namespace"
      : "the run reached its failureThreshold";
    return { ...entry, state: "Cancelled", message };
  });
}
