import { clusterResource, namespacedResource, type Resource } from "../objects/resources.ts";
import { InputError } from "../values/errors.ts";
import type { Capabilities } from "./capabilities.ts";

// Kubernetes with no add-on, for rendering where there is no cluster to ask.

export const KUBERNETES_VERSION = "1.34.3";

/** By API version: the kinds that have a namespace, and those that have none. */
const SERVED: Record<string, [string, string]> = {
  v1: [
    "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "ComponentStatus Namespace Node PersistentVolume",
  ],
  "admissionregistration.k8s.io/v1": [
    "",
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
  ],
  "apiextensions.k8s.io/v1": ["", "CustomResourceDefinition"],
  "apiregistration.k8s.io/v1": ["", "APIService"],
  "apps/v1": ["ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""],
  "authentication.k8s.io/v1": ["", "SelfSubjectReview TokenReview"],
  "authorization.k8s.io/v1": [
    "LocalSubjectAccessReview",
    "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
  ],
  "autoscaling/v1": ["HorizontalPodAutoscaler", ""],
  "autoscaling/v2": ["HorizontalPodAutoscaler", ""],
  "batch/v1": ["CronJob Job", ""],
  "certificates.k8s.io/v1": ["", "CertificateSigningRequest"],
  "coordination.k8s.io/v1": ["Lease", ""],
  "discovery.k8s.io/v1": ["EndpointSlice", ""],
  "events.k8s.io/v1": ["Event", ""],
  "flowcontrol.apiserver.k8s.io/v1": ["", "FlowSchema PriorityLevelConfiguration"],
  "networking.k8s.io/v1": ["Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"],
  "node.k8s.io/v1": ["", "RuntimeClass"],
  "policy/v1": ["PodDisruptionBudget", ""],
  "rbac.authorization.k8s.io/v1": ["Role RoleBinding", "ClusterRole ClusterRoleBinding"],
  "resource.k8s.io/v1": ["ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"],
  "scheduling.k8s.io/v1": ["", "PriorityClass"],
  "storage.k8s.io/v1": ["CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"],
};

function builtIn(): Resource[] {
  return Object.entries(SERVED).flatMap(([apiVersion, lists]) =>
    lists.flatMap((list, index) =>
      (list.match(/\w+/g) ?? []).map((kind) =>
        (index === 0 ? namespacedResource : clusterResource)(
          apiVersion,
          kind,
          kind === "Endpoints" ? "endpoints" : undefined,
        ),
      ),
    ),
  );
}

/** Parses `group/version[/Kind]`. A missing kind gets a dummy name, since discovery omits a version with no kinds. */
function resourceFor(name: string): Resource {
  const [, apiVersion, kind = "Unnamed"] = /^((?:[a-z\d.-]+\/)?[a-z\d]+)(?:\/([A-Z]\w*))?$/.exec(name) ?? [];
  if (!apiVersion) throw new InputError(`${name} is neither group/version nor group/version/Kind`);
  return namespacedResource(apiVersion, kind);
}

/** `apiVersions` are those of add-ons, written as for Helm's `--api-versions`. */
export function plainCluster(version = KUBERNETES_VERSION, apiVersions: readonly string[] = []): Capabilities {
  const [, minor, patch = ".0", rest] = /^v?(\d+\.\d+)(\.\d+)?([-+].*|)$/.exec(version) ?? [];
  if (!minor) throw new InputError(`${version} is not a version of Kubernetes, such as ${KUBERNETES_VERSION}`);
  return { version: `v${minor}${patch}${rest}`, resources: [...builtIn(), ...apiVersions.map(resourceFor)] };
}
