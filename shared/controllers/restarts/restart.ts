import { findCondition, withCondition } from "../../core/objects/conditions.ts";
import { annotationOf } from "../../core/objects/object.ts";
import { after, durationMs, earliest, nextTick, parseTime, timestamp } from "../../core/values/time.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { accepted, OutOfTime } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { writeHistory } from "./history.ts";
import { AWAITS_STACK } from "./names.ts";
import { deadlineOf, isOpen, isQueued, isRolling, restartValue } from "./progress.ts";
import { isInHistory, saveRecord, withRecord } from "./record.ts";
import { type RestartSpec, type RestartStatus, restart, type WorkloadEntry } from "./schema.ts";
import { selectWorkloads } from "./selection.ts";
import { closureFor, Turns } from "./turns.ts";
import { historyOf, statusFor } from "./verdict.ts";
import { Workloads } from "./workloads.ts";

type Restart = Subject<RestartSpec, RestartStatus>;

/**
 * How often waiting workloads recheck their budgets. No event tells them that a deleted Restart's claim has expired.
 */
const RECHECK_MS = 60_000;

const HISTORY_RETRY_MS = 3_600_000;

/** The run's progress in steps of 5%: how many twentieths of the workloads are finished. */
const stepOf = (entries: WorkloadEntry[]): number =>
  Math.floor((20 * entries.filter((entry) => !isOpen(entry)).length) / entries.length);

/** Saves the selected workloads and the `restartedAt` value before any workload is touched. Neither changes later. */
async function begin({ live, spec, status }: Restart, { cluster, now }: Pass): Promise<Outcome> {
  const targets = await selectWorkloads(cluster, spec, live.metadata.namespace ?? "");
  const workloads = new Workloads(cluster, targets);
  const found = spec.workloads ? await inParallel(targets, (target) => workloads.get(target)) : targets;
  const entries = found.some(Boolean) ? targets.map((target): WorkloadEntry => ({ ...target, state: "Pending" })) : [];
  const next = statusFor({ ...status, restartedAt: restartValue(live, status?.restartedAt, now) }, entries, now);
  return { status: next, events: endingEvents(next), again: true };
}

function endingEvents(status: RestartStatus): Event[] {
  const { reason = "", message = "" } = findCondition(status, "Ready") ?? {};
  return status.phase === "Succeeded" ? [{ type: "Normal", reason, message }] : [];
}

async function expire({ live, spec }: Restart, stored: RestartStatus, ended: Date, pass: Pass): Promise<Outcome> {
  const { cluster, now, isRehearsal } = pass;
  // Work out `Ready` again, since a transient failure may have replaced the result after the run ended.
  const status = stored.workloads
    ? { ...statusFor(stored, stored.workloads, now), completionTime: stored.completionTime }
    : stored;
  const expiry = spec.ttlAfterFinished ? after(ended, durationMs(spec.ttlAfterFinished)) : undefined;
  const begun = parseTime(status.restartedAt) ?? ended;
  const unwritten = isInHistory(live) ? undefined : await writeHistory(historyOf(live, status), begun, pass);
  if (expiry && expiry <= now) accepted(await cluster.write({ do: "delete", live }));
  else await saveRecord(cluster, live, status, !unwritten);
  const { reason = "", message = "" } = findCondition(status, "Ready") ?? {};
  // In an offline rehearsal, a Restart that selects nothing is an error in the input.
  const isResult = !(isRehearsal && reason === "NoWorkloads");
  return {
    status,
    wakeAt: earliest(expiry, unwritten ? nextTick(now, HISTORY_RETRY_MS) : undefined),
    warnings: unwritten ? [unwritten] : [],
    failure: status?.phase === "Failed" ? { reason, message, terminal: true, isResult } : undefined,
  };
}

async function advance({ live, spec }: Restart, stored: RestartStatus, pass: Pass): Promise<Outcome> {
  const { cluster, now } = pass;
  const status = { ...stored, restartedAt: restartValue(live, stored.restartedAt, now) };
  await saveRecord(cluster, live, status);
  const [before, closure] = [status.workloads ?? [], closureFor(live, spec, pass)];
  const turns = new Turns(live, spec, status.restartedAt, before, closure, pass);
  await turns.take();
  const entries = turns.entries.map((entry) =>
    isOpen(entry) || entry.startTime || entry.endTime ? entry : { ...entry, endTime: timestamp(now) },
  );
  const next = statusFor(status, entries, now);
  const isHeld = closure && entries.some(isQueued);
  // Write the history as the run goes, in case the Restart is deleted early. `expire` writes it after the end.
  if (!next.completionTime && stepOf(entries) > stepOf(before))
    await writeHistory(historyOf(live, next), new Date(status.restartedAt), pass).catch((error) => {
      // Ignore running out of time. The status must still be saved, since it says which workloads have begun.
      if (!(error instanceof OutOfTime)) throw error;
    });
  return {
    status: { ...next, heldBy: isHeld && !entries.some(isRolling) ? closure.message : undefined },
    events: [...turns.events, ...endingEvents(next)],
    wakeAt: earliest(
      isHeld ? closure.until : undefined,
      turns.waitsForBudget ? nextTick(now, RECHECK_MS) : undefined,
      ...entries.map((entry) => deadlineOf(entry, spec)),
    ),
    unfinished: turns.isCutShort,
    again: next.completionTime !== undefined || entries.some(({ state }) => state === "Starting"),
  };
}

async function awaitStack(status: RestartStatus | undefined, { now }: Pass): Promise<Outcome> {
  const ready = { type: "Ready", status: "False", reason: "Progressing", message: "waiting for its Stack" } as const;
  return { status: { conditions: withCondition(status?.conditions, ready, now) } };
}

export const restartController = defineController(restart, {
  reconcile(subject, pass) {
    const status = withRecord(subject.live, subject.status, pass.now);
    if (annotationOf(subject.live, AWAITS_STACK) && !status?.workloads) return awaitStack(status, pass);
    if (status?.completionTime) return expire(subject, status, new Date(status.completionTime), pass);
    return status?.workloads ? advance(subject, status, pass) : begin({ ...subject, status }, pass);
  },
  finalize: async () => ({}),
});
