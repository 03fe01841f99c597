import type { Live } from "../../core/objects/object.ts";
import { clusterResource, namespacedResource } from "../../core/objects/resources.ts";
import type { Json } from "../../core/values/json.ts";

// Names that are fixed by upstream, which is Google's Config Connector operator and its packages.

export const DOMAIN = "cnrm.cloud.google.com";

const CORE = `core.${DOMAIN}/v1beta1`;
const CUSTOMIZE = `customize.core.${DOMAIN}`;

export const CONNECTOR = clusterResource(CORE, "ConfigConnector");
export const CONTEXT = namespacedResource(CORE, "ConfigConnectorContext");
export const CONTROLLER_RESOURCE = clusterResource(`${CUSTOMIZE}/v1beta1`, "ControllerResource");
export const NAMESPACED_RESOURCE = namespacedResource(`${CUSTOMIZE}/v1beta1`, "NamespacedControllerResource");
export const NAMESPACED_RECONCILER = namespacedResource(`${CUSTOMIZE}/v1alpha1`, "NamespacedControllerReconciler");
export const RECONCILER = clusterResource(`${CUSTOMIZE}/v1beta1`, "ControllerReconciler");
export const VALIDATING_CUSTOMIZATION = clusterResource(
  `${CUSTOMIZE}/v1beta1`,
  "ValidatingWebhookConfigurationCustomization",
);
export const MUTATING_CUSTOMIZATION = clusterResource(
  `${CUSTOMIZE}/v1beta1`,
  "MutatingWebhookConfigurationCustomization",
);

export const CONNECTOR_NAME = `configconnector.core.${DOMAIN}`;
export const CONTEXT_NAME = `configconnectorcontext.core.${DOMAIN}`;
export const FINALIZER = `configconnector.${DOMAIN}/finalizer`;

export const WORKLOAD_NAMESPACE = "cnrm-system";
export const MANAGER = "cnrm-controller-manager";
export const MANAGER_POD = `${MANAGER}-0`;
export const MANAGER_SERVICE = "cnrm-manager";
export const DETECTOR = "cnrm-unmanaged-detector";

export const CONNECTOR_LABEL = `core.${DOMAIN}/configconnector`;
export const CONTEXT_LABEL = `configconnectorcontext.${DOMAIN}/namespace`;
export const COMPONENT_LABEL = `${DOMAIN}/component`;
export const SCOPE_LABEL = `${DOMAIN}/scoped-namespace`;
export const MANAGER_LABELS = { [COMPONENT_LABEL]: MANAGER };

export const PACKAGE_LABELS = { "wakeline.dev/package": "configconnector" };
export const PART = "wakeline.dev/part";

/** Each part of the package, with its file in an upstream release. */
export const PART_FILES = {
  crds: "crds.yaml",
  "cluster-workload-identity": "cluster/workload-identity/0-cnrm-system.yaml",
  "cluster-gcp-identity": "cluster/gcp-identity/0-cnrm-system.yaml",
  "namespaced-shared": "namespaced/0-cnrm-system.yaml",
  "per-namespace": "namespaced/per-namespace-components.yaml",
};
export type Part = keyof typeof PART_FILES;

export const isInDomain = (name: string | undefined): boolean => name?.endsWith(`.${DOMAIN}`) ?? false;

export const failureText = (cause: string): string => `error during reconciliation: ${cause}`;

/** A value that changes whenever anything in a CRD but its status does. It needs only the metadata. */
export function crdState({ metadata }: Live): Json {
  const { name, uid, generation, labels, annotations, ownerReferences, deletionTimestamp } = metadata;
  return { name, uid, generation, labels, annotations, ownerReferences, deletionTimestamp };
}
