import * as z from "zod";
import { withoutStatus } from "../../../core/objects/bookkeeping.ts";
import { annotationOf, type Live } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { kinds } from "../../../core/objects/resources.ts";
import type { Selector } from "../../../core/objects/selector.ts";
import { at, type Json } from "../../../core/values/json.ts";
import type { Interest, Permission, Watch } from "../../../sdk/module.ts";
import { BACKEND_TLS_POLICY, ENDPOINT_SLICE, LOAN, ROUTE_KINDS, SERVICE_NAME, STATUS_COPY } from "../names.ts";
import { canaryName } from "./rules.ts";

/** Selects the EndpointSlices of these Services and of their canaries. */
export const slicesOf = (services: string[]): Selector => ({
  matchExpressions: [{ key: SERVICE_NAME, operator: "In", values: [...services, ...services.map(canaryName)] }],
});

const followedSchema = z.object({ traffic: z.object({ services: z.array(z.string()).default([]) }) });

const withLoan = (object: Live): Json => [withoutStatus(object), annotationOf(object, LOAN) ?? null];
const routeReads = (route: Live): Json => [withLoan(route), at(route, "status") ?? null];

/** What a running release watches for its traffic. Empty if it moves no traffic. */
export function trafficInterests(release: Live): Interest[] {
  const { services } = jsonAnnotation(followedSchema, release, STATUS_COPY)?.traffic ?? {};
  if (!services) return [];
  const { namespace } = release.metadata;
  const all = (watch: Watch): Interest => ({ ...watch.resource, namespace, watch: { ...watch, namespace } });
  return [
    ...ROUTE_KINDS.map((resource) => all({ resource, reads: routeReads })),
    all({ resource: kinds.Service, reads: withLoan }),
    services.length > 0 ? { ...all({ resource: ENDPOINT_SLICE }), selector: slicesOf(services) } : [],
  ].flat();
}

export const TRAFFIC_PERMISSIONS: Permission[] = [
  { resources: [...ROUTE_KINDS, kinds.Service, ENDPOINT_SLICE], verbs: ["list", "watch"], holder: "forwarder" },
  { resources: ROUTE_KINDS, verbs: ["list", "patch"] },
  { resources: [kinds.Service], verbs: ["list", "create", "patch", "delete"] },
  { resources: [ENDPOINT_SLICE, BACKEND_TLS_POLICY], verbs: ["list"] },
];
