import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PACKAGE_LABELS, PART, PART_FILES } from "../../shared/controllers/config-connector/names.ts";
import { formatYamlStream } from "../../shared/core/values/yaml.ts";

// A small stand-in for an upstream release, with the same shape.

export const DOMAIN = "cnrm.cloud.google.com";
export const MANAGER = "cnrm-controller-manager";
const RBAC = "rbac.authorization.k8s.io";
const NS = "${NAMESPACE?}";

const inSystem = (apiVersion, kind, name, rest = {}, labels = undefined) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "cnrm-system", labels },
  ...rest,
});

function workload(kind, name, labels, container, { spec, pod } = {}) {
  const template = { metadata: { labels }, spec: { containers: [{ image: "cnrm:1", ...container }], ...pod } };
  return inSystem("apps/v1", kind, name, { spec: { selector: { matchLabels: labels }, template, ...spec } }, labels);
}

const component = (name) => ({ [`${DOMAIN}/component`]: name });
const service = (name, labels) => inSystem("v1", "Service", name, { spec: { ports: [{ port: 443 }] } }, labels);

/** `bytes` is roughly the size of its YAML. */
export function crd(index, bytes = 0) {
  const field = (number) => [
    `field${number}`,
    { type: "string", description: `${index} ${number} `.padEnd(400, "about ") },
  ];
  const properties = Object.fromEntries(Array.from({ length: bytes / 480 }, (_, number) => field(number)));
  const group = `service${index % 100}.${DOMAIN}`;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `thing${index}s.${group}`, labels: { [`${DOMAIN}/system`]: "true" } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: `Thing${index}`, plural: `thing${index}s` },
      versions: [
        { name: "v1beta1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object", properties } } },
      ],
    },
  };
}

export function release({ crds = [crd(0)], version = "1.120.0" } = {}) {
  const shared = [
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "cnrm-system", annotations: { [`${DOMAIN}/version`]: version } },
    },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRole",
      metadata: { name: "cnrm-admin" },
      rules: [{ apiGroups: [`service0.${DOMAIN}`], resources: ["*"], verbs: ["*"] }],
    },
    workload("Deployment", "cnrm-webhook-manager", component("cnrm-webhook-manager"), {
      name: "webhook",
      env: [{ name: "GOMEMLIMIT", value: "110MiB" }],
      resources: { requests: { cpu: "250m", memory: "128Mi" }, limits: { memory: "128Mi" } },
    }),
    inSystem("autoscaling/v2", "HorizontalPodAutoscaler", "cnrm-webhook", {
      spec: {
        minReplicas: 2,
        maxReplicas: 5,
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "cnrm-webhook-manager" },
      },
    }),
  ];
  const clusterMode = (pod) => [
    ...shared,
    inSystem("v1", "ServiceAccount", MANAGER),
    service("cnrm-manager"),
    workload(
      "StatefulSet",
      MANAGER,
      component(MANAGER),
      { name: "manager" },
      { spec: { serviceName: "cnrm-manager" }, pod },
    ),
  ];
  const scoped = { ...component(MANAGER), [`${DOMAIN}/scoped-namespace`]: NS };
  return {
    crds,
    "cluster-workload-identity": clusterMode(),
    "cluster-gcp-identity": clusterMode({
      volumes: [{ name: "gcp-service-account", secret: { secretName: "gcp-key" } }],
    }),
    "namespaced-shared": [...shared, inSystem("v1", "ServiceAccount", "cnrm-unmanaged-detector")],
    "per-namespace": [
      inSystem("v1", "ServiceAccount", `${MANAGER}-${NS}`),
      {
        apiVersion: `${RBAC}/v1`,
        kind: "RoleBinding",
        metadata: {
          name: `cnrm-admin-binding-${NS}`,
          namespace: NS,
          finalizers: [`configconnector.${DOMAIN}/finalizer`],
        },
        roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cnrm-admin" },
        subjects: [{ kind: "ServiceAccount", name: `${MANAGER}-${NS}`, namespace: "cnrm-system" }],
      },
      service(`cnrm-manager-${NS}`, scoped),
      workload(
        "StatefulSet",
        `${MANAGER}-${NS}`,
        scoped,
        { name: "manager", args: [`--scoped-namespace=${NS}`] },
        {
          spec: { serviceName: `cnrm-manager-${NS}` },
        },
      ),
    ],
  };
}

export function writeRelease(dir, parts) {
  for (const [part, file] of Object.entries(PART_FILES)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), formatYamlStream(parts[part]));
  }
}

export const packageOf = (parts = release()) =>
  Object.entries(parts).map(([part, objects]) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: part, namespace: "wakeline-system", labels: PACKAGE_LABELS, annotations: { [PART]: part } },
    data: { "objects.yaml": formatYamlStream(objects) },
  }));

const core = (kind, spec, metadata) => ({
  apiVersion: `core.${DOMAIN}/v1beta1`,
  kind,
  metadata: { name: `${kind.toLowerCase()}.core.${DOMAIN}`, ...metadata },
  spec,
});

export const CLUSTER_MODE = { mode: "cluster", googleServiceAccount: "kcc@demo.iam.gserviceaccount.com" };
export const connector = (spec = {}, metadata = {}) => core("ConfigConnector", spec, metadata);
export const context = (namespace, spec = {}, metadata = {}) =>
  core(
    "ConfigConnectorContext",
    { googleServiceAccount: "team@demo.iam.gserviceaccount.com", ...spec },
    { namespace, ...metadata },
  );
export const customization = (kind, name, spec, namespace = undefined) => ({
  apiVersion: `customize.core.${DOMAIN}/v1beta1`,
  kind,
  metadata: { name, namespace },
  spec,
});

export const validatingWebhooks = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  metadata: { name: `validating-webhook.${DOMAIN}` },
  webhooks: ["resource-validation", "iam-validation"].map((name) => ({
    name: `${name}.${DOMAIN}`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { name: "cnrm-validating-webhook", namespace: "cnrm-system" } },
    timeoutSeconds: 5,
  })),
};
