import { type GroupKind, parseApiVersion, sameKind } from "./object.ts";

/** Where the API server keeps a kind. */
export type Resource = GroupKind & { version: string; plural: string; namespaced: boolean };

export function guessPlural(kind: string): string {
  const name = kind.toLowerCase();
  if (name.endsWith("s")) return `${name}es`;
  return /[^aeiou]y$/.test(name) ? `${name.slice(0, -1)}ies` : `${name}s`;
}

export function namespacedResource(apiVersion: string, kind: string, plural = guessPlural(kind)): Resource {
  return { ...parseApiVersion(apiVersion), kind, plural, namespaced: true };
}

export function clusterResource(apiVersion: string, kind: string, plural = guessPlural(kind)): Resource {
  return { ...parseApiVersion(apiVersion), kind, plural, namespaced: false };
}

export const WAKELINE_GROUP = "wakeline.dev";

export const wakelineResource = (kind: string): Resource => namespacedResource(`${WAKELINE_GROUP}/v1alpha1`, kind);

const RBAC = "rbac.authorization.k8s.io/v1";
const ADMISSION = "admissionregistration.k8s.io/v1";

/** Kinds that need no discovery request, and whose scope `render` knows without a cluster. */
export const kinds = {
  ConfigMap: namespacedResource("v1", "ConfigMap"),
  Endpoints: namespacedResource("v1", "Endpoints", "endpoints"),
  Event: namespacedResource("v1", "Event"),
  LimitRange: namespacedResource("v1", "LimitRange"),
  PersistentVolumeClaim: namespacedResource("v1", "PersistentVolumeClaim"),
  Pod: namespacedResource("v1", "Pod"),
  ReplicationController: namespacedResource("v1", "ReplicationController"),
  ResourceQuota: namespacedResource("v1", "ResourceQuota"),
  Secret: namespacedResource("v1", "Secret"),
  Service: namespacedResource("v1", "Service"),
  ServiceAccount: namespacedResource("v1", "ServiceAccount"),
  DaemonSet: namespacedResource("apps/v1", "DaemonSet"),
  Deployment: namespacedResource("apps/v1", "Deployment"),
  ReplicaSet: namespacedResource("apps/v1", "ReplicaSet"),
  StatefulSet: namespacedResource("apps/v1", "StatefulSet"),
  CronJob: namespacedResource("batch/v1", "CronJob"),
  Job: namespacedResource("batch/v1", "Job"),
  HorizontalPodAutoscaler: namespacedResource("autoscaling/v2", "HorizontalPodAutoscaler"),
  Lease: namespacedResource("coordination.k8s.io/v1", "Lease"),
  Ingress: namespacedResource("networking.k8s.io/v1", "Ingress"),
  NetworkPolicy: namespacedResource("networking.k8s.io/v1", "NetworkPolicy"),
  PodDisruptionBudget: namespacedResource("policy/v1", "PodDisruptionBudget"),
  Role: namespacedResource(RBAC, "Role"),
  RoleBinding: namespacedResource(RBAC, "RoleBinding"),
  CloneSet: namespacedResource("apps.kruise.io/v1alpha1", "CloneSet"),
  Namespace: clusterResource("v1", "Namespace"),
  Node: clusterResource("v1", "Node"),
  PersistentVolume: clusterResource("v1", "PersistentVolume"),
  ClusterRole: clusterResource(RBAC, "ClusterRole"),
  ClusterRoleBinding: clusterResource(RBAC, "ClusterRoleBinding"),
  CustomResourceDefinition: clusterResource("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  APIService: clusterResource("apiregistration.k8s.io/v1", "APIService"),
  MutatingWebhookConfiguration: clusterResource(ADMISSION, "MutatingWebhookConfiguration"),
  ValidatingWebhookConfiguration: clusterResource(ADMISSION, "ValidatingWebhookConfiguration"),
  ValidatingAdmissionPolicy: clusterResource(ADMISSION, "ValidatingAdmissionPolicy"),
  ValidatingAdmissionPolicyBinding: clusterResource(ADMISSION, "ValidatingAdmissionPolicyBinding"),
  IngressClass: clusterResource("networking.k8s.io/v1", "IngressClass"),
  PriorityClass: clusterResource("scheduling.k8s.io/v1", "PriorityClass"),
  RuntimeClass: clusterResource("node.k8s.io/v1", "RuntimeClass"),
  StorageClass: clusterResource("storage.k8s.io/v1", "StorageClass"),
  CSIDriver: clusterResource("storage.k8s.io/v1", "CSIDriver"),
} as const;

export function findResource(type: GroupKind, declared: readonly Resource[]): Resource | undefined {
  const matches = (resource: Resource): boolean => sameKind(resource, type);
  return declared.find(matches) ?? Object.values(kinds).find(matches);
}
