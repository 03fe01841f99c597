import { tryQuantity } from "../../../core/values/quantity.ts";
import { policyEntry, policyFor } from "../recommendation.ts";
import { nonZero, SCALED_RESOURCES, unitsOf } from "../rules/amounts.ts";
import type { Policy } from "../rules/size.ts";
import type { VpaSpec } from "../schema.ts";
import { afterOom, amountAt, confidenceOf, estimate, type Levels, type SizedResource } from "./estimate.ts";
import { BUCKETS, DAY_MS, Histogram } from "./histogram.ts";
import type { Usage } from "./history.ts";
import type { Kill } from "./kills.ts";
import { scalerOf, type Target } from "./target.ts";

// Pure functions that turn a workload's usage history into a recommendation.

/** For one resource of one container: amounts in millicores or bytes, or why there are none. */
export type Advice = { container: string; resource: SizedResource } & (
  | { levels: Levels & { uncappedTarget: number }; reason?: undefined; message?: undefined }
  | { levels?: undefined; reason: "TooLittleData" | "Autoscaled"; message: string }
);

export type Evidence = {
  target: Pick<Target, "containers" | "scaled">;
  usages: ReadonlyMap<string, Usage>;
  kills: readonly Kill[];
  policies: Pick<VpaSpec, "resourcePolicy">;
  now: Date;
};

const HOUR_MS = 3_600_000;
const LEAST_HISTORY_HOURS = 8;

function bumpOf({ policies }: Evidence, container: string): Parameters<typeof afterOom>[1] {
  const { oomBumpUpRatio, oomMinBumpUp } = policyEntry(policies, container) ?? {};
  const [ratio, leastBytes] = [oomBumpUpRatio, oomMinBumpUp].map((given) => {
    const quantity = tryQuantity(given);
    return quantity && Number(quantity.nanos) / 1e9;
  });
  return { ratio, leastBytes };
}

/**
 * The memory histogram. An OOM kill replaces its pod's peak for that day with a higher amount. Among many pods that
 * would move no percentile, so for one day the amount is also a minimum, `least`.
 */
function memoryOf(container: string, usage: Usage, evidence: Evidence): { histogram: Histogram; least: number } {
  const nowMs = evidence.now.getTime();
  const [histogram, recent] = [new Histogram(BUCKETS.memory, nowMs), new Histogram(BUCKETS.memory, nowMs)];
  const peaks = new Set(usage.peaks);
  for (const kill of evidence.kills.filter((one) => one.container === container)) {
    const atMs = Math.min(Date.parse(kill.at), nowMs);
    const peak = usage.peaks.find(({ pod, timeMs }) => pod === kill.pod && atMs <= timeMs && atMs > timeMs - DAY_MS);
    const needed = afterOom(Math.max(kill.requestBytes, peak?.bytes ?? 0), bumpOf(evidence, container));
    if (peak) peaks.delete(peak);
    histogram.add(needed, 1, peak?.timeMs ?? atMs);
    if (nowMs - atMs < DAY_MS) recent.add(needed, 1, atMs);
  }
  for (const { bytes, timeMs } of peaks) histogram.add(bytes, 1, timeMs);
  return { histogram, least: amountAt("memory", recent, 1) };
}

export function capped(resource: SizedResource, amount: number, { minAllowed, maxAllowed }: Policy): number {
  const most = nonZero(maxAllowed.get(resource));
  const raised = Math.max(amount, Number(unitsOf(resource, minAllowed.get(resource))));
  return most ? Math.min(raised, Number(unitsOf(resource, most))) : raised;
}

function adviseOn(container: string, resource: SizedResource, policy: Policy, evidence: Evidence): Advice {
  const { target, usages } = evidence;
  const scaled = scalerOf(target.scaled, { container, resource });
  if (scaled) {
    const message = `HorizontalPodAutoscaler ${scaled.autoscaler} scales on ${resource}`;
    return { container, resource, reason: "Autoscaled", message };
  }
  const usage = usages.get(container);
  const hours = Math.floor((usage?.knownMs ?? 0) / HOUR_MS);
  const lacking = (message: string): Advice => ({ container, resource, reason: "TooLittleData", message });
  if (!usage) return lacking("Prometheus has no usage of this container");
  if (hours < LEAST_HISTORY_HOURS)
    return lacking(`${hours} of the ${LEAST_HISTORY_HOURS} hours of history that are needed`);
  if (resource === "memory" && usage.peaks.length === 0)
    return lacking("Prometheus has no memory usage of this container");
  const { histogram, least } =
    resource === "cpu" ? { histogram: usage.cpu, least: 0 } : memoryOf(container, usage, evidence);
  const confidence = confidenceOf(usage.coverage);
  const found = estimate(resource, histogram, { confidence, containers: target.containers.length, least });
  const levels = {
    target: capped(resource, found.target, policy),
    lowerBound: capped(resource, found.lowerBound, policy),
    upperBound: capped(resource, found.upperBound, policy),
    uncappedTarget: found.target,
  };
  return { container, resource, levels };
}

/** The advice for each container and resource, except those that a policy switches off. */
export function advise(evidence: Evidence): Advice[] {
  return evidence.target.containers.flatMap((container) => {
    const policy = policyFor(evidence.policies, container);
    const resources = SCALED_RESOURCES.filter(
      (resource) => !policy.off && (policy.controlled?.includes(resource) ?? true),
    );
    return resources.map((resource) => adviseOn(container, resource, policy, evidence));
  });
}
