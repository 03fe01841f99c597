import * as z from "zod";
import { findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Manifest } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { at, equal, type Json, type JsonObject, listAt, objectAt, textAt } from "../../core/values/json.ts";
import { type Quantity, toMillis } from "../../core/values/quantity.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { type Autoscaler, OBSERVED_CONTAINERS, policyFor, recommend } from "./recommendation.ts";
import { type Amounts, readAmounts, SCALED_RESOURCES, sum } from "./rules/amounts.ts";
import type { Ranges } from "./rules/limit-ranges.ts";
import { roomOf } from "./rules/pod-room.ts";
import type { Sized } from "./rules/size.ts";
import type { VpaSpec } from "./schema.ts";

// Decides whether a running pod should be updated. The controller and the forwarder share this code, so they agree.

/** On a pod: when it was last resized in place. */
export const RESIZED_AT = "wakeline.dev/resized-at";

const SETTLED_AFTER_MS = 12 * 3_600_000;
const LEAST_SETTLED_CHANGE = 0.1;
const DEFAULT_OOM_SECONDS = 600;

const amounts = z.record(z.string(), z.union([z.string(), z.number()]));
type RawAmounts = z.infer<typeof amounts>;

/** A profile is everything about a pod that this decision needs. Most of a workload's pods have the same profile. */
export const profileSchema = z.object({
  containers: z.array(
    z.object({
      name: z.string(),
      resources: z.object({ requests: amounts, limits: amounts }),
      /** The requests that the node reports, where they differ from the spec's. */
      inForce: amounts.optional(),
      /** The requests that the API server refused as too large for the node. */
      refused: amounts.optional(),
    }),
  ),
  room: z.object({ requests: z.record(z.string(), z.string()), limits: z.record(z.string(), z.string()) }).optional(),
  /** The pod has run so long that a small change is worth the disruption. */
  settled: z.literal(true).optional(),
  quickOom: z.literal(true).optional(),
  /** The node refused the spec's requests, and the mode allows no eviction. */
  infeasible: z.literal(true).optional(),
});
export type Profile = z.infer<typeof profileSchema>;

/** An annotation on a pod: for each container, the requests of a resize that its node could never hold. */
export const REFUSED_SIZE = "wakeline.dev/refused-size";

export type Need = { scalesUp: boolean; change: number };

/**
 * The containers that the pod had at admission. One that was injected later would be unsized in every replacement too.
 */
export function observedContainers(pod: Manifest): Json[] {
  const names = annotationOf(pod, OBSERVED_CONTAINERS)?.split(/,\s*/);
  return listAt(pod, "spec", "containers").filter(
    (container) => names?.includes(textAt(container, "name") ?? "") ?? true,
  );
}

export function settlesAt(pod: Manifest): Date | undefined {
  const started = parseTime(textAt(pod, "status", "startTime"));
  return started && after(started, SETTLED_AFTER_MS);
}

function diedEarlyOfOom(pod: Manifest, status: Json | undefined, spec: VpaSpec): boolean {
  const ended = objectAt(status, "lastState", "terminated");
  const [started, finished] = [parseTime(textAt(ended, "startedAt")), parseTime(textAt(ended, "finishedAt"))];
  if (ended.reason !== "OOMKilled" || !started || !finished) return false;
  // Ignore an OOM kill from before the last resize. The resize dealt with it, but leaves `lastState` in place.
  const answered = finished <= (parseTime(annotationOf(pod, RESIZED_AT)) ?? 0);
  return (
    !answered && finished < after(started, 1000 * (spec.updatePolicy?.evictAfterOOMSeconds ?? DEFAULT_OOM_SECONDS))
  );
}

