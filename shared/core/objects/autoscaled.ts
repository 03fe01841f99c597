import { at, numberAt, textAt } from "../values/json.ts";
import { isKind, type Live, type Manifest, patched } from "./object.ts";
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

/** The minimum moves up or down. The maximum is raised to meet it, and never lowered. */
export function withMinimum(autoscaler: Manifest, minReplicas: number): Manifest {
  const maxReplicas = Math.max(minReplicas, numberAt(autoscaler, "spec", "maxReplicas") ?? 0);
  return patched(autoscaler, { spec: { minReplicas, maxReplicas } });
}

/** Leaves a live count alone while it is within the autoscaler's range. */
export function keepingScale(wanted: Manifest, live: Live | undefined, autoscaler: Manifest | undefined): Manifest {
  const count = numberAt(live, "spec", "replicas");
  if (!live || !autoscaler || count === undefined) return wanted;
  const least = numberAt(autoscaler, "spec", "minReplicas") ?? 1;
  if (count < least || count > (numberAt(autoscaler, "spec", "maxReplicas") ?? least)) return wanted;
  const owners = live.metadata.managedFields?.filter((record) => at(record, "fieldsV1", "f:spec", "f:replicas"));
  // A field that its only owner stops applying falls back to 1, so the count is repeated until another takes it over.
  const repeats = owners
    ? owners.length > 0 && owners.every((record) => textAt(record, "operation") === "Apply")
    : at(wanted, "spec", "replicas") !== undefined;
  return patched(wanted, { spec: { replicas: repeats ? count : null } });
}
