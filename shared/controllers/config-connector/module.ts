import { annotationOf, type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { failed, progressing, ready } from "../../core/objects/readiness.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { FAILING_SINCE, SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/well-known.ts";
import { at, type Json, listAt, textAt, without } from "../../core/values/json.ts";
import type { Controller, Interest, Kind, Module, Watch } from "../../sdk/module.ts";
import type { Reporting } from "../../sdk/reporting.ts";
import {
  CONNECTOR,
  CONNECTOR_LABEL,
  CONNECTOR_NAME,
  CONTEXT,
  CONTEXT_LABEL,
  CONTEXT_NAME,
  CONTROLLER_RESOURCE,
  crdState,
  FINALIZER,
  failureText,
  isInDomain,
  MANAGER_LABELS,
  MANAGER_POD,
  MUTATING_CUSTOMIZATION,
  NAMESPACED_RECONCILER,
  NAMESPACED_RESOURCE,
  PACKAGE_LABELS,
  RECONCILER,
  SCOPE_LABEL,
  VALIDATING_CUSTOMIZATION,
  WORKLOAD_NAMESPACE,
} from "./names.ts";

/** These kinds have no conditions. A pause is shown in `phase`, which upstream never sets. */
const healthReporting: Reporting = {
  generation: "annotation",
  readiness(object) {
    const healthy = at(object, "status", "healthy");
    if (healthy === true) return ready("UpToDate");
    const willPass =
      healthy === undefined || [FAILING_SINCE, WAKE_AT].some((annotation) => annotationOf(object, annotation));
    return (willPass ? progressing : failed)("UpdateFailed", textAt(object, "status", "errors", 0) ?? "");
  },
  withFailure: (status, failure) =>
    failure ? { ...status, healthy: false, errors: [failureText(failure.message)] } : status,
  withPause: (status, pause) => (pause ? { ...status, phase: `Paused: ${pause}` } : without(status, "phase")),
};

const CLUSTER_CUSTOMIZATIONS = [CONTROLLER_RESOURCE, RECONCILER, VALIDATING_CUSTOMIZATION, MUTATING_CUSTOMIZATION];
const NAMESPACED_CUSTOMIZATIONS = [NAMESPACED_RESOURCE, NAMESPACED_RECONCILER];
const CUSTOMIZATIONS = [...CLUSTER_CUSTOMIZATIONS, ...NAMESPACED_CUSTOMIZATIONS];
const WEBHOOK_CONFIGURATIONS = [kinds.ValidatingWebhookConfiguration, kinds.MutatingWebhookConfiguration];

/** What a package may hold beside CRDs. */
const PACKAGE_KINDS: Resource[] = [
  kinds.Namespace,
  kinds.ServiceAccount,
  kinds.ClusterRole,
  kinds.ClusterRoleBinding,
  kinds.Role,
  kinds.RoleBinding,
  kinds.ConfigMap,
  kinds.Secret,
  kinds.Service,
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.HorizontalPodAutoscaler,
];

const connectorKey = keyFor(CONNECTOR, undefined, CONNECTOR_NAME);
const contextOf = ({ metadata }: Live): Key[] => [keyFor(CONTEXT, metadata.labels?.[CONTEXT_LABEL], CONTEXT_NAME)];

const children = (label: string, concerns: Watch["concerns"]): Watch[] =>
  PACKAGE_KINDS.map((resource) => ({
    resource,
    selector: hasLabel(label),
    metadataOnly: resource === kinds.Secret,
    concerns,
  }));

const thePackage: Interest = { ...kinds.ConfigMap, namespace: SYSTEM_NAMESPACE };
const managerPods: Interest = { ...kinds.Pod, namespace: WORKLOAD_NAMESPACE };

const timeouts = (configuration: Live): Json =>
  listAt(configuration, "webhooks").map((hook) => ({ name: at(hook, "name"), timeout: at(hook, "timeoutSeconds") }));

const SHARED_WATCHES: Watch[] = [
  {
    resource: kinds.ConfigMap,
    namespace: SYSTEM_NAMESPACE,
    selector: { matchLabels: PACKAGE_LABELS },
    metadataOnly: true,
  },
  { resource: kinds.Pod, selector: { matchLabels: MANAGER_LABELS }, metadataOnly: true, reads: () => "exists" },
];

const connectorController: Controller = {
  name: "config-connector",
  for: { resource: CONNECTOR },
  watches: [
    ...SHARED_WATCHES,
    {
      resource: kinds.CustomResourceDefinition,
      metadataOnly: true,
      reads: (crd) => (isInDomain(crd.metadata.name) ? crdState(crd) : undefined),
    },
    ...WEBHOOK_CONFIGURATIONS.map((resource) => ({
      resource,
      reads: (live: Live) => (isInDomain(live.metadata.name) ? timeouts(live) : undefined),
    })),
    ...CLUSTER_CUSTOMIZATIONS.map((resource) => ({ resource })),
    ...children(CONNECTOR_LABEL, () => [connectorKey]),
  ],
  interests: () => [
    thePackage,
    managerPods,
    kinds.CustomResourceDefinition,
    ...CLUSTER_CUSTOMIZATIONS,
    ...WEBHOOK_CONFIGURATIONS,
  ],
  plainAnnotationNames: true,
  load: async () => (await import("./connector.ts")).connectorController,
};

const contextController: Controller = {
  name: "config-connector-context",
  for: { resource: CONTEXT },
  watches: [
    ...SHARED_WATCHES,
    ...[CONNECTOR, ...NAMESPACED_CUSTOMIZATIONS].map((resource) => ({ resource })),
    ...children(CONTEXT_LABEL, contextOf),
  ],
  interests: ({ metadata: { namespace = "" } }) => [
    thePackage,
    connectorKey,
    { ...managerPods, name: MANAGER_POD },
    { ...managerPods, selector: { matchLabels: { [SCOPE_LABEL]: namespace } } },
    ...NAMESPACED_CUSTOMIZATIONS.map((type) => ({ ...type, namespace })),
  ],
  finalizer: {
    name: FINALIZER,
    letGo: async (context, cluster) =>
      (await import("./resources-left.ts")).abandonContext(context, PACKAGE_KINDS, cluster),
  },
  plainAnnotationNames: true,
  load: async () => (await import("./context.ts")).contextController,
};

/** A customization has no controller of its own. The reconcile of a ConfigConnector or a context writes its status. */
const customizationReporting: Reporting = { ...healthReporting, generation: "none" };

function kind(resource: Resource, definition: keyof typeof import("./schema.ts")): Kind {
  const reporting = CUSTOMIZATIONS.includes(resource) ? customizationReporting : healthReporting;
  const roles = resource.namespaced ? ({ read: "view" } as const) : undefined;
  return { resource, reporting, roles, load: async () => (await import("./schema.ts"))[definition] };
}

export const configConnector: Module = {
  name: "config-connector",
  kinds: [
    kind(CONNECTOR, "connector"),
    kind(CONTEXT, "context"),
    kind(CONTROLLER_RESOURCE, "controllerResource"),
    { ...kind(RECONCILER, "controllerReconciler"), isOptional: true },
    kind(NAMESPACED_RESOURCE, "namespacedCustomization"),
    kind(NAMESPACED_RECONCILER, "namespacedReconciler"),
    kind(VALIDATING_CUSTOMIZATION, "validatingCustomization"),
    kind(MUTATING_CUSTOMIZATION, "mutatingCustomization"),
  ],
  controllers: [connectorController, contextController],
  permissions: () => [
    { resources: [...PACKAGE_KINDS, kinds.CustomResourceDefinition], verbs: ["get", "create", "patch", "delete"] },
    // The package's roles grant rights over Google Cloud kinds, which we do not hold ourselves.
    { resources: [kinds.ClusterRole, kinds.Role], verbs: ["escalate", "bind"] },
    { resources: WEBHOOK_CONFIGURATIONS, verbs: ["get", "patch", "delete"] },
    { resources: [kinds.Pod], verbs: ["get"] },
    // A context must list its namespace's Config Connector resources, and RBAC cannot match API groups by suffix.
    { resources: [{ group: "*", plural: "*" }], verbs: ["list"] },
    { resources: CUSTOMIZATIONS, verbs: ["get", "patch"] },
    { resources: CUSTOMIZATIONS, subresource: "status", verbs: ["patch"] },
    // Setting blockOwnerDeletion needs this right if OwnerReferencesPermissionEnforcement is on.
    { resources: [CONNECTOR], subresource: "finalizers", verbs: ["update"] },
  ],
};
