import type { Condition } from "../../../core/objects/conditions.ts";
import { annotationOf, type Live } from "../../../core/objects/object.ts";
import { isPodFinished } from "../../../core/objects/workload.ts";
import { at, type Json, listAt } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import { RESIZED_AT } from "../need.ts";
import { policyFor, UPDATES } from "../recommendation.ts";
import { readAmounts, SCALED_RESOURCES, unitsOf } from "../rules/amounts.ts";
import type { VpaSpec, VpaStatus } from "../schema.ts";
import { type Advice, capped } from "./advice.ts";
import { scalerOf, type Target } from "./target.ts";

// Handles a HorizontalPodAutoscaler taking over a resource for which pods were already sized. If the recommendation
// simply ended, new pods would get the template's request while the others kept theirs. So the recommendation names the
// template's request until all pods have it.

export const SIZES_DIFFER = "SizesDiffer";

export type Handover = { target: Target; template: Json | undefined; spec: VpaSpec; status: VpaStatus };

type Line = Pick<Advice, "container" | "resource">;

/**
 * A resource that is still being handed over. `amount` is recommended meanwhile. `isUneven`: some pod's request
 * differs.
 */
export type Remainder = Line & { amount: number | undefined; isUneven: boolean };

const amountIn = (amounts: Json | undefined, { resource }: Line): number | undefined =>
  Number(unitsOf(resource, readAmounts(amounts).get(resource))) || undefined;

function requestIn(pod: Json | undefined, line: Line): number | undefined {
  const container = listAt(pod, "spec", "containers").find((one) => at(one, "name") === line.container);
  return amountIn(at(container, "resources", "requests"), line);
}

function wasSized(pod: Live, { resource }: Line): boolean {
  return (
    annotationOf(pod, RESIZED_AT) !== undefined || Boolean(annotationOf(pod, UPDATES)?.includes(`${resource} request`))
  );
}

function remainderOf(line: Line, { target, template, spec, status }: Handover): Remainder[] {
  const living = target.pods.filter((pod) => !isPodFinished(pod) && !pod.metadata.deletionTimestamp);
  const [sized, own] = [living.filter((pod) => wasSized(pod, line)), requestIn(template, line)];
  if (sized.every((pod) => requestIn(pod, line) === own)) return [];
  const stored = status.recommendation?.containerRecommendations?.find((one) => one.containerName === line.container);
  const last = amountIn(stored?.target, line);
  // Only continue an existing recommendation, or rolling out a new request would start one. If the template has no
  // request, keep the last target, since a resize cannot remove a request.
  const amount = last && capped(line.resource, own ?? last, policyFor(spec, line.container));
  const isUneven = (amount ? living : sized).some((pod) => requestIn(pod, line) !== (amount ?? own));
  return [{ ...line, amount, isUneven }];
}

export function remainders(handover: Handover): Remainder[] {
  const { containers, scaled } = handover.target;
  const lines = containers.flatMap((container) => SCALED_RESOURCES.map((resource) => ({ container, resource })));
  return lines.filter((line) => scalerOf(scaled, line)).flatMap((line) => remainderOf(line, handover));
}

/**
 * The advice that the status shows. During a handover all levels are equal, so any pod of another size gets updated.
 */
export function withRemainders(advice: readonly Advice[], left: readonly Remainder[]): Advice[] {
  return advice.map((one): Advice => {
    const { container, resource } = one;
    const amount = left.find((line) => line.container === container && line.resource === resource)?.amount;
    if (!amount) return one;
    const levels = { target: amount, lowerBound: amount, upperBound: amount, uncappedTarget: amount };
    return { container, resource, levels };
  });
}

export function unevenness(left: readonly Remainder[]): Condition | undefined {
  const lines = left
    .filter(({ isUneven }) => isUneven)
    .map(({ container, resource }) => `some pods still have the ${resource} that was recommended for ${container}`);
  if (lines.length === 0) return undefined;
  const message = `a HorizontalPodAutoscaler has taken over, and ${summarize(lines)}; a restart of the workload evens them out`;
  return { type: SIZES_DIFFER, status: "True", reason: "Autoscaled", message };
}
