import { gateVerdict, nextMeasurement } from "../../core/metrics/measurements.ts";
import { withCondition } from "../../core/objects/conditions.ts";
import { placed } from "../../core/objects/diagnosis.ts";
import { describe } from "../../core/objects/object.ts";
import { equal } from "../../core/values/json.ts";
import { after, earliest, parseTime, timestamp } from "../../core/values/time.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { Event, Outcome, Pass } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { unmetRule, withFailingPods } from "./batch-rules.ts";
import { isUndo, templateBesideRestarts } from "./earlier-templates.ts";
import { measureBatch } from "./gating.ts";
import {
  ABORT,
  AWAITING_PROMOTION,
  BATCH_TIMED_OUT,
  GATE_FAILED,
  MEASURING,
  NO_NEED_UPDATE,
  templateOf,
} from "./names.ts";
import { reopened, stableOf, withBatch } from "./observe.ts";
import { readGating } from "./pace.ts";
import { batchLabels, isLabelled, isStaying, type Labelling } from "./pod-labels.ts";
import { nextPartition, type Release } from "./release.ts";
import { report } from "./report.ts";
import type { ReleaseStatus } from "./schema.ts";
import { atShare, shiftForBatch } from "./traffic/goals.ts";
import { allowanceMs, type Shift } from "./traffic/shift.ts";
import { type Batch, patchLive, type Workload } from "./workloads/workload.ts";

// What one step of a release works with, once it has claimed its workload. After any write, it reconciles afresh.

export type Situation = { release: Release; status: ReleaseStatus; workload: Workload; pass: Pass };

/** Added to each wait. Stored times are rounded down to whole seconds, which would otherwise end a wait early. */
const ROUNDING_MS = 1000;

function currentBatch({ release, status, workload }: Situation): Batch & { index: number; name: string } {
  const { currentBatch: index = 0, noNeedUpdateReplicas: noNeedUpdate = 0 } = status.canaryStatus ?? {};
  const portion = release.batches[index] ?? 0;
  const name = `batch ${index + 1} of ${release.batches.length}${atShare(status)}`;
  return { ...workload.split(portion, noNeedUpdate), portion, noNeedUpdate, index, name };
}

async function label(labellings: Labelling[], { cluster }: Pass): Promise<boolean> {
  return (
    await inParallel(labellings, ({ pod, labels }) => patchLive(cluster, pod, { metadata: { labels } }))
  ).includes(true);
}

async function markNoNeedUpdate({ release, workload, pass }: Situation): Promise<number> {
  const id = release.plan.rolloutID;
  if (!id) return workload.updatedReplicas;
  const pods = workload.updatedPods.filter(isStaying);
  await label(
    pods.map((pod) => ({ pod, labels: { [NO_NEED_UPDATE]: id } })),
    pass,
  );
  return pods.length;
}

export async function prepare(situation: Situation): Promise<Outcome> {
  const { release, status, workload, pass } = situation;
  const { updateRevision, replicas, updatedReplicas, live } = workload;
  const noNeedUpdateReplicas = release.rollsBackInBatches ? await markNoNeedUpdate(situation) : undefined;
  const { desired } = currentBatch(situation);
  const events: Event[] = [
    { type: "Normal", reason: "ReleaseStarted", message: `Releasing ${updateRevision} of ${describe(live)}` },
  ];
  let conditions = status.conditions?.filter(({ type }) => type !== "Held");
  if (!release.rollsBackInBatches && updatedReplicas > desired) {
    const missed = {
      reason: "HoldMissed",
      message: `${updatedReplicas} pods were updated before the release began, and its first batch allows ${desired}`,
    };
    events.push({ type: "Warning", ...missed });
    conditions = withCondition(conditions, { type: "Held", status: "False", ...missed }, pass.now);
  }
  const stableRevision = stableOf(workload, status.stableRevision);
  const prepared = { stableRevision, updateRevision, observedWorkloadReplicas: replicas, conditions };
  return {
    status: { ...reopened(status, { noNeedUpdateReplicas }), ...prepared, phase: "Progressing" },
    events,
    again: true,
  };
}

