import { at, type JsonObject, numberAt, objectAt, textAt } from "../values/json.ts";
import { check } from "../values/validation.ts";
import { findCondition, isTrue } from "./conditions.ts";
import { isKind, type Labels, type Manifest } from "./object.ts";
import { kinds, type Resource } from "./resources.ts";
import { type Selector, selectorSchema } from "./selector.ts";

/** The kinds that replace their pods when `spec.template` changes. */
export const ROLLING_KINDS: readonly Resource[] = [
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.DaemonSet,
  kinds.CloneSet,
];

export type Rollout = { state: "complete" } | { state: "progressing" | "failed"; message: string };

export function isRollingWorkload(object: Manifest): boolean {
  return ROLLING_KINDS.some((type) => isKind(object, type));
}

export function wantedReplicas(workload: Manifest): number {
  if (workload.kind === "DaemonSet") return numberAt(workload, "status", "desiredNumberScheduled") ?? 0;
  return numberAt(workload, "spec", "replicas") ?? 1;
}

export function templateLabels(workload: Manifest): Labels {
  return objectAt(workload, "spec", "template", "metadata", "labels") as Labels;
}

/** On a pod template. Its value only rises. */
const RESTARTED_AT = "wakeline.dev/restarted-at";

/** The annotations that roll a workload and change nothing else. */
export const RESTART_MARKS = [RESTARTED_AT, "kubectl.kubernetes.io/restartedAt"];

export function restartedAtOf(workload: Manifest): string | undefined {
  return textAt(workload, "spec", "template", "metadata", "annotations", RESTARTED_AT);
}

export function restartPatch(restartedAt: string): JsonObject {
  return { spec: { template: { metadata: { annotations: { [RESTARTED_AT]: restartedAt } } } } };
}

export function podSelector(workload: Manifest): Selector | undefined {
  return check(selectorSchema, at(workload, "spec", "selector")).value;
}

export function updatesOnDelete(workload: Manifest): boolean {
  return textAt(workload, "spec", "updateStrategy", "type") === "OnDelete";
}

export function isPodReady(pod: Manifest): boolean {
  return pod.metadata.deletionTimestamp === undefined && isTrue(pod.status, "Ready");
}

export function isPodFinished(pod: Manifest): boolean {
  return ["Succeeded", "Failed"].includes(textAt(pod, "status", "phase") ?? "");
}

export function isGenerationObserved(object: Manifest): boolean {
  return (numberAt(object, "status", "observedGeneration") ?? 0) >= (object.metadata.generation ?? 0);
}

function podCounts(workload: Manifest): { total: number; updated: number; available: number } {
  const count = (field: string): number | undefined => numberAt(workload, "status", field);
  if (workload.kind === "DaemonSet") {
    return { total: 0, updated: count("updatedNumberScheduled") ?? 0, available: count("numberAvailable") ?? 0 };
  }
  return {
    total: count("replicas") ?? 0,
    updated: count("updatedReplicas") ?? 0,
    available: count("availableReplicas") ?? 0,
  };
}

/** Whether a rolling workload runs its present template on all pods, and they are available. */
export function rolloutOf(workload: Manifest): Rollout {
  const progressing = (message: string): Rollout => ({ state: "progressing", message });
  if (!isGenerationObserved(workload)) return progressing("its controller has not seen the change yet");
  const wanted = wantedReplicas(workload);
  const { total, updated, available } = podCounts(workload);
  if (findCondition(workload.status, "Progressing")?.reason === "ProgressDeadlineExceeded") {
    return { state: "failed", message: "it exceeded its progress deadline" };
  }
  if (updated < wanted && !updatesOnDelete(workload)) return progressing(`${updated} of ${wanted} pods are updated`);
  if (total > wanted) return progressing(`${total - wanted} old pods are still running`);
  if (available < wanted) return progressing(`${available} of ${wanted} pods are available`);
  return { state: "complete" };
}
