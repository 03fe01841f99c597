import { DAY_MS, type Histogram } from "./histogram.ts";

// The arithmetic of upstream's recommender, with its defaults. Amounts are whole millicores and bytes, rounded down.

export type SizedResource = "cpu" | "memory";

export type Levels = { target: number; lowerBound: number; upperBound: number };

/** The CPU samples that a container's history stands for, at one a minute for each pod. */
export type Coverage = { firstMs: number; lastMs: number; samples: number };

const MOST = 1e14;
const MARGIN = 0.15;
const POD_FLOOR = { cpu: 25, memory: 250 * 2 ** 20 };

const scaled = (amount: number, factor: number): number => Math.trunc(Math.min(amount * factor, MOST));

export const amountAt = (resource: SizedResource, histogram: Histogram, fraction: number): number =>
  scaled(histogram.percentile(fraction), resource === "cpu" ? 1000 : 1);

export const withMargin = (amount: number, margin = MARGIN): number => amount + scaled(amount, margin);

/** Days of history, by the clock or by the count of samples, whichever is less. */
export function confidenceOf({ firstMs, lastMs, samples }: Coverage, unitMs = DAY_MS): number {
  return Math.min((lastMs - firstMs) / unitMs, samples / (unitMs / 60_000));
}

export const widened = (amount: number, confidence: number, multiplier: number, exponent: number): number =>
  scaled(amount, (1 + multiplier / confidence) ** exponent);

/**
 * The pod's minimum is split among its `containers`. The target and upper bound are at least `least`, plus the margin.
 */
export function estimate(
  resource: SizedResource,
  histogram: Histogram,
  { confidence, containers, least = 0 }: { confidence: number; containers: number; least?: number },
): Levels {
  const floor = scaled(POD_FLOOR[resource], 1 / containers);
  const at = (fraction: number, lowest = 0): number =>
    withMargin(Math.max(amountAt(resource, histogram, fraction), lowest));
  return {
    target: Math.max(floor, at(0.9, least)),
    lowerBound: Math.max(floor, widened(at(0.5), confidence, 0.001, -2)),
    upperBound: Math.max(floor, widened(at(0.95, least), confidence, 1, 1)),
  };
}

/** What a container is taken to have needed when it was killed for lack of memory. */
export function afterOom(usedBytes: number, { ratio = 1.2, leastBytes = 100 * 2 ** 20 } = {}): number {
  return Math.max(usedBytes + leastBytes, scaled(usedBytes, ratio));
}
