import * as z from "zod";
import { mergePatch } from "../../core/merge/merge-patch.ts";
import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Key, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds, namespacedResource } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { rolloutOf } from "../../core/objects/workload.ts";
import { at, type Json, listAt } from "../../core/values/json.ts";
import type { Module, Watch } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";

export const BROKER_CELL = namespacedResource("internal.events.cloud.google.com/v1alpha1", "BrokerCell");
export const BROKER = namespacedResource("eventing.knative.dev/v1beta1", "Broker");
export const TRIGGER = namespacedResource("eventing.knative.dev/v1beta1", "Trigger");

export const CELL_LABEL = "brokerCell";

const port = z.int().min(1).max(65_535);

export const settingsSchema = z.strictObject({
  ingressImage: z.string().min(1),
  fanoutImage: z.string().min(1),
  retryImage: z.string().min(1),
  serviceAccount: z.string().min(1).default("broker"),
  ingressPort: port.default(8080),
  metricsPort: port.default(9090),
  systemNamespace: z.string().min(1).default("cloud-run-events"),
  clusterDomain: z.string().min(1).default("cluster.local"),
});
export type Settings = z.infer<typeof settingsSchema>;

export function isGoogleBroker(broker: Manifest): boolean {
  return annotationOf(broker, "eventing.knative.dev/broker.class") === "googlecloud";
}

export function hasAddress(endpoints: Manifest | undefined): boolean {
  return listAt(endpoints, "subsets").some((subset) => listAt(subset, "addresses").length > 0);
}

function cellOf({ metadata }: Live): Key[] {
  return [keyFor(BROKER_CELL, metadata.namespace, metadata.labels?.[CELL_LABEL] ?? "")];
}

/** The autoscaler owns `replicas`. */
function deploymentReads(deployment: Live): Json {
  const { status, reason, message } = findCondition(deployment.status, "Available") ?? {};
  const read = mergePatch(withoutStatus(deployment), { spec: { replicas: null } });
  return { ...read, status: { status, reason, message, rollout: rolloutOf(deployment).state } };
}

const child = (resource: Watch["resource"], reads?: Watch["reads"]): Watch => ({
  resource,
  selector: hasLabel(CELL_LABEL),
  concerns: cellOf,
  reads,
});

const routing = (object: Live): Json => [at(object, "spec") ?? null, at(object, "status") ?? null];

export const brokerCells: Module = {
  name: "brokercells",
  subjects: [{ resource: BROKER_CELL, reporting: conditionReporting, interests: () => [BROKER, TRIGGER] }],
  watches: [
    child(kinds.Deployment, deploymentReads),
    child(kinds.HorizontalPodAutoscaler),
    child(kinds.Service),
    child(kinds.ConfigMap),
    child(kinds.Endpoints, hasAddress),
    { resource: BROKER, reads: (broker) => (isGoogleBroker(broker) ? routing(broker) : undefined) },
    { resource: TRIGGER, reads: routing },
  ],
  permissions: () => [
    { resources: [BROKER_CELL], verbs: ["delete"] },
    // Setting blockOwnerDeletion takes this right where OwnerReferencesPermissionEnforcement is on.
    { resources: [BROKER_CELL], subresource: "finalizers", verbs: ["update"] },
    {
      resources: [kinds.Deployment, kinds.HorizontalPodAutoscaler, kinds.Service, kinds.ConfigMap],
      verbs: ["get", "create", "patch"],
    },
    { resources: [kinds.Endpoints], verbs: ["get"] },
    { resources: [kinds.Pod], verbs: ["list", "patch"] },
    { resources: [BROKER, TRIGGER], verbs: ["list"] },
  ],
  settings: settingsSchema,
  localSettings: {
    ingressImage: "broker-ingress:local",
    fanoutImage: "broker-fanout:local",
    retryImage: "broker-retry:local",
  },
  definitions: async () => [(await import("./schema.ts")).brokerCell],
  controllers: async () => [(await import("./controller.ts")).brokerCellController],
};
