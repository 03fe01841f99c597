import { findCondition } from "../../core/conditions.ts";
import { isHeldByRelease } from "../../core/hold.ts";
import { at, numberAt, textAt } from "../../core/json.ts";
import { isPaused, PAUSED } from "../../core/marks.ts";
import { annotationOf, type Manifest } from "../../core/object.ts";
import { parseTime } from "../../core/time.ts";
import { isGenerationObserved, rolloutOf, updatesOnDelete, wantedReplicas } from "../../core/workload.ts";

/** On a pod template. Its value only rises. */
export const RESTARTED_AT = "wakeline.dev/restarted-at";

const OPT_OUT = "wakeline.dev/restart";

export function hasBeenRolled(workload: Manifest, restartedAt: string): boolean {
  const live = parseTime(textAt(workload, "spec", "template", "metadata", "annotations", RESTARTED_AT));
  return live !== undefined && live >= new Date(restartedAt);
}

/** Pods that are all current but not ready are no rollout: a restart is what people try on those. */
export function isMidRollout(workload: Manifest): boolean {
  if (!isGenerationObserved(workload)) return true;
  if (rolloutOf(workload).state === "complete") return false;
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
  const strategy = at(workload, "spec", "updateStrategy");
  const partition = at(strategy, "partition") ?? at(strategy, "rollingUpdate", "partition") ?? 0;
  return partition !== 0 && partition !== "0%";
}

export type Obstacle = { state: "Skipped" | "Waiting" | "Failed"; message: string };

/** Why a workload may not begin now, going by the workload alone. */
export function obstacleOf(workload: Manifest | undefined): Obstacle | undefined {
  const skip = (message: string): Obstacle => ({ state: "Skipped", message });
  if (!workload || workload.metadata.deletionTimestamp) return skip("it does not exist");
  if (annotationOf(workload, OPT_OUT) === "never") return skip(`it is annotated ${OPT_OUT}: never`);
  if (isPaused(workload)) return skip(`it is annotated ${PAUSED}`);
  // Before the test for `paused`, which is how a release holds a Deployment.
  if (isHeldByRelease(workload)) return { state: "Waiting", message: "a release holds it" };
  if (at(workload, "spec", "paused") || at(workload, "spec", "updateStrategy", "paused")) return skip("it is paused");
  if (updatesOnDelete(workload)) return skip("its update strategy is OnDelete");
  if (isPartitioned(workload)) return skip("its partition would keep some pods from restarting");
  if (isGenerationObserved(workload) && wantedReplicas(workload) === 0) return skip("it has zero replicas");
  if (rolloutOf(workload).state === "failed")
    return { state: "Failed", message: "an earlier rollout exceeded its progress deadline" };
  return isMidRollout(workload) ? { state: "Waiting", message: "it is in the middle of a rollout" } : undefined;
}
