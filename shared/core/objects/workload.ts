import { keptByPartition, portionSchema } from "../values/batches.ts";
import { at, type Json, listAt, numberAt, objectAt, textAt } from "../values/json.ts";
import { check } from "../values/validation.ts";
import { conditionsOf, findCondition, isTrue } from "./conditions.ts";
import { controllerOf, isKind, type Labels, type Manifest } from "./object.ts";
import { failed, PENDING, progressing, type Readiness, ready } from "./readiness.ts";
import { kinds, type Resource } from "./resources.ts";
import { type Selector, selectorSchema } from "./selector.ts";

/** The kinds that replace their pods when `spec.template` changes. */
export const ROLLING_KINDS: readonly Resource[] = [
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.DaemonSet,
  kinds.CloneSet,
];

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

/** The pods that a partition keeps on the earlier template. */
function keptOld(workload: Manifest): number {
  const partition = portionSchema.safeParse(partitionIn(workload)).data;
  return partition === undefined ? 0 : keptByPartition(partition, wantedReplicas(workload));
}

/** A StatefulSet's or CloneSet's partition, as it is written. */
export function partitionIn(workload: Manifest): Json | undefined {
  const strategy = at(workload, "spec", "updateStrategy");
  return at(strategy, "partition") ?? at(strategy, "rollingUpdate", "partition");
}

/** Whether a rolling workload runs its present template on every pod that is to have it, and all are available. */
export function podsReadiness(workload: Manifest): Readiness {
  if (!isGenerationObserved(workload)) return progressing(PENDING, "its controller has not seen the change yet");
  if (findCondition(workload.status, "Progressing")?.reason === "ProgressDeadlineExceeded")
    return failed("ProgressDeadlineExceeded", "it exceeded its progress deadline");
  const rolling = (message: string): Readiness => progressing("RollingOut", message);
  const wanted = wantedReplicas(workload);
  const toUpdate = updatesOnDelete(workload) ? 0 : wanted - keptOld(workload);
  const { total, updated, available } = podCounts(workload);
  if (updated < toUpdate) return rolling(`${updated} of ${toUpdate} pods are updated`);
  if (total > wanted) return rolling(`${total - wanted} old pods are still running`);
  return available < wanted ? rolling(`${available} of ${wanted} pods are available`) : ready("RolledOut");
}

/** Why a pod is not ready. It gives only reasons, because a container's termination message could hold a secret. */
export function podTrouble(pod: Manifest): string {
  const waiting = ["initContainerStatuses", "containerStatuses"]
    .flatMap((field) => listAt(pod, "status", field))
    .map((status) => textAt(status, "state", "waiting", "reason"));
  const unmet = conditionsOf(pod.status).map(({ status, reason }) => (status === "False" ? reason : undefined));
  return [...waiting, ...unmet].find(Boolean) ?? "not ready";
}

/** Whether a pod belongs to a workload. A ReplicaSet is named `<deployment>-<hash>`, so it need not be read. */
export function isPodOf({ kind, metadata: { name = "" } }: Manifest, pod: Manifest): boolean {
  const owner = controllerOf(pod);
  if (kind !== "Deployment") return owner?.kind === kind && owner.name === name;
  return (
    owner?.kind === "ReplicaSet" && owner.name === `${name.slice(0, 242)}-${pod.metadata.labels?.["pod-template-hash"]}`
  );
}
