import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { at, type Json, listAt, textAt, without } from "../../core/values/json.ts";
import type { Interest, Module, Watch } from "../../sdk/module.ts";
import type { Reporting } from "../../sdk/reporting.ts";
import {
  CONNECTOR,
  CONNECTOR_LABEL,
  CONNECTOR_NAME,
  CONTEXT,
  CONTEXT_LABEL,
  CONTEXT_NAME,
  CONTROLLER_RESOURCE,
  isInDomain,
  MANAGER_LABELS,
  MANAGER_POD,
  MUTATING_CUSTOMIZATION,
  NAMESPACED_RECONCILER,
  NAMESPACED_RESOURCE,
  PACKAGE_LABELS,
  SCOPE_LABEL,
  VALIDATING_CUSTOMIZATION,
  WORKLOAD_NAMESPACE,
} from "./names.ts";

export const failureText = (cause: string): string => `error during reconciliation: ${cause}`;

/** These kinds have no conditions. Upstream never sets `phase`, so a pause shows there. */
const healthReporting: Reporting = {
  generation: "annotation",
  readiness(live) {
    const ready = at(live, "status", "healthy") === true;
    return { ready, reason: ready ? "UpToDate" : "UpdateFailed", message: textAt(live, "status", "errors", 0) };
  },
  withFailure: (status, { message }) => ({ ...status, healthy: false, errors: [failureText(message)] }),
  withPause: (status, pause) => (pause ? { ...status, phase: `Paused: ${pause}` } : without(status, "phase")),
};

const CLUSTER_CUSTOMIZATIONS = [CONTROLLER_RESOURCE, VALIDATING_CUSTOMIZATION, MUTATING_CUSTOMIZATION];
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

/** Changes with all of a CRD but its status, and needs only its metadata. */
export function crdState({ metadata }: Live): Json {
  const { name, uid, generation, labels, annotations, ownerReferences, deletionTimestamp } = metadata;
  return { name, uid, generation, labels, annotations, ownerReferences, deletionTimestamp };
}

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

export const configConnector: Module = {
  name: "config-connector",
  subjects: [
    {
      resource: CONNECTOR,
      reporting: healthReporting,
      interests: () => [
        thePackage,
        managerPods,
        kinds.CustomResourceDefinition,
        ...CLUSTER_CUSTOMIZATIONS,
        ...WEBHOOK_CONFIGURATIONS,
      ],
    },
    {
      resource: CONTEXT,
      reporting: healthReporting,
      interests: ({ metadata: { namespace = "" } }) => [
        thePackage,
        connectorKey,
        { ...managerPods, name: MANAGER_POD },
        { ...managerPods, selector: { matchLabels: { [SCOPE_LABEL]: namespace } } },
        ...NAMESPACED_CUSTOMIZATIONS.map((type) => ({ ...type, namespace })),
      ],
    },
  ],
  watches: [
    {
      resource: kinds.ConfigMap,
      namespace: SYSTEM_NAMESPACE,
      selector: { matchLabels: PACKAGE_LABELS },
      metadataOnly: true,
    },
    { resource: kinds.Pod, selector: { matchLabels: MANAGER_LABELS }, metadataOnly: true, reads: () => "exists" },
    {
      resource: kinds.CustomResourceDefinition,
      metadataOnly: true,
      reads: (crd) => (isInDomain(crd.metadata.name) ? crdState(crd) : undefined),
    },
    ...WEBHOOK_CONFIGURATIONS.map((resource) => ({
      resource,
      reads: (live: Live) => (isInDomain(live.metadata.name) ? timeouts(live) : undefined),
    })),
    ...CUSTOMIZATIONS.map((resource) => ({ resource, reporting: { ...healthReporting, generation: "none" as const } })),
    ...children(CONNECTOR_LABEL, () => [connectorKey]),
    ...children(CONTEXT_LABEL, contextOf),
  ],
  permissions: () => [
    { resources: [...PACKAGE_KINDS, kinds.CustomResourceDefinition], verbs: ["get", "create", "patch", "delete"] },
    // The package's roles grant rights over Google Cloud kinds, which we do not hold ourselves.
    { resources: [kinds.ClusterRole, kinds.Role], verbs: ["escalate", "bind"] },
    { resources: WEBHOOK_CONFIGURATIONS, verbs: ["get", "patch", "delete"] },
    { resources: [kinds.Pod], verbs: ["get"] },
    // A context waits for its namespace's resources, whose groups RBAC cannot match by their suffix.
    { resources: [{ group: "*", plural: "*" }], verbs: ["list"] },
    { resources: CUSTOMIZATIONS, verbs: ["get", "patch"] },
    { resources: CUSTOMIZATIONS, subresource: "status", verbs: ["patch"] },
    // Setting blockOwnerDeletion takes this right where OwnerReferencesPermissionEnforcement is on.
    { resources: [CONNECTOR], subresource: "finalizers", verbs: ["update"] },
  ],
  definitions: async () => (await import("./schema.ts")).definitions,
  controllers: async () => [
    (await import("./connector.ts")).connectorController,
    (await import("./context.ts")).contextController,
  ],
};
