// When the kinds that run pods are ready: those of Kubernetes, Kruise and Argo Rollouts.

import { keptByPartition, portionSchema } from "../values/batches.ts";
import { at, entries, numberAt, objectAt, textAt } from "../values/json.ts";
import { findCondition } from "./conditions.ts";
import { annotationOf, type Manifest } from "./object.ts";
import {
  awaitCondition,
  awaitPods,
  failed,
  progressing,
  type Readiness,
  ready,
  UNSEEN,
  wordsOf,
  worstOf,
} from "./readiness.ts";
import { isGenerationObserved, partitionIn, podsReadiness, updatesOnDelete, wantedReplicas } from "./workload.ts";

const count = (object: Manifest, field: string): number => numberAt(object, "status", field) ?? 0;

/**
 * Waits for each count to reach `wanted`. A count that the status omits passes, since callers check availability too.
 */
const awaitCounts = (workload: Manifest, wanted: number, fields: Record<string, string>): Readiness[] =>
  Object.entries(fields).map(([field, what]) => awaitPods(numberAt(workload, "status", field) ?? wanted, wanted, what));

export function deploymentReadiness(deployment: Manifest): Readiness {
  const { status } = deployment;
  const progress = findCondition(status, "Progressing");
  const isUnfinished = progress && progress.reason !== "NewReplicaSetAvailable";
  return worstOf([
    podsReadiness(deployment),
    ...awaitCounts(deployment, wantedReplicas(deployment), { replicas: "created", readyReplicas: "ready" }),
    isUnfinished ? progressing("RollingOut", wordsOf(progress)) : ready(),
    findCondition(status, "Available") ? awaitCondition(status, "Available") : ready(),
  ]);
}

/** Also for a CloneSet. */
export function statefulSetReadiness(set: Manifest): Readiness {
  const [current, update] = ["currentRevision", "updateRevision"].map((field) => textAt(set, "status", field));
  const isUnfinished =
    set.kind === "StatefulSet" && !updatesOnDelete(set) && partitionIn(set) === undefined && current !== update;
  return worstOf([
    podsReadiness(set),
    ...awaitCounts(set, wantedReplicas(set), { replicas: "created", readyReplicas: "ready" }),
    current && isUnfinished ? progressing("RollingOut", "its controller has not finished the update") : ready(),
  ]);
}

/** With the OnDelete strategy, a DaemonSet is not ready until someone has deleted all its old pods. */
export function daemonSetReadiness(set: Manifest): Readiness {
  const wanted = wantedReplicas(set);
  return worstOf([
    podsReadiness(set),
    ...awaitCounts(set, wanted, { currentNumberScheduled: "scheduled", numberReady: "ready" }),
    awaitPods(count(set, "updatedNumberScheduled"), updatesOnDelete(set) ? wanted : 0, "updated"),
  ]);
}

function awaitSurplus(workload: Manifest, wanted: number): Readiness {
  const surplus = count(workload, "replicas") - wanted;
  return surplus > 0 ? progressing("RollingOut", `${surplus} old pods are still running`) : ready();
}

/** Also for a ReplicationController. */
export function replicaSetReadiness(set: Manifest): Readiness {
  if (!isGenerationObserved(set)) return UNSEEN;
  const refusal = findCondition(set.status, "ReplicaFailure");
  if (refusal?.status === "True") return progressing("ReplicaFailure", `its pods are refused: ${refusal.reason}`);
  const wanted = wantedReplicas(set);
  return worstOf([
    awaitPods(count(set, "availableReplicas"), wanted, "available"),
    awaitPods(count(set, "readyReplicas"), wanted, "ready"),
    awaitPods(count(set, "fullyLabeledReplicas"), wanted, "labelled"),
    awaitSurplus(set, wanted),
  ]);
}

export function sidecarSetReadiness(set: Manifest): Readiness {
  if (!isGenerationObserved(set)) return UNSEEN;
  const matched = count(set, "matchedPods");
  const partition = portionSchema.safeParse(partitionIn(set)).data;
  const kept = partition === undefined ? 0 : keptByPartition(partition, matched);
  const toUpdate = textAt(set, "spec", "updateStrategy", "type") === "NotUpdate" ? 0 : matched - kept;
  return worstOf([
    awaitPods(count(set, "updatedPods"), toUpdate, "updated"),
    awaitPods(count(set, "readyPods"), matched, "ready"),
  ]);
}

export function unitedDeploymentReadiness(united: Manifest): Readiness {
  if (!isGenerationObserved(united)) return UNSEEN;
  // Without a total, each subset has a size of its own.
  const wanted = numberAt(united, "spec", "replicas") ?? count(united, "replicas");
  const partitions = entries(objectAt(united, "spec", "updateStrategy", "manualUpdate", "partitions"));
  const kept = partitions.reduce((sum, [, partition]) => sum + (Number(partition) || 0), 0);
  return worstOf([
    awaitPods(count(united, "updatedReplicas"), wanted - kept, "updated"),
    awaitPods(count(united, "readyReplicas"), wanted, "ready"),
    awaitSurplus(united, wanted),
  ]);
}

/** For a BroadcastJob or an ImagePullJob. A job that also covers future nodes never ends, so its counts decide. */
export function nodeJobReadiness(job: Manifest): Readiness {
  const phase = textAt(job, "status", "phase");
  const [desired, succeeded, failures] = [count(job, "desired"), count(job, "succeeded"), count(job, "failed")];
  const hasEnded = phase === "completed" || at(job, "status", "completionTime") !== undefined;
  if (phase === "failed" || (failures > 0 && (hasEnded || succeeded + failures >= desired)))
    return failed("Failed", `it failed on ${failures} of ${desired} nodes`);
  if (!hasEnded && at(job, "status", "desired") === undefined) return UNSEEN;
  const isEndless = textAt(job, "spec", "completionPolicy", "type") === "Never";
  const isDone = hasEnded || (isEndless && succeeded >= desired && count(job, "active") === 0);
  return isDone ? ready("Complete") : progressing("Running", `it has succeeded on ${succeeded} of ${desired} nodes`);
}

export function argoRolloutReadiness(rollout: Manifest): Readiness {
  const [phase, message] = ["phase", "message"].map((field) => textAt(rollout, "status", field));
  // With `workloadRef`, the template is another object's, and has a generation of its own.
  const referred =
    at(rollout, "spec", "workloadRef") && annotationOf(rollout, "rollout.argoproj.io/workload-generation");
  const isBehind = referred && referred !== textAt(rollout, "status", "workloadObservedGeneration");
  if (isBehind) return UNSEEN;
  if (at(rollout, "status", "abort") === true) return failed("Aborted", message ?? "it was aborted");
  if (phase === "Degraded") return failed(phase, message ?? "it is degraded");
  if (phase === "Healthy") return ready(phase);
  return phase ? progressing(phase === "Paused" ? "RolloutPaused" : "RollingOut", message ?? `it is ${phase}`) : UNSEEN;
}
