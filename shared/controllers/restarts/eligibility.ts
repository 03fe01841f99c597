import { findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Manifest } from "../../core/objects/object.ts";
import { isPaused, PAUSED } from "../../core/objects/well-known.ts";
import {
  isGenerationObserved,
  partitionIn,
  podsReadiness,
  updatesOnDelete,
  wantedReplicas,
} from "../../core/objects/workload.ts";
import { at, numberAt } from "../../core/values/json.ts";
import { parseTime } from "../../core/values/time.ts";
import { isHeldByRelease } from "../releases/names.ts";
import { restartedAtOf } from "./names.ts";

const OPT_OUT = "wakeline.dev/restart";

export function hasBeenRolled(workload: Manifest, restartedAt: string): boolean {
  const live = parseTime(restartedAtOf(workload));
  return live !== undefined && live >= new Date(restartedAt);
}

/**
 * Whether a rollout is under way. Pods that are up to date but unready do not count: a restart is what people try then.
 */
export function isMidRollout(workload: Manifest): boolean {
  if (!isGenerationObserved(workload)) return true;
  if (podsReadiness(workload).state === "ready") return false;
  const progress = findCondition(workload.status, "Progressing");
  if (workload.kind === "Deployment" && progress) return progress.reason !== "NewReplicaSetAvailable";
  const updated = numberAt(
    workload,
    "status",
    workload.kind === "DaemonSet" ? "updatedNumberScheduled" : "updatedReplicas",
  );
  return (updated ?? 0) < wantedReplicas(workload);
}

function isPartitioned(workload: Manifest): boolean {
  const partition = partitionIn(workload) ?? 0;
  return partition !== 0 && partition !== "0%";
}

/** Why a workload is skipped or must wait. `isLeftOut`: it is skipped, although someone expects it to be restarted. */
export type Obstacle = { state: "Skipped" | "Waiting"; message: string; isLeftOut?: true; byBudget?: true };

/** Why a workload may not begin now, going by the workload alone. */
export function obstacleOf(workload: Manifest | undefined): Obstacle | undefined {
  const skip = (message: string): Obstacle => ({ state: "Skipped", message, isLeftOut: true });
  const needsNothing = (message: string): Obstacle => ({ state: "Skipped", message });
  if (!workload || workload.metadata.deletionTimestamp) return needsNothing("it does not exist");
  if (annotationOf(workload, OPT_OUT) === "never") return needsNothing(`it is annotated ${OPT_OUT}: never`);
  if (isGenerationObserved(workload) && wantedReplicas(workload) === 0) return needsNothing("it has zero replicas");
  if (isPaused(workload)) return skip(`it is annotated ${PAUSED}`);
  // Test this before `paused`, because a release holds a Deployment by pausing it.
  if (isHeldByRelease(workload)) return { state: "Waiting", message: "a release holds it" };
  if (at(workload, "spec", "paused") || at(workload, "spec", "updateStrategy", "paused")) return skip("it is paused");
  if (updatesOnDelete(workload)) return skip("its update strategy is OnDelete");
  if (isPartitioned(workload)) return skip("its partition would keep some pods from restarting");
  // Do not wait for a rollout that has failed. A restart with a fixed configuration is what ends it.
  if (podsReadiness(workload).state === "failed") return undefined;
  return isMidRollout(workload) ? { state: "Waiting", message: "it is in the middle of a rollout" } : undefined;
}

/** A budget counts as violated until the disruption controller has observed its current generation. */
export function isViolated(budget: Manifest): boolean {
  const count = (field: string): number => numberAt(budget, "status", field) ?? 0;
  return !isGenerationObserved(budget) || count("currentHealthy") < count("desiredHealthy");
}

export const readyPodsOf = (workload: Manifest): number =>
  numberAt(workload, "status", workload.kind === "DaemonSet" ? "numberReady" : "readyReplicas") ?? 0;

/** A budget protects ready pods, so it does not hold back the restart of a workload that has none. */
export function hasReadyPods(workload: Manifest): boolean {
  return readyPodsOf(workload) > 0;
}
