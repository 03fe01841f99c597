import type { Labels, Live } from "../../core/objects/object.ts";
import { batchSize, type Portion } from "../../core/values/batches.ts";
import { BATCH_ID, NO_NEED_UPDATE, ROLLOUT_ID } from "./names.ts";
import type { Batch, Workload } from "./workloads/workload.ts";

export type Labelling = { pod: Live; labels: Labels };

export const isStaying = (pod: Live): boolean => pod.metadata.deletionTimestamp === undefined;
export const isLabelled = (pod: Live, label: string, id: string): boolean => pod.metadata.labels?.[label] === id;

/**
 * The pods to label. In a rollback, pods that went back come first, and those that never left fill the remaining
 * places.
 */
function candidates({ updatedPods, reaches }: Workload, batch: Batch, id: string): Live[] {
  const pods = updatedPods.filter(isStaying);
  if (batch.noNeedUpdate === 0) return pods;
  const wentBack = (pod: Live): boolean => (reaches ? reaches(pod, batch) : !isLabelled(pod, NO_NEED_UPDATE, id));
  const labelledFirst = (left: Live, right: Live): number =>
    Number(isLabelled(right, ROLLOUT_ID, id)) - Number(isLabelled(left, ROLLOUT_ID, id));
  const shortfall = Math.max(batch.planned - (batch.desired - batch.noNeedUpdate), 0);
  const others = pods.filter((pod) => !wentBack(pod)).sort(labelledFirst);
  return [...pods.filter(wentBack), ...others.slice(0, shortfall)];
}

/** The labels that give updated pods their rollout id and batch number, for the pods that lack them. */
export function batchLabels(
  workload: Workload,
  batches: readonly Portion[],
  batch: Batch & { index: number },
  id: string,
): Labelling[] {
  const numberOf = (pod: Live): number | undefined => {
    const text = isLabelled(pod, ROLLOUT_ID, id) ? (pod.metadata.labels?.[BATCH_ID] ?? "") : "";
    return /^[1-9]\d*$/.test(text) && Number(text) <= batches.length ? Number(text) : undefined;
  };
  const taken = workload.updatedPods.filter(isStaying).map(numberOf);
  const sizes = batches.slice(0, batch.index + 1).map((portion) => batchSize(portion, workload.replicas));
  const places = sizes.flatMap((size, index) => {
    const free = size - Math.max(0, ...sizes.slice(0, index)) - taken.filter((number) => number === index + 1).length;
    return Array.from({ length: Math.max(free, 0) }, () => String(index + 1));
  });
  return candidates(workload, batch, id)
    .filter((pod) => numberOf(pod) === undefined)
    .flatMap((pod) => {
      const place = places.pop();
      return place ? [{ pod, labels: { [ROLLOUT_ID]: id, [BATCH_ID]: place } }] : [];
    });
}
