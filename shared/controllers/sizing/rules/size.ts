import { divideUp, MAX_INT64, type Quantity, tryQuantity } from "../../../core/values/quantity.ts";
import { type Amounts, amountOf, inResourceOrder, nonZero, SCALED_RESOURCES, sum, unitsOf } from "./amounts.ts";
import type { LimitItem, Ranges } from "./limit-ranges.ts";
import { type Room, shareRoom } from "./pod-room.ts";

// From a recommendation to requests and limits. The order of the steps decides which bound wins.

export type Policy = {
  off: boolean;
  requestsOnly: boolean;
  /** The resources to size. If absent, all of them. */
  controlled?: readonly string[];
  minAllowed: Amounts;
  maxAllowed: Amounts;
};

export type Container = { requests: Amounts; limits: Amounts; policy: Policy; recommended: Amounts };

/** What to write. Resources that are not named stay as they are. */
export type Sized = {
  requests: Amounts;
  limits: Amounts;
  notes: string[];
  /** The resources whose request was derived from the container's own, because there is no recommendation for them. */
  standIns: ReadonlySet<string>;
};

/** The bounds on a pod's containers: the namespace's LimitRanges, and the pod's own `spec.resources`. */
export type Bounds = Ranges & { room?: Room };

type Draft = { container: Container; targets: Map<string, Quantity>; standIns: Set<string>; notes: string[] };

/** One resource's request and limit, whose proportion is to be kept. */
type Ratio = { resource: string; request?: Quantity; limit?: Quantity };

const boundOf = (item: LimitItem | undefined, field: keyof LimitItem, resource: string): Quantity | undefined =>
  nonZero(tryQuantity(item?.[field][resource]));

function ratioOf({ requests, limits }: Container, resource: string, defaults?: LimitItem): Ratio {
  const limit = nonZero(limits.get(resource)) ?? boundOf(defaults, "default", resource);
  return { resource, request: nonZero(requests.get(resource)), limit };
}

function limitFor(
  { resource, request, limit }: Ratio,
  target?: Quantity,
): { value: Quantity; saturated?: boolean } | undefined {
  if (!limit || !target || target.nanos === 0n) return undefined;
  if (!request || request.nanos === limit.nanos) return { value: target };
  const units = (unitsOf(resource, limit) * unitsOf(resource, target)) / unitsOf(resource, request);
  return { value: amountOf(resource, units, limit.family), saturated: units > MAX_INT64 };
}

/** The request whose proportional limit is `bound`. */
function requestFor({ resource, request, limit }: Ratio, bound: Quantity | undefined): Quantity | undefined {
  if (!limit || !bound) return undefined;
  if (!request) return bound;
  const units = (unitsOf(resource, request) * unitsOf(resource, bound)) / unitsOf(resource, limit);
  return nonZero(amountOf(resource, units, request.family));
}

function isExcluded(container: Container, resource: string, ranges: Ranges): boolean {
  const { off, controlled } = container.policy;
  // Leave the resource alone if its limit is 0 and no default replaces that, since no request fits under it.
  const zeroLimit = container.limits.has(resource) && !ratioOf(container, resource, ranges.container).limit;
  return off || zeroLimit || (controlled !== undefined && !controlled.includes(resource));
}

/** How to scale every target so that the pod as a whole fits its LimitRange. */
function podScale(requests: bigint, limits: bigint, min: bigint, max: bigint): ((units: bigint) => bigint) | undefined {
  if (requests > 0n && requests < min) return (units) => divideUp(units * min, requests);
  if (max > 0n && limits > max) return (units) => (units * max) / limits;
  if (limits > 0n && limits < min) return (units) => (units * min) / limits;
  return undefined;
}

function fitPod(drafts: Draft[], resource: string, ranges: Ranges): void {
  const parts = drafts.flatMap((draft) => {
    const target = draft.targets.get(resource) ?? draft.container.requests.get(resource);
    return target ? [{ draft, target, limit: limitFor(ratioOf(draft.container, resource), target)?.value }] : [];
  });
  const scale = podScale(
    sum(parts.map(({ target }) => unitsOf(resource, target))),
    sum(parts.map(({ limit }) => unitsOf(resource, limit))),
    unitsOf(resource, boundOf(ranges.pod, "min", resource)),
    unitsOf(resource, boundOf(ranges.pod, "max", resource)),
  );
  for (const { draft, target } of parts) {
    const scaled = scale ? amountOf(resource, scale(unitsOf(resource, target)), target.family) : target;
    if (scaled.nanos === target.nanos && isExcluded(draft.container, resource, ranges)) continue;
    if (!draft.targets.has(resource)) draft.standIns.add(resource);
    draft.targets.set(resource, scaled);
  }
}

