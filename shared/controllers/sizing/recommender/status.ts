import { type Condition, conditionsOf, withCondition } from "../../../core/objects/conditions.ts";
import { formatQuantity } from "../../../core/values/quantity.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Failure } from "../../../sdk/contract.ts";
import { amountOf, readAmounts, unitsOf } from "../rules/amounts.ts";
import type { VpaStatus } from "../schema.ts";
import type { Advice } from "./advice.ts";
import { type Remainder, unevenness, withRemainders } from "./handover.ts";

type Recommendation = VpaStatus["recommendation"];

const LEVELS = ["target", "lowerBound", "upperBound", "uncappedTarget"] as const;

const PROVIDED = "RecommendationProvided";
const OUTDATED = "RecommendationOutdated";

/** Smaller changes are not written. Buckets are 5% apart, so usage at the edge of one would make the status flap. */
const LEAST_CHANGE = 0.1;

function recommendationOf(advice: readonly Advice[]): Recommendation {
  const given = advice.flatMap((one) => (one.levels ? [one] : []));
  const containerRecommendations = [...new Set(given.map(({ container }) => container))].map((containerName) => {
    const own = given.filter(({ container }) => container === containerName);
    const [target = {}, lowerBound, upperBound, uncappedTarget] = LEVELS.map((level) =>
      Object.fromEntries(
        own.map(({ resource, levels }) => {
          const amount = amountOf(resource, BigInt(levels[level]), resource === "cpu" ? "decimal" : "binary");
          return [resource, formatQuantity(amount)];
        }),
      ),
    );
    return { containerName, target, lowerBound, upperBound, uncappedTarget };
  });
  return containerRecommendations.length > 0 ? { containerRecommendations } : undefined;
}

function amountsIn(recommendation: Recommendation): Map<string, number> {
  const lines = (recommendation?.containerRecommendations ?? []).flatMap((container) =>
    LEVELS.flatMap((level) =>
      [...readAmounts(container[level])].map(
        ([resource, amount]) =>
          [`${container.containerName} ${level} ${resource}`, Number(unitsOf(resource, amount))] as const,
      ),
    ),
  );
  return new Map(lines);
}

function isNear(stored: Recommendation, next: Recommendation): boolean {
  const [before, after] = [amountsIn(stored), amountsIn(next)];
  const isSmall = ([line, amount]: [string, number]): boolean =>
    Math.abs((after.get(line) ?? Number.NaN) - amount) < LEAST_CHANGE * amount;
  return before.size === after.size && [...before].every(isSmall);
}

function provided(advice: readonly Advice[]): Condition {
  const withheld = advice.filter(({ levels }) => !levels);
  const message = summarize(withheld.map((one) => `no ${one.resource} for ${one.container}: ${one.message}`));
  if (withheld.length < advice.length)
    return { type: PROVIDED, status: "True", reason: withheld[0]?.reason, message: message || undefined };
  const reason = withheld[0]?.reason ?? "NothingControlled";
  return { type: PROVIDED, status: "False", reason, message: message || "the policies leave nothing to recommend" };
}

/**
 * The status for new advice. A small change is ignored, unless the spec is new or a template's request is being
 * restored.
 */
export function advisedStatus(
  stored: VpaStatus,
  advice: readonly Advice[],
  generation: number | undefined,
  now: Date,
  left: readonly Remainder[] = [],
): VpaStatus {
  const next = recommendationOf(withRemainders(advice, left));
  const isExact = stored.observedGeneration !== generation || left.some(({ amount }) => amount);
  const keeps = !isExact && isNear(stored.recommendation, next);
  const uneven = unevenness(left);
  // Drop all other conditions, which another recommender left behind.
  const earlier = conditionsOf(stored).filter(({ type }) => type === PROVIDED || type === uneven?.type);
  const conditions = withCondition(earlier, provided(advice), now);
  return {
    observedGeneration: generation,
    recommendation: keeps ? stored.recommendation : next,
    conditions: uneven ? withCondition(conditions, uneven, now) : conditions,
  };
}

/** The status after a failure. The last recommendation stays in force. */
export function failedStatus(stored: VpaStatus, { reason, message }: Failure, now: Date): VpaStatus {
  const condition: Condition = stored.recommendation
    ? { type: OUTDATED, status: "True", reason, message }
    : { type: PROVIDED, status: "False", reason, message };
  return { ...stored, conditions: withCondition(conditionsOf(stored), condition, now) };
}
