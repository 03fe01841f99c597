import { isGenerationObserved, isPodReady, podTrouble } from "../../core/objects/workload.ts";
import { portionSchema, scale } from "../../core/values/batches.ts";
import { at, numberAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { ROLLOUT_ID } from "./names.ts";
import { isLabelled, isStaying } from "./pod-labels.ts";
import type { Plan } from "./schema.ts";
import { rollingUpdateOf } from "./workloads/fields.ts";
import type { Batch, Workload } from "./workloads/workload.ts";

/** The first rule that keeps the batch from being ready. */
export function unmetRule(
  workload: Workload,
  { desired, planned }: Batch,
  { failureThreshold = 0, rolloutID }: Plan,
): string | undefined {
  const { replicas, updatedReplicas: updated, updatedReadyReplicas: ready, pods } = workload;
  if (replicas === 0) return undefined;
  if (updated < desired) return `${updated} of ${desired} pods are updated`;
  if (ready + scale(failureThreshold, updated) < desired || (ready === 0 && desired > 0))
    return `${ready} of ${desired} updated pods are ready`;
  if (!rolloutID || !workload.awaitsLabels || pods.length === 0) return undefined;
  const labelled = pods.filter((pod) => isStaying(pod) && isLabelled(pod, ROLLOUT_ID, rolloutID)).length;
  return labelled < planned ? `${labelled} of ${planned} pods are labelled` : undefined;
}

/** Puts the updated pods that are not ready, if any, in front of `words`: they are the cause. */
export function withFailingPods({ updatedPods }: Workload, words: string): string {
  const failing = updatedPods.filter((pod) => isStaying(pod) && !isPodReady(pod));
  const named = firstFew(failing.map((pod) => `${pod.metadata.name} (${podTrouble(pod)})`));
  return failing.length > 0 ? `not ready: ${named.join(", ")}; ${words}` : words;
}

function toleratedDown({ live, replicas }: Workload): number {
  if (live.kind === "Deployment") return scale(rollingUpdateOf(live).maxUnavailable, replicas, Math.floor);
  const strategy = at(live, "spec", "updateStrategy");
  const declared = at(strategy, "maxUnavailable") ?? at(strategy, "rollingUpdate", "maxUnavailable");
  return scale(portionSchema.safeParse(declared).data ?? 0, replicas, Math.floor);
}

/** What a workload that is no longer held has yet to do. With `wholly`, no unavailable pod is tolerated. */
export function unfinished(workload: Workload, wholly: boolean): string | undefined {
  const { live, replicas } = workload;
  const count = (field: string): number => numberAt(live, "status", field) ?? 0;
  if (!isGenerationObserved(live)) return "its controller has not seen the change yet";
  if (at(live, "spec", "paused") === true) return "it is paused";
  const updated = count("updatedReplicas");
  if (updated < Math.max(replicas, count("replicas")))
    return `${updated} of ${Math.max(replicas, count("replicas"))} pods are updated`;
  const available = numberAt(live, "status", "availableReplicas") ?? count("readyReplicas");
  return available + (wholly ? 0 : toleratedDown(workload)) < replicas
    ? `${available} of ${replicas} pods are available`
    : undefined;
}