export function profileOf(pod: Manifest, spec: VpaSpec, now: Date): Profile {
  const statusOf = (name: string): Json | undefined =>
    listAt(pod, "status", "containerStatuses").find((status) => at(status, "name") === name);
  const amountsOf = (holder: Json | undefined, field: string): RawAmounts =>
    objectAt(holder, "resources", field) as RawAmounts;
  const refused = jsonAnnotation(z.record(z.string(), amounts), pod, REFUSED_SIZE);
  const containers = observedContainers(pod).map((container) => {
    const name = textAt(container, "name") ?? "";
    const resources = { requests: amountsOf(container, "requests"), limits: amountsOf(container, "limits") };
    const reported = at(statusOf(name), "resources") ? amountsOf(statusOf(name), "requests") : resources.requests;
    const inForce = equal(reported as JsonObject, resources.requests) ? undefined : reported;
    return { name, resources, inForce, refused: refused?.[name] };
  });
  const isInfeasible = refused !== undefined || findCondition(pod.status, "PodResizePending")?.reason === "Infeasible";
  const settles = settlesAt(pod);
  return {
    containers,
    room: roomOf(pod, observedContainers(pod)),
    settled: (settles && settles <= now) || undefined,
    quickOom:
      containers.some(({ name }) => !policyFor(spec, name).off && diedEarlyOfOom(pod, statusOf(name), spec)) ||
      undefined,
    infeasible: (isInfeasible && spec.updatePolicy?.updateMode === "InPlace") || undefined,
  };
}

/** One targeted resource of one container. */
type Line = {
  resource: string;
  target: Quantity;
  request?: Quantity;
  asked?: Quantity;
  lower?: Quantity;
  upper?: Quantity;
};

function isOutOfBounds({ request, target, lower, upper }: Line): boolean {
  if (!request) return true;
  // The request is at its target, so an update would change nothing, even if the target lies outside its own bounds.
  if (request.nanos === target.nanos) return false;
  return request.nanos < (lower ?? request).nanos || request.nanos > (upper ?? request).nanos;
}

function relativeChange(lines: Line[]): number {
  const changes = [...new Set(lines.map(({ resource }) => resource))].map((name) => {
    const own = lines.filter(({ resource }) => resource === name);
    const requested = sum(own.map(({ request }) => (request ? toMillis(request) : 0n)));
    return (
      Math.abs(Number(requested - sum(own.map(({ target }) => toMillis(target))))) / Math.max(Number(requested), 1)
    );
  });
  return changes.reduce((total, change) => total + change, 0);
}

function meetsRequirements({ requests, lines }: { requests: Amounts; lines: Line[] }, spec: VpaSpec): boolean {
  if (lines.length === 0) return false;
  if (SCALED_RESOURCES.some((resource) => !requests.has(resource))) return true;
  return (spec.updatePolicy?.evictionRequirements ?? []).every(({ resources, changeRequirement }) =>
    lines.some(({ resource, target, request = target }) => {
      const [higher, lower] = changeRequirement === "TargetHigherThanRequests" ? [target, request] : [request, target];
      return resources.includes(resource) && higher.nanos > lower.nanos;
    }),
  );
}

/** `undefined` if the pod is to be left as it is. */
export function needOf(profile: Profile, autoscaler: Autoscaler, ranges: Ranges): Need | undefined {
  const [targets, lowers, uppers] = (["target", "lowerBound", "upperBound"] as const).map((level) =>
    recommend(profile.containers, autoscaler, { ...ranges, room: profile.room }, level),
  );
  const bound = (sized: Sized | undefined, resource: string): Quantity | undefined =>
    sized?.standIns.has(resource) ? undefined : sized?.requests.get(resource);
  const containers = profile.containers.map(({ resources, inForce, refused }, index) => {
    const [requests, asked] = [readAmounts(inForce ?? resources.requests), readAmounts(refused ?? resources.requests)];
    const lines = [...(targets?.[index]?.requests ?? [])].map(
      ([resource, target]): Line => ({
        resource,
        target,
        request: requests.get(resource),
        asked: asked.get(resource),
        lower: bound(lowers?.[index], resource),
        upper: bound(uppers?.[index], resource),
      }),
    );
    return { requests, lines };
  });
  const lines = containers.flatMap((container) => container.lines);
  const change = relativeChange(lines);
  const isDue = profile.quickOom
    ? change > 0
    : lines.some(isOutOfBounds) || (profile.settled && change >= LEAST_SETTLED_CHANGE);
  const mayFit = !profile.infeasible || lines.some(({ target, asked }) => asked && target.nanos < asked.nanos);
  if (!isDue || !mayFit || !containers.some((container) => meetsRequirements(container, autoscaler.spec)))
    return undefined;
  return { change, scalesUp: lines.some(({ target, request }) => (request?.nanos ?? 0n) < target.nanos) };
}
