import { at, numberAt, textAt } from "../values/json.ts";
import { isKind, type Manifest, patched } from "./object.ts";
import { kinds } from "./resources.ts";

export function autoscalerOf(workload: Manifest, candidates: readonly Manifest[]): Manifest | undefined {
  return candidates.find(
    (candidate) =>
      isKind(candidate, kinds.HorizontalPodAutoscaler) &&
      candidate.metadata.namespace === workload.metadata.namespace &&
      textAt(candidate, "spec", "scaleTargetRef", "kind") === workload.kind &&
      textAt(candidate, "spec", "scaleTargetRef", "name") === workload.metadata.name,
  );
}

/** Sets an autoscaler's minimum. The maximum is raised to match if necessary, and never lowered. */
export function withMinimum(autoscaler: Manifest, minReplicas: number): Manifest {
  const maxReplicas = Math.max(minReplicas, numberAt(autoscaler, "spec", "maxReplicas") ?? 0);
  return patched(autoscaler, { spec: { minReplicas, maxReplicas } });
}

/** The field that belongs to a workload's autoscaler. */
export const REPLICAS = ["spec", "replicas"];

const SCALABLE = [kinds.Deployment, kinds.StatefulSet, kinds.ReplicaSet, kinds.CloneSet];

export const isScalable = (object: Manifest): boolean =>
  SCALABLE.some((type) => isKind(object, type)) || at(object, ...REPLICAS) !== undefined;
