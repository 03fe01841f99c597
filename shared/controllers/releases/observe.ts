import { interrupted } from "../../core/metrics/measurements.ts";
import { isGenerationObserved } from "../../core/objects/workload.ts";
import { numberAt } from "../../core/values/json.ts";
import { planHash, type Release } from "./release.ts";
import type { BatchStatus, ReleaseStatus } from "./schema.ts";
import type { Workload } from "./workloads/workload.ts";

// What has changed around a release since its status was written. Nothing here touches the cluster.

/** `wait` says why no step may be taken. `isNewRevision` sends the release back to its first batch. */
export type Observation = {
  status: ReleaseStatus;
  wait?: { reason: string; message: string };
  isNewRevision?: boolean;
};

export const UNOBSERVED = {
  reason: "Progressing",
  message: "the workload's controller has not seen the last change yet",
};

export const NEW_STATUS: ReleaseStatus = {
  phase: "Preparing",
  canaryStatus: { currentBatch: 0 },
  observedWorkloadReplicas: -1,
};

export const withBatch = (status: ReleaseStatus, changes: BatchStatus): ReleaseStatus => ({
  ...status,
  canaryStatus: { ...status.canaryStatus, ...changes },
});

export function reopened(status: ReleaseStatus, changes: BatchStatus = {}): ReleaseStatus {
  return withBatch(status, {
    batchState: "Upgrading",
    batchReadyTime: undefined,
    batchStartTime: undefined,
    // Gate measurements and the first lapse in readiness are kept when a batch reopens, and cleared for a new batch.
    ...(changes.currentBatch === undefined
      ? { gates: interrupted(status.canaryStatus?.gates) }
      : { gates: undefined, firstLapseTime: undefined }),
    ...changes,
  });
}

export function startedOver(status: ReleaseStatus, updateRevision: string | undefined): ReleaseStatus {
  const first = { currentBatch: 0, halted: undefined, noNeedUpdateReplicas: undefined };
  return { ...reopened(status, first), phase: "Preparing", updateRevision };
}

/** The stable revision. Once every pod is updated, a StatefulSet calls the new one current, so use `known` instead. */
export function stableOf({ currentRevision, updateRevision }: Workload, known: string | undefined): string | undefined {
  return currentRevision === updateRevision ? known || currentRevision : currentRevision;
}

export function isRolledBack({ stableRevision, updateRevision }: ReleaseStatus, workload: Workload): boolean {
  const isAtStable = workload.updateRevision === stableRevision && workload.currentRevision === stableRevision;
  return Boolean(stableRevision) && isAtStable && updateRevision !== stableRevision;
}

function observePlan({ plan, allowed = 0, batches }: Release, status: ReleaseStatus): ReleaseStatus | undefined {
  const hash = planHash(plan);
  if (status.observedReleasePlanHash !== hash) {
    const currentBatch = (plan.rolloutID ?? "") === (status.observedRolloutID ?? "") ? allowed : 0;
    return { ...reopened(status, { currentBatch, halted: undefined }), observedReleasePlanHash: hash };
  }
  const { currentBatch = 0 } = status.canaryStatus ?? {};
  if (currentBatch >= batches.length)
    return {
      ...NEW_STATUS,
      conditions: status.conditions,
      stableRevision: status.stableRevision,
      traffic: status.traffic,
    };
  // Only the spec can allow a batch, whatever someone has written into the status.
  return currentBatch > allowed ? reopened(status, { currentBatch: allowed }) : undefined;
}

function observeRevision(release: Release, status: ReleaseStatus, workload: Workload): Observation {
  const { updateRevision, currentRevision } = workload;
  const rolledBack = isRolledBack(status, workload);
  if (!rolledBack && updateRevision !== status.updateRevision)
    return { status: startedOver(status, updateRevision), isNewRevision: true };
  if (!release.rollsBackInBatches) {
    const message = "the workload is back on its stable template; remove batchPartition or delete the release";
    return { status, wait: rolledBack ? { reason: "RolledBack", message } : undefined };
  }
  if (status.canaryStatus?.noNeedUpdateReplicas !== undefined) return { status: { ...status, updateRevision } };
  if (currentRevision === updateRevision)
    return { status: { ...reopened(status), phase: "Preparing", updateRevision } };
  return {
    status,
    wait: { reason: "AwaitingRollback", message: "the workload is not back on its current revision yet" },
  };
}

function firstChange(release: Release, status: ReleaseStatus, workload: Workload): Observation {
  const isProgressing = status.phase === "Progressing";
  const replanned = isProgressing ? observePlan(release, status) : undefined;
  if (replanned) return { status: replanned };
  const { live, replicas } = workload;
  if (!isGenerationObserved(live)) return { status, wait: UNOBSERVED };
  const isAllUpdated =
    (numberAt(live, "status", "replicas") ?? 0) === (numberAt(live, "status", "updatedReplicas") ?? 0);
  if (!isProgressing || (isAllUpdated && !release.pace)) return { status };
  if (replicas !== status.observedWorkloadReplicas)
    return { status: { ...reopened(status), observedWorkloadReplicas: replicas } };
  return observeRevision(release, status, workload);
}

export function withCounts(status: ReleaseStatus, { updatedReplicas, updatedReadyReplicas }: Workload): ReleaseStatus {
  return withBatch(status, {
    currentBatch: status.canaryStatus?.currentBatch ?? 0,
    updatedReplicas,
    updatedReadyReplicas,
  });
}

export function observe(release: Release, before: ReleaseStatus, workload: Workload): Observation {
  const { status, ...rest } = firstChange(release, before, workload);
  const observed = {
    observedRolloutID: release.plan.rolloutID || undefined,
    observedReleasePlanHash: status.observedReleasePlanHash || planHash(release.plan),
  };
  return { ...rest, status: { ...withCounts(status, workload), ...observed } };
}
