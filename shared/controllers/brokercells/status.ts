import { type Condition, compareText, findCondition, type Live, withCondition } from "../../sdk/public.ts";
import { hasAddress } from "./names.ts";

/** In the order in which a pass decides them. */
export const PARTS = ["TargetsConfigReady", "IngressReady", "FanoutReady", "RetryReady"] as const;
export type Part = (typeof PARTS)[number];

export type Finding = Pick<Condition, "status" | "reason" | "message">;

export function ingressFinding(name: string, endpoints: Live | undefined): Finding {
  if (hasAddress(endpoints)) return { status: "True" };
  return { status: "False", reason: "EndpointsUnavailable", message: `Endpoints "${name}" is unavailable.` };
}

export function deploymentFinding(name: string, deployment: Live | undefined): Finding {
  const available = findCondition(deployment?.status, "Available");
  if (!available)
    return { status: "Unknown", reason: "DeploymentUnavailable", message: `Deployment "${name}" is unavailable.` };
  const { status, reason, message } = available;
  return status === "True" ? { status } : { status, reason, message };
}

/** Upstream counts a new reason or message as a change, too. */
function withFinding(
  conditions: Condition[],
  type: string,
  { status, reason, message }: Finding,
  now: Date,
): Condition[] {
  const kept = conditions.filter(
    (other) => other.type !== type || (other.reason === reason && other.message === message),
  );
  return withCondition(kept, { type, status, reason, message }, now);
}

/** Parts that the pass did not reach keep their condition. `Ready` copies the worst, and of those the latest. */
export function cellConditions(
  previous: Condition[],
  findings: Partial<Record<Part, Finding>>,
  now: Date,
): Condition[] {
  let conditions = previous;
  for (const type of PARTS) {
    const finding = findings[type] ?? conditions.find((condition) => condition.type === type) ?? { status: "Unknown" };
    conditions = withFinding(conditions, type, finding, now);
  }
  const byTransition = PARTS.flatMap((type) => conditions.filter((condition) => condition.type === type)).sort(
    (left, right) => compareText(left.lastTransitionTime ?? "", right.lastTransitionTime ?? ""),
  );
  const latest = (status: Condition["status"]): Condition | undefined =>
    byTransition.findLast((condition) => condition.status === status);
  return withFinding(conditions, "Ready", latest("False") ?? latest("Unknown") ?? { status: "True" }, now);
}