/** Moves an existing target to within the bound. A resource with no target gets none. */
function cap(draft: Draft, resource: string, side: "min" | "max", bound: Quantity | undefined, cause: string): void {
  const target = draft.targets.get(resource);
  if (!target || !bound || (side === "min" ? target.nanos >= bound.nanos : target.nanos <= bound.nanos)) return;
  draft.targets.set(resource, bound);
  draft.notes.push(`${resource} capped to ${cause}`);
}

function fitContainer(draft: Draft, resource: string, item: LimitItem | undefined): void {
  const ratio = ratioOf(draft.container, resource, item);
  const min = boundOf(item, "min", resource);
  const forLimit = requestFor(ratio, min);
  const floor = min && forLimit && forLimit.nanos > min.nanos ? forLimit : min;
  cap(draft, resource, "min", floor, "fit Min in container LimitRange");
  cap(draft, resource, "max", requestFor(ratio, boundOf(item, "max", resource)), "fit Max in container LimitRange");
}

function proportionalLimits({ container, targets, notes }: Draft, item: LimitItem | undefined): Amounts {
  const limits = new Map<string, Quantity>();
  const remarks: string[] = [];
  for (const resource of SCALED_RESOURCES) {
    const ratio = ratioOf(container, resource, item);
    const limit = limitFor(ratio, targets.get(resource));
    if (limit) limits.set(resource, limit.value);
    else
      remarks.push(
        `${resource}: limit NOT set since ${ratio.limit ? "recommendedRequest" : "originalLimit"} is nil or 0`,
      );
    if (limit?.saturated) remarks.push(`${resource}: failed to keep limit to request ratio; capping limit to int64`);
  }
  if (limits.size > 0) notes.push(...remarks);
  return limits;
}

function fitPolicy(draft: Draft, item: LimitItem | undefined): void {
  const { policy, limits } = draft.container;
  const resources = [...inResourceOrder(draft.targets).keys()];
  for (const resource of SCALED_RESOURCES) fitContainer(draft, resource, item);
  for (const resource of resources) {
    cap(draft, resource, "min", nonZero(policy.minAllowed.get(resource)), "minAllowed");
    cap(draft, resource, "max", nonZero(policy.maxAllowed.get(resource)), "maxAllowed");
  }
  for (const resource of resources) {
    const keepsLimit = policy.requestsOnly || !SCALED_RESOURCES.some((scaled) => scaled === resource);
    if (keepsLimit) cap(draft, resource, "max", limits.get(resource), "container limit");
  }
}

function fitRoom(drafts: Draft[], resource: string, room: Quantity | undefined): void {
  if (!room) return;
  const claims = drafts.map(({ container, targets }) => ({
    request: container.requests.get(resource),
    target: targets.get(resource),
  }));
  const shares = shareRoom(resource, claims, room);
  for (const [index, draft] of drafts.entries()) {
    const share = amountOf(resource, shares[index] ?? 0n, room.family);
    if (share.nanos === 0n) draft.targets.delete(resource);
    else cap(draft, resource, "max", share, "fit the pod's own request");
  }
}

function finish(draft: Draft, { container, room }: Bounds): Sized {
  const limits = new Map(draft.container.policy.requestsOnly ? [] : proportionalLimits(draft, container));
  for (const [resource, limit] of limits) {
    const most = tryQuantity(room?.limits[resource]);
    if (most && most.nanos < limit.nanos) limits.set(resource, most);
  }
  return { requests: inResourceOrder(draft.targets), limits, notes: draft.notes, standIns: draft.standIns };
}

/** The API server accepts no negative request. For other resources than these, a request must equal its limit. */
const isRequestable = (resource: string, { nanos }: Quantity): boolean =>
  nanos >= 0n && [...SCALED_RESOURCES, "ephemeral-storage"].includes(resource);

/** One result for each of a pod's containers, in their order. */
export function sizeContainers(containers: readonly Container[], bounds: Bounds): Sized[] {
  const drafts = containers.map((container): Draft => {
    const selected = [...container.recommended].filter(
      ([resource, target]) => isRequestable(resource, target) && !isExcluded(container, resource, bounds),
    );
    return { container, targets: new Map(selected), standIns: new Set(), notes: [] };
  });
  if (bounds.pod) for (const resource of SCALED_RESOURCES) fitPod(drafts, resource, bounds);
  for (const draft of drafts) fitPolicy(draft, bounds.container);
  for (const resource of SCALED_RESOURCES) fitRoom(drafts, resource, tryQuantity(bounds.room?.requests[resource]));
  return drafts.map((draft) => finish(draft, bounds));
}
