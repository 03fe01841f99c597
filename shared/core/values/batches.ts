import * as z from "zod";

// How many of `total` things a batch covers: pods in a release, clusters in a rollout.

/** A count, or a percentage such as `"25%"`. */
export type Portion = number | string;

const PERCENT = /^\d{1,9}%$/;
const NOT_A_PORTION = 'must be a whole number that is not negative, or a percentage such as "25%"';

export const portionSchema = z
  .union([z.int(), z.string()], NOT_A_PORTION)
  .refine((portion) => (typeof portion === "number" ? portion >= 0 : PERCENT.test(portion)), NOT_A_PORTION);

/** Parses a portion from an annotation or a flag, where a count is also a string. */
export function parsePortion(text: string): Portion | undefined {
  const trimmed = text.trim();
  return /^\d{1,9}$/.test(trimmed) ? Number(trimmed) : PERCENT.test(trimmed) ? trimmed : undefined;
}

/** Converts a portion to a count. It multiplies before dividing, because in floating point 7 / 100 * 100 exceeds 7. */
export function scale(portion: Portion, total: number, round: (value: number) => number = Math.ceil): number {
  return typeof portion === "number" ? portion : round((Number.parseInt(portion, 10) * total) / 100) || 0;
}

/** How many are done once this batch is complete. It is a running total, not an increment. */
export function batchSize(portion: Portion, total: number): number {
  return Math.max(0, Math.min(scale(portion, total), total));
}

export type Split = {
  /** The batch's size, had every pod needed an update. */
  planned: number;
  /** Pods that stay on the old revision. */
  stable: number;
  /** Pods that are on the new revision once the batch is done. */
  desired: number;
};

/** `noNeedUpdate` pods were on the new revision before the release began; the batch applies to the others. */
export function splitPods(portion: Portion, replicas: number, noNeedUpdate = 0): Split {
  const rest = Math.max(replicas - noNeedUpdate, 0);
  const stable = rest - batchSize(portion, rest);
  return { planned: batchSize(portion, replicas), stable, desired: replicas - stable };
}

/** How many old pods a CloneSet's partition keeps. With several replicas, a percentage below 100 never keeps all. */
export function keptByPartition(partition: Portion, replicas: number): number {
  const kept = batchSize(partition, replicas);
  const isPart = typeof partition === "string" && Number.parseInt(partition, 10) < 100;
  return isPart && replicas > 1 && kept === replicas ? replicas - 1 : kept;
}

/**
 * A percent batch gives a percent partition, which follows the CloneSet when it is scaled. It is exact up to 100
 * replicas; above that it may release up to a hundredth of the pods early.
 */
export function cloneSetPartition(portion: Portion, replicas: number, stable: number): Portion {
  if (typeof portion === "number") return stable;
  if (stable >= replicas) return "100%";
  const percent = Math.floor((stable * 100) / replicas);
  // Use a count here. "0%" would keep no pods, and "1%" would keep so many that the batch never becomes ready.
  return percent === 0 && stable > 0 ? stable : `${percent}%`;
}

/** How many of a Deployment's pods a batch updates. With several replicas, any percentage but 100% leaves one old. */
export function deploymentLimit(portion: Portion, replicas: number): number {
  const keepsOne = replicas > 1 && typeof portion === "string" && portion !== "100%";
  return Math.min(batchSize(portion, replicas), keepsOne ? replicas - 1 : replicas);
}