/** Opens the current batch and labels its pods. Returns whether anything was written. */
async function upgrade(situation: Situation): Promise<boolean> {
  const { release, status, workload, pass } = situation;
  if (workload.replicas === 0) return false;
  const batch = currentBatch(situation);
  const isPaced = release.pace !== undefined;
  const isOpening = status.canaryStatus?.batchState !== "Ready";
  if ((isOpening || isPaced) && (await workload.open(batch, isPaced))) return true;
  if (isPaced && (await workload.unblock?.(status.stableRevision))) return true;
  const id = release.plan.rolloutID;
  return isOpening && Boolean(id) && label(batchLabels(workload, release.batches, batch, id ?? ""), pass);
}

function awaitPods(situation: Situation, unmet: string): Outcome {
  const { release, workload, pass } = situation;
  const { name } = currentBatch(situation);
  const { batchStartTime = timestamp(pass.now) } = situation.status.canaryStatus ?? {};
  const status = withBatch(situation.status, {
    batchState: "Verifying",
    batchStartTime: release.pace && batchStartTime,
  });
  const wakeAt = release.pace && after(parseTime(batchStartTime) ?? pass.now, allowanceMs(release) + ROUNDING_MS);
  if (!wakeAt || wakeAt > pass.now)
    return {
      ...report(status, { reason: "BatchNotReady", message: withFailingPods(workload, `${name}: ${unmet}`) }, pass.now),
      wakeAt,
    };
  const halted = withFailingPods(workload, `${unmet}; ${name} was not ready in time`);
  return { status: withBatch(status, { halted }), again: true };
}

/** The outcome while the workload's gates hold a ready batch. A return to an earlier template skips the gates. */
async function heldByGates(situation: Situation): Promise<Outcome | undefined> {
  const { release, workload, pass } = situation;
  if (!release.pace) return undefined;
  const { value: gating, errors } = readGating(workload.live);
  if (errors) return { failure: { reason: "InvalidSpec", message: formatFieldErrors(errors), terminal: true } };
  const names = release.rollsBackInBatches || isUndo(workload.live) ? [] : gating.gates;
  const { timeoutMs } = release.pace;
  const runs = await measureBatch({ ...situation, names, timeoutMs }, pass);
  const status = withBatch(situation.status, { gates: runs.length > 0 ? runs : undefined });
  const { state, message } = gateVerdict(runs);
  const { name } = currentBatch(situation);
  if (state === "Failed") return { status: withBatch(status, { halted: placed(message, name) }), again: true };
  if (state === "Measuring") {
    const note = { reason: MEASURING, message: `${name} is ready; ${message}` };
    return { ...report(status, note, pass.now), wakeAt: nextMeasurement(runs, timeoutMs) };
  }
  // Save the measurements before moving on to the next batch.
  return equal(status, situation.status) ? undefined : { status, again: true };
}

async function halt({ release, status, workload, pass }: Situation, message: string): Promise<Outcome> {
  const reason = gateVerdict(status.canaryStatus?.gates).state === "Failed" ? GATE_FAILED : BATCH_TIMED_OUT;
  if (!readGating(workload.live).value?.abortsOnFailure)
    return { status: { ...status, message }, failure: { reason, message, terminal: true, isResult: true } };
  await annotate(pass.cluster, release.live, { [ABORT]: "true" });
  return { status, events: [{ type: "Warning", reason, message }], again: true };
}

/** Whether the new template differs only by a restart. That needs no approval, since it changes nothing. */
async function isMereRestart({ status, workload }: Situation): Promise<boolean> {
  const { live } = workload;
  const template = status.stableRevision === undefined ? undefined : await workload.templateAt(status.stableRevision);
  const stable = { ...live, spec: { template } };
  // An identical template is no restart. It means that a new rollout id has asked for this release.
  if (!template || equal(templateOf(live), templateOf(stable))) return false;
  return equal(templateBesideRestarts(live), templateBesideRestarts(stable));
}

