import {
  at,
  conditionReporting,
  conditionsOf,
  findCondition,
  hasLabel,
  type Json,
  type Key,
  keyFor,
  kinds,
  type Live,
  type Module,
  mergePatch,
  podsReadiness,
  type Reporting,
  type Watch,
  withoutStatus,
} from "../../sdk/public.ts";
import { BROKER, BROKER_CELL, CELL_LABEL, hasAddress, isGoogleBroker, TRIGGER } from "./names.ts";
import { settingsSchema } from "./settings.ts";

function cellOf({ metadata }: Live): Key[] {
  return [keyFor(BROKER_CELL, metadata.namespace, metadata.labels?.[CELL_LABEL] ?? "")];
}

/** The autoscaler owns `replicas`. */
function deploymentReads(deployment: Live): Json {
  const { status, reason, message } = findCondition(deployment.status, "Available") ?? {};
  const read = mergePatch(withoutStatus(deployment), { spec: { replicas: null } });
  return { ...read, status: { status, reason, message, pods: podsReadiness(deployment).state } };
}

const child = (resource: Watch["resource"], reads?: Watch["reads"]): Watch => ({
  resource,
  selector: hasLabel(CELL_LABEL),
  concerns: cellOf,
  reads,
});

const routing = (object: Live): Json => [at(object, "spec") ?? null, at(object, "status") ?? null];

/** As upstream, a cell shows a failed step in that step's own condition, and `Ready` copies the worst of those. */
const cellReporting: Reporting = {
  ...conditionReporting,
  withFailure(status, failure, now) {
    const isShown = conditionsOf(status).some(
      ({ type, status, reason }) =>
        type !== "Ready" && type !== "Stalled" && status === "False" && reason === failure?.reason,
    );
    return conditionReporting.withFailure(status, isShown ? undefined : failure, now);
  },
};

export const brokerCells: Module = {
  name: "brokercells",
  kinds: [
    {
      resource: BROKER_CELL,
      roles: { read: "view" },
      reporting: cellReporting,
      load: async () => (await import("./schema.ts")).brokerCell,
    },
  ],
  controllers: [
    {
      name: "broker-cell",
      for: { resource: BROKER_CELL },
      watches: [
        child(kinds.Deployment, deploymentReads),
        child(kinds.HorizontalPodAutoscaler),
        child(kinds.Service),
        child(kinds.ConfigMap),
        child(kinds.Endpoints, hasAddress),
        { resource: BROKER, reads: (broker) => (isGoogleBroker(broker) ? routing(broker) : undefined) },
        { resource: TRIGGER, reads: routing },
      ],
      interests: () => [BROKER, TRIGGER],
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).brokerCellController,
    },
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
};
