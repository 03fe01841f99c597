import { findCondition } from "../../core/objects/conditions.ts";
import type { Live } from "../../core/objects/object.ts";
import { after, durationMs, earliest, nextTick, timestamp } from "../../core/values/time.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { accepted } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { Budgets } from "./budgets.ts";
import { type Obstacle, obstacleOf } from "./eligibility.ts";
import { restartPatch } from "./names.ts";
import {
  deadlineOf,
  haltAtFailure,
  isOpen,
  isQueued,
  isRolling,
  observe,
  openingOf,
  restartValue,
  statusFor,
} from "./progress.ts";
import { type RestartSpec, type RestartStatus, restart, type WorkloadEntry } from "./schema.ts";
import { describeWorkload, selectWorkloads, workloadKey } from "./selection.ts";

type Restart = Subject<RestartSpec, RestartStatus>;

/** A claim whose Restart was deleted lapses with no event, so waiting workloads look again at this pace. */
const RECHECK_MS = 60_000;

/** Why a workload may not begin now. `wakeline restart --dry-run` asks the same. */
export async function hindrance(
  workload: Live | undefined,
  spec: RestartSpec,
  budgets: Budgets,
  now: Date,
): Promise<Obstacle | undefined> {
  const obstacle = obstacleOf(workload);
  if (obstacle || !workload) return obstacle;
  const opening = openingOf(spec, now);
  if (!opening || opening > now)
    return { state: "Waiting", message: `the next window opens ${opening ? `at ${timestamp(opening)}` : "never"}` };
  const message = await budgets.objection(workload);
  return message ? { state: "Waiting", message, byBudget: true } : undefined;
}

/** The selection and the annotation's value are saved before any workload is touched, and never change. */
async function begin({ live, spec, status }: Restart, { cluster, now }: Pass): Promise<Outcome> {
  const targets = await selectWorkloads(cluster, spec, live.metadata.namespace ?? "");
  const found = spec.workloads
    ? await inParallel(targets, (target) => cluster.get(workloadKey(target), { metadataOnly: true }))
    : targets;
  const entries = found.some(Boolean) ? targets.map((target): WorkloadEntry => ({ ...target, state: "Pending" })) : [];
  const next = statusFor({ ...status, restartedAt: restartValue(live, now) }, entries, now);
  return { status: next, events: endingEvents(next), again: true };
}

function endingEvents(status: RestartStatus): Event[] {
  const { reason = "", message = "" } = findCondition(status, "Ready") ?? {};
  return status.phase === "Succeeded" ? [{ type: "Normal", reason, message }] : [];
}

async function expire(
  { live, spec, status }: Restart,
  completionTime: string,
  { cluster, now }: Pass,
): Promise<Outcome> {
  const expiry = spec.ttlAfterFinished ? after(new Date(completionTime), durationMs(spec.ttlAfterFinished)) : undefined;
  if (expiry && expiry <= now) accepted(await cluster.write({ do: "delete", live }));
  const { reason = "", message = "" } = findCondition(status, "Ready") ?? {};
  return {
    status,
    wakeAt: expiry,
    failure: status?.phase === "Failed" ? { reason, message, terminal: true } : undefined,
  };
}

/**
 * A workload takes its turn in two passes. The first saves it as `Starting`, and since that write is fenced, racing
 * instances cannot exceed `maxConcurrent` between them. The second claims its budgets and changes its template.
 */
async function advance(
  { live, spec }: Restart,
  status: RestartStatus,
  restartedAt: string,
  pass: Pass,
): Promise<Outcome> {
  const { cluster, now } = pass;
  const { namespace = "", name, uid } = live.metadata;
  const before = status.workloads ?? [];
  const [workloads, budgets] = await Promise.all([
    inParallel(before, async (entry) => (isOpen(entry) ? cluster.get(workloadKey(entry)) : undefined)),
    Budgets.read(cluster, { namespace, name, uid }, before),
  ]);
  const entries = haltAtFailure(before.map((entry, index) => observe(entry, workloads[index], spec, restartedAt, now)));
  const events: Event[] = [];
  let waitsForBudget = false;
  const budgetsInUse = new Set<string>();
  const budgetsOf = (workload: Live | undefined): string[] =>
    workload ? budgets.over(workload).map(({ metadata }) => metadata.uid) : [];
  for (const [index, entry] of entries.entries())
    if (isRolling(entry)) for (const id of budgetsOf(workloads[index])) budgetsInUse.add(id);

  for (const [index, entry] of entries.entries()) {
    const workload = workloads[index];
    const hasRoom = entries.filter(isRolling).length < (spec.maxConcurrent ?? 1);
    if (entry.state !== "Starting" && !(isQueued(entry) && hasRoom)) continue;
    const obstacle = await hindrance(workload, spec, budgets, now);
    waitsForBudget ||= obstacle?.byBudget === true;
    if (obstacle) entries[index] = { ...entry, state: obstacle.state, message: obstacle.message };
    else if (workload && entry.state === "Starting") {
      await budgets.claim(workload);
      accepted(await cluster.write({ do: "patch", live: workload, patch: restartPatch(restartedAt) }));
      entries[index] = { ...entry, state: "Restarting", startTime: now.toISOString() };
      events.push({ type: "Normal", reason: "Restarting", message: `Restarting ${describeWorkload(entry)}` });
    } else if (!budgetsOf(workload).some((id) => budgetsInUse.has(id))) {
      for (const id of budgetsOf(workload)) budgetsInUse.add(id);
      entries[index] = { ...entry, state: "Starting", message: undefined };
    }
  }

  const next = statusFor(status, entries, now);
  // A workload that failed keeps its claim, which lapses when its rollout ends.
  await budgets.releaseExcept(entries.filter((entry) => isRolling(entry) || entry.state === "Failed"));
  const again = entries.some(({ state }, index) => state !== before[index]?.state);
  return {
    status: next,
    events: [...events, ...endingEvents(next)],
    wakeAt: wakeTime(entries, spec, waitsForBudget, now),
    again,
  };
}

function wakeTime(entries: WorkloadEntry[], spec: RestartSpec, waitsForBudget: boolean, now: Date): Date | undefined {
  const opening = entries.some(isQueued) ? openingOf(spec, now) : undefined;
  const recheck = waitsForBudget ? nextTick(now, RECHECK_MS) : undefined;
  return earliest(
    opening && opening > now ? opening : undefined,
    recheck,
    ...entries.map((entry) => deadlineOf(entry, spec)),
  );
}

export const restartController = defineController(restart, {
  reconcile(subject, pass) {
    const { status } = subject;
    if (status?.completionTime) return expire(subject, status.completionTime, pass);
    return status?.restartedAt ? advance(subject, status, status.restartedAt, pass) : begin(subject, pass);
  },
  finalize: async () => ({}),
});