async function leaveReadyBatch(situation: Situation): Promise<Outcome> {
  const { release, status, pass } = situation;
  const { index, name } = currentBatch(situation);
  if (index < (release.allowed ?? 0)) return { status: reopened(status, { currentBatch: index + 1 }), again: true };
  const held = await heldByGates(situation);
  if (held) return held;
  const asked = release.pace?.soakMs;
  const soakMs = asked === "manual" && (await isMereRestart(situation)) ? 0 : asked;
  if (soakMs === undefined)
    return report(status, { reason: "BatchReady", message: `${name} is ready`, ready: true }, pass.now);
  if (soakMs === "manual")
    return report(
      status,
      { reason: AWAITING_PROMOTION, message: `${name} is ready, and waits to be promoted` },
      pass.now,
    );
  const wakeAt = after(parseTime(status.canaryStatus?.batchReadyTime) ?? new Date(0), soakMs + ROUNDING_MS);
  if (soakMs > 0 && wakeAt > pass.now)
    return {
      ...report(
        status,
        { reason: "Soaking", message: `${name} is ready, and soaks until ${timestamp(wakeAt)}` },
        pass.now,
      ),
      wakeAt,
    };
  await patchLive(pass.cluster, release.live, {
    spec: { releasePlan: { batchPartition: nextPartition(release.batches.length, index) } },
  });
  return { status, again: true };
}

/**
 * Handles a lapse: a ready batch that stops being ready. The batch gets a new timeout, and soaks again. So that a
 * flapping batch cannot go on forever, it halts if it lapses again a whole timeout after its first lapse. The first
 * lapse is forgotten if the batch was ready and waiting for a person for a whole timeout.
 */
function lapsed(situation: Situation, unmet: string): ReleaseStatus {
  const { release, status, workload, pass } = situation;
  if (!release.pace) return reopened(status);
  const { timeoutMs, soakMs } = release.pace;
  const isLongAgo = (time: string | undefined): boolean => after(parseTime(time) ?? pass.now, timeoutMs) <= pass.now;
  const { firstLapseTime, batchReadyTime } = status.canaryStatus ?? {};
  const first = soakMs === "manual" && isLongAgo(batchReadyTime) ? undefined : firstLapseTime;
  const halted = withFailingPods(workload, `${unmet}; ${currentBatch(situation).name} did not stay ready in time`);
  return reopened(status, {
    firstLapseTime: first ?? timestamp(pass.now),
    halted: isLongAgo(first) ? halted : undefined,
  });
}

/** Checks whether the batch is ready, once there is nothing more to write for it. */
async function verify(situation: Situation, traffic: Shift = {}): Promise<Outcome> {
  const { release, status, workload, pass } = situation;
  const { batchState, halted } = status.canaryStatus ?? {};
  if (halted) return halt(situation, halted);
  const { fault } = traffic;
  // No soak, gate or timeout runs while a route cannot carry the batch.
  if (fault) return { status: { ...reopened(status), message: fault.message }, failure: fault };
  const batch = currentBatch(situation);
  const unmet = traffic.unmet ?? unmetRule(workload, batch, release.plan);
  if (batchState === "Ready")
    return unmet ? { status: lapsed(situation, unmet), again: true } : leaveReadyBatch(situation);
  if (unmet) return awaitPods(situation, unmet);
  const events: Event[] = [{ type: "Normal", reason: "BatchReady", message: `${batch.name} is ready` }];
  return {
    status: withBatch(status, { batchState: "Ready", batchReadyTime: timestamp(pass.now) }),
    events,
    again: true,
  };
}

export async function progress(situation: Situation): Promise<Outcome> {
  const { release, status, workload } = situation;
  const { batchState, noNeedUpdateReplicas } = status.canaryStatus ?? {};
  const id = release.plan.rolloutID;
  if (id && noNeedUpdateReplicas !== undefined && batchState !== "Ready" && workload.pods.length > 0) {
    const left = workload.updatedPods.filter((pod) => isStaying(pod) && isLabelled(pod, NO_NEED_UPDATE, id)).length;
    if (left !== noNeedUpdateReplicas)
      return { status: withBatch(status, { noNeedUpdateReplicas: left }), again: true };
  }
  const batch = currentBatch(situation);
  if (await upgrade(situation)) return { status, again: true };
  const traffic = await shiftForBatch(situation, batch);
  if (traffic?.outcome) return traffic.outcome;
  if (!traffic && (await workload.drive?.(batch))) return { status, again: true };
  const outcome = await verify(situation, traffic);
  return { ...outcome, wakeAt: earliest(outcome.wakeAt, traffic?.wakeAt) };
}
