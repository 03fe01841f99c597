import { at, type Json, listAt } from "../../../core/values/json.ts";
import { formatQuantity, type Quantity } from "../../../core/values/quantity.ts";
import { amountOf, readAmounts, SCALED_RESOURCES, sum, unitsOf } from "./amounts.ts";

/**
 * What a pod's own `spec.resources` leave for the containers that are sized. It is plain JSON, so that it can be
 * stored.
 */
export type Room = {
  /** For all of those containers together. */
  requests: Record<string, string>;
  /** For each of them. */
  limits: Record<string, string>;
};

/** `undefined` for a pod with no resources of its own. */
export function roomOf(pod: Json, sized: readonly Json[]): Room | undefined {
  const amounts = (holder: Json | undefined, field: string) => readAmounts(at(holder, "resources", field));
  const [requests, limits] = [amounts(at(pod, "spec"), "requests"), amounts(at(pod, "spec"), "limits")];
  if (requests.size + limits.size === 0) return undefined;
  const sidecars = listAt(pod, "spec", "initContainers").filter((init) => at(init, "restartPolicy") === "Always");
  const others = [...sidecars, ...listAt(pod, "spec", "containers").filter((container) => !sized.includes(container))];
  const room: Room = { requests: {}, limits: {} };
  for (const resource of SCALED_RESOURCES) {
    const limit = limits.get(resource);
    const whole = requests.get(resource) ?? limit;
    const taken = sum(others.map((container) => unitsOf(resource, amounts(container, "requests").get(resource))));
    if (whole)
      room.requests[resource] = formatQuantity(amountOf(resource, unitsOf(resource, whole) - taken, whole.family));
    if (limit) room.limits[resource] = formatQuantity(limit);
  }
  return room;
}

export type Claim = { request: Quantity | undefined; target: Quantity | undefined };

/**
 * Each container's amount, such that all fit in `room`. Only increases are cut, in proportion. So each result lies
 * between the request and the target, which both satisfy every other bound, and a pod sized this way stays stable.
 */
export function shareRoom(resource: string, claims: Claim[], room: Quantity): bigint[] {
  const parts = claims.map(({ request, target = request }) => {
    const [had, wants] = [unitsOf(resource, request), unitsOf(resource, target)];
    return wants > had ? { kept: had, growth: wants - had } : { kept: wants, growth: 0n };
  });
  let spare = unitsOf(resource, room) - sum(parts.map(({ kept }) => kept));
  let asked = sum(parts.map(({ growth }) => growth));
  return parts.map(({ kept, growth }) => {
    const granted = spare <= 0n ? 0n : spare >= asked ? growth : (growth * spare) / asked;
    spare -= granted;
    asked -= growth;
    return kept + granted;
  });
}
