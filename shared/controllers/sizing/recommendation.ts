import { mergePatch } from "../../core/merge/merge-patch.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { at, type Json, type JsonObject, objectAt, textAt } from "../../core/values/json.ts";
import { formatQuantity } from "../../core/values/quantity.ts";
import { type Checked, check } from "../../core/values/validation.ts";
import { type Amounts, readAmounts } from "./rules/amounts.ts";
import { type Bounds, type Policy, type Sized, sizeContainers } from "./rules/size.ts";
import { type ContainerPolicy, specSchema, statusSchema, type VpaSpec, type VpaStatus } from "./schema.ts";

/** On a pod that an autoscaler matched: the containers that it had at admission. */
export const OBSERVED_CONTAINERS = "vpaObservedContainers";

/** On a pod that was sized at admission: what was set, and why. */
export const UPDATES = "vpaUpdates";

export type Autoscaler = { spec: VpaSpec; status: VpaStatus | undefined };

export function readAutoscaler(vpa: Manifest): Checked<Autoscaler> {
  const spec = check(specSchema, vpa.spec, ["spec"]);
  const status = check(statusSchema, vpa.status ?? {}, ["status"]);
  if (spec.errors || status.errors) return { errors: [...(spec.errors ?? []), ...(status.errors ?? [])] };
  return { value: { spec: spec.value, status: status.value } };
}

type Policies = Pick<VpaSpec, "resourcePolicy">;

/** The policy for a container. Entries are not merged: a named one inherits nothing from `*`. */
export function policyEntry({ resourcePolicy }: Policies, name: string | undefined): ContainerPolicy | undefined {
  const policies = resourcePolicy?.containerPolicies ?? [];
  return (
    policies.find(({ containerName }) => containerName === name) ??
    policies.findLast(({ containerName }) => containerName === "*")
  );
}

export function policyFor(policies: Policies, name: string | undefined): Policy {
  const entry = policyEntry(policies, name);
  return {
    off: entry?.mode === "Off",
    requestsOnly: entry?.controlledValues === "RequestsOnly",
    controlled: entry?.controlledResources,
    minAllowed: readAmounts(entry?.minAllowed),
    maxAllowed: readAmounts(entry?.maxAllowed),
  };
}

/** One of the recommendation's levels, fitted to a pod's containers. Empty if there is no recommendation. */
export function recommend(
  containers: readonly Json[],
  { spec, status }: Autoscaler,
  bounds: Bounds,
  level: "target" | "lowerBound" | "upperBound" = "target",
): Sized[] {
  if (!status?.recommendation) return [];
  const { containerRecommendations = [] } = status.recommendation;
  const inputs = containers.map((container) => {
    const name = textAt(container, "name");
    return {
      requests: readAmounts(at(container, "resources", "requests")),
      limits: readAmounts(at(container, "resources", "limits")),
      policy: policyFor(spec, name),
      recommended: readAmounts(containerRecommendations.find(({ containerName }) => containerName === name)?.[level]),
    };
  });
  return sizeContainers(inputs, bounds);
}

function printed(amounts: Amounts): JsonObject | undefined {
  if (amounts.size === 0) return undefined;
  return Object.fromEntries([...amounts].map(([resource, quantity]) => [resource, formatQuantity(quantity)]));
}

export function withResources(container: Json, sized: Sized | undefined): Json {
  if (!sized?.requests.size) return container;
  return mergePatch(objectAt(container), {
    resources: { requests: printed(sized.requests), limits: printed(sized.limits) },
  });
}
