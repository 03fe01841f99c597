// Turns a Restart's workload entries into its status and its lines in the history.

import { type Condition, findCondition, withCondition } from "../../core/objects/conditions.ts";
import { placed } from "../../core/objects/diagnosis.ts";
import { describe, type Live } from "../../core/objects/object.ts";
import { groupBy } from "../../core/values/groups.ts";
import { shorten } from "../../core/values/text.ts";
import { timestamp } from "../../core/values/time.ts";
import { causeOf } from "./causes.ts";
import type { Line, RunRecord } from "./history.ts";
import { isOpen, isQueued, isRolling } from "./progress.ts";
import type { RestartStatus, WorkloadEntry } from "./schema.ts";
import { describeWorkload } from "./selection.ts";

/** Well within the 32,768 characters that a condition's message may have. */
const MESSAGE_LIMIT = 16_000;

const named = (entry: WorkloadEntry): string =>
  `${describeWorkload(entry)}${entry.message ? `: ${entry.message}` : ""}`;

const isShortfall = ({ state, isLeftOut }: WorkloadEntry): boolean =>
  state === "Failed" || state === "Cancelled" || isLeftOut === true;

/** A message that names every workload, grouped by cause, with the failures first. */
function shortfallWords(entries: WorkloadEntry[]): string {
  const verbs = { Failed: "", Skipped: "left out, since ", Cancelled: "cancelled, since " } as Record<string, string>;
  const ordered = Object.keys(verbs).flatMap((state) => entries.filter((entry) => entry.state === state));
  const groups = groupBy(ordered, ({ state, message }) => `${state} ${message}`).map((group) => {
    const [{ state, message = "" }, names] = [group[0], group.map(describeWorkload).join(", ")];
    return state === "Failed" ? placed(message, names) : `${names}: ${verbs[state]}${message}`;
  });
  return shorten(groups.join("; "), MESSAGE_LIMIT);
}

function verdict(entries: WorkloadEntry[]): Pick<Condition, "status" | "reason" | "message"> {
  const shortfalls = entries.filter(isShortfall);
  const hasFailed = shortfalls.some(({ state }) => state === "Failed");
  if (hasFailed || (shortfalls.length > 0 && !entries.some(isOpen)))
    return { status: "False", reason: hasFailed ? "WorkloadFailed" : "LeftOut", message: shortfallWords(shortfalls) };
  const rolling = entries.filter(isRolling);
  if (rolling.length > 0) {
    const message = shorten(`restarting ${rolling.map(named).join(", ")}`, MESSAGE_LIMIT);
    return { status: "False", reason: "Restarting", message };
  }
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

/** The history lines of the workloads that are finished. A run that found no workload gets one line. */
export function historyOf(restart: Live, status: RestartStatus): RunRecord {
  const { workloads = [], completionTime, restartedAt = "" } = status;
  const lines = workloads.flatMap((entry): Line[] => {
    const { state, kind, name, namespace, message: why, startTime, endTime } = entry;
    if (state !== "Done" && state !== "Failed" && state !== "Skipped" && state !== "Cancelled") return [];
    const time = timestamp(new Date(startTime ?? endTime ?? completionTime ?? restartedAt));
    return [{ time, namespace, workload: `${kind}/${name}`, result: state === "Done" ? "Restarted" : state, why }];
  });
  const { namespace } = restart.metadata;
  if (completionTime && status.workloads?.length === 0)
    lines.push({ time: completionTime, namespace, result: "Failed", why: findCondition(status, "Ready")?.message });
  return { run: describe(restart), cause: causeOf(restart), lines };
}
