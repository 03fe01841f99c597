import { routeReadiness } from "../../../core/objects/gateway-readiness.ts";
import { describe, isControlledBy, type Labels, type Live, patched } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPaused, PAUSED } from "../../../core/objects/well-known.ts";
import { isPodReady } from "../../../core/objects/workload.ts";
import { at, listAt } from "../../../core/values/json.ts";
import type { Cluster, Failure } from "../../../sdk/contract.ts";
import { BACKEND_TLS_POLICY } from "../names.ts";
import { type Entry, rulesOf, splitPatch } from "./loans.ts";
import { canaryName, excessOf } from "./rules.ts";
import { canaryHolder, ownersSelector, selectsPods } from "./services.ts";

// A failure for a route or Service that cannot be used for a release.

export const faultOf = (reason: string, message: string): Failure => ({
  reason,
  message,
  terminal: true,
  isResult: true,
});

export const unusable = (object: Live, why: string): Failure => faultOf("RouteUnusable", `${describe(object)} ${why}`);

/** Makes the failure one that is retried, because policies and other workloads' pods are not watched. */
const retried = (fault: Failure): Failure => ({ ...fault, terminal: false, stalled: true });

export const pausedFault = (object: Live): Failure => unusable(object, `is annotated ${PAUSED}`);

/** Why the route cannot be used, if it cannot. `entries` are the splits that it would have during the release. */
export function routeFault(route: Live, entries: Entry[]): Failure | undefined {
  const { state, message } = routeReadiness(route);
  if (state === "failed") return faultOf("RouteRefused", `${describe(route)} is refused: ${message}`);
  if (listAt(route, "spec", "parentRefs").length === 0) return unusable(route, "names no gateway");
  if (isPaused(route)) return pausedFault(route);
  const excess = excessOf(rulesOf(patched(route, splitPatch(route, entries))));
  return excess ? unusable(route, `has no room for the canary: a route may have ${excess}`) : undefined;
}

export type Workings = {
  /** The labels of the stable pods and of the new ones. */
  templates: Labels[];
  /** The workload's ReplicaSets. */
  sets: Live[];
};

/**
 * Why a Service that the release has not changed yet cannot be used. `namesake` is any Service with its canary's name.
 */
export async function serviceFault(
  service: Live,
  namesake: Live | undefined,
  { templates, sets }: Workings,
  cluster: Cluster,
): Promise<Failure | undefined> {
  const { name, namespace } = service.metadata;
  if (isPaused(service)) return pausedFault(service);
  if (namesake && !canaryHolder(namesake)) return unusable(namesake, "is not wakeline's, and has the canary's name");
  if (!templates.every((labels) => selectsPods(service, labels)))
    return unusable(service, "must select both the stable pods and the new ones");
  const [pods, policies] = await Promise.all([
    cluster.list({ ...kinds.Pod, namespace, selector: { matchLabels: ownersSelector(service) } }),
    cluster.list({ ...BACKEND_TLS_POLICY, version: undefined, namespace }),
  ]);
  const stranger = pods.find((pod) => isPodReady(pod) && !sets.some((set) => isControlledBy(pod, set)));
  if (stranger)
    return retried(
      unusable(service, `also leads to ${describe(stranger)} of another workload, which would lose its traffic`),
    );
  const covering = (target: string): Live | undefined =>
    policies.find((policy) => listAt(policy, "spec", "targetRefs").some((ref) => at(ref, "name") === target));
  const policy = covering(name);
  return policy && !covering(canaryName(name))
    ? retried(unusable(policy, `must also name the Service ${canaryName(name)}, or the new pods would get no TLS`))
    : undefined;
}
