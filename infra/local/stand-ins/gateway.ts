import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { ROUTE_KINDS } from "../../../shared/controllers/releases/names.ts";
import { servicesOf } from "../../../shared/controllers/releases/traffic/rules.ts";
import { conditionsOf, withCondition } from "../../../shared/core/objects/conditions.ts";
import { isKind, type Key, keyFor, keyOf, type Live, type Manifest } from "../../../shared/core/objects/object.ts";
import { guessPlural, kinds, namespacedResource } from "../../../shared/core/objects/resources.ts";
import { at, type Json, type JsonObject, listAt, textAt } from "../../../shared/core/values/json.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { accepted, rerunIfStale } from "../../../shared/sdk/failures.ts";
import { applyAll } from "../join.ts";
import { itself, runLoop } from "./control-loop.ts";

const GROUP = "gateway.networking.k8s.io";
const GATEWAY = namespacedResource(`${GROUP}/v1`, "Gateway");

/** Gateways of any other class are left to their own controllers. */
const CLASS = "stand-in";
const CONTROLLER = "wakeline.dev/stand-in";

const RETRY_MS = 1000;

const object = (properties: JsonObject = {}, usual?: Json): JsonObject => ({
  type: "object",
  "x-kubernetes-preserve-unknown-fields": true,
  properties,
  default: usual,
});
const list = (properties: JsonObject, usual?: Json): JsonObject => ({
  type: "array",
  items: object(properties),
  default: usual,
});
const text = (usual: string): JsonObject => ({ type: "string", default: usual });

const routeSpec = (matches: JsonObject): JsonObject => ({
  parentRefs: list({ group: text(GROUP), kind: text("Gateway") }),
  rules: list({
    matches,
    backendRefs: list({ group: text(""), kind: text("Service"), weight: { type: "integer", default: 1 } }),
  }),
});
const headers = list({ type: text("Exact") });

/** The defaults that gateways rely on. These schemas validate nothing. */
const SPECS: Record<string, JsonObject> = {
  Gateway: { listeners: list({ allowedRoutes: object({ namespaces: object({ from: text("Same") }, {}) }, {}) }) },
  HTTPRoute: routeSpec(list({ headers, path: object({ type: text("PathPrefix"), value: text("/") }, {}) }, [{}])),
  GRPCRoute: routeSpec(list({ headers })),
};

/** A minimal CRD for a kind of the Gateway API. */
export const gatewayCrd = (kind: string): Manifest => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: {
    name: `${guessPlural(kind)}.${GROUP}`,
    annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in for local work" },
  },
  spec: {
    group: GROUP,
    scope: kind === "GatewayClass" ? "Cluster" : "Namespaced",
    names: { kind, plural: guessPlural(kind) },
    versions: ["v1", "v1beta1"].map((name) => ({
      name,
      served: true,
      storage: name === "v1",
      schema: { openAPIV3Schema: object({ spec: object(SPECS[kind]) }) },
      subresources: { status: {} },
    })),
  },
});

function conditions(live: Live, before: Json | undefined, holding: Record<string, boolean>): Json[] {
  return Object.entries(holding).flatMap(([type, holds]) => {
    const condition = { type, status: holds ? "True" : "False", reason: holds ? type : "BackendNotFound" } as const;
    // The Gateway API's own CRDs refuse a condition with no message.
    return withCondition(conditionsOf(before), { ...condition, message: `judged by ${CONTROLLER}` }, new Date())
      .filter((one) => one.type === type)
      .map((one) => ({ ...one, observedGeneration: live.metadata.generation }));
  });
}

/** Plays a gateway's controller: it accepts Gateways of its class and their routes, and carries no request. */
export async function runGateway(store: ApiStore, signal: AbortSignal): Promise<void> {
  const crds = ["GatewayClass", ...Object.keys(SPECS)].map(gatewayCrd);
  await applyAll(store, crds);
  const cluster = createCluster(store, { manager: "stand-in-gateway", ignorePause: true });
  const isOurs = (gateway: Live | undefined): boolean => at(gateway, "spec", "gatewayClassName") === CLASS;
  const report = async (live: Live, status: JsonObject): Promise<void> => {
    accepted(await cluster.write({ do: "patch", live, subresource: "status", patch: { status } }));
  };

  /** Writes a route's status. Returns whether a Gateway or Service that it refers to is still missing. */
  async function answer(route: Live): Promise<boolean> {
    const { namespace } = route.metadata;
    const names = servicesOf(listAt(route, "spec", "rules"), namespace);
    const services = await Promise.all(names.map((name) => cluster.get(keyFor(kinds.Service, namespace, name))));
    const refs = listAt(route, "spec", "parentRefs");
    const gateways = await Promise.all(
      refs.map((ref) => cluster.get(keyFor(GATEWAY, textAt(ref, "namespace") ?? namespace, textAt(ref, "name") ?? ""))),
    );
    const before = listAt(route, "status", "parents");
    const isAnother = (parent: Json): boolean => at(parent, "controllerName") !== CONTROLLER;
    const holding = { Accepted: true, ResolvedRefs: services.every(Boolean) };
    const own = conditions(
      route,
      before.find((parent) => !isAnother(parent)),
      holding,
    );
    const parents = refs
      .filter((_, index) => isOurs(gateways[index]))
      .map((parentRef) => ({ parentRef, controllerName: CONTROLLER, conditions: own }));
    if (parents.length > 0) await report(route, { parents: [...before.filter(isAnother), ...parents] });
    return ![...services, ...gateways].every(Boolean);
  }

  const step = async (key: Key): Promise<number | undefined> => {
    const live = await cluster.get(key);
    if (live && !isKind(live, GATEWAY)) return (await answer(live)) ? RETRY_MS : undefined;
    if (live && isOurs(live))
      await report(live, { conditions: conditions(live, live.status, { Accepted: true, Programmed: true }) });
    return undefined;
  };
  runLoop(store, { watches: [GATEWAY, ...ROUTE_KINDS].map((resource) => ({ resource, wakes: itself })), step }, signal);

  // Give up ownership of the specs, so that the Gateway API's real CRDs can be applied over these without a conflict.
  const managedFields = [
    {
      manager: "stand-in-gateway",
      operation: "Update",
      apiVersion: "apiextensions.k8s.io/v1",
      fieldsType: "FieldsV1",
      fieldsV1: { "f:spec": { "f:group": {} } },
    },
  ];
  for (const crd of crds)
    await rerunIfStale(async () => {
      const live = await cluster.get(keyOf(crd));
      if (live) accepted(await cluster.write({ do: "patch", live, patch: { metadata: { managedFields } } }));
    });
}
