import { DOMAIN } from "./config-connector.ts";

// CRDs with the traits of upstream's that matter to a switch: versions, required fields, fields that we lack, and
// none of the fields that only we have.

const TYPES = {
  s: { type: "string" },
  i: { type: "integer" },
  b: { type: "boolean" },
  p: { "x-kubernetes-int-or-string": true },
};

/** From a sketch: a letter of `TYPES`, a list of one item, or an object in which `!` marks a required field. */
function schema(sketch) {
  if (typeof sketch === "string") return TYPES[sketch] ?? { type: "object", additionalProperties: TYPES.p };
  if (Array.isArray(sketch)) return { type: "array", items: schema(sketch[0]) };
  const plain = (name) => name.replace("!", "");
  const required = Object.keys(sketch)
    .filter((name) => name.endsWith("!"))
    .map(plain);
  const properties = Object.fromEntries(Object.entries(sketch).map(([name, field]) => [plain(name), schema(field)]));
  return { type: "object", properties, required: required.length > 0 ? required : undefined };
}

/** The last version is the stored one. */
function crd(group, kind, versions, { scope = "Namespaced", unserved = [], annotations, conversion } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const list = Object.entries(versions).map(([name, sketch], index, all) => ({
    name,
    served: !unserved.includes(name),
    storage: index === all.length - 1,
    subresources: { status: {} },
    schema: { openAPIV3Schema: schema(sketch) },
  }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, annotations },
    spec: { group, scope, names: { kind, plural }, versions: list, conversion },
  };
}

const workloadRef = { "apiVersion!": "s", "kind!": "s", "name!": "s" };
const plan = {
  batchPartition: "i",
  batches: [{ "canaryReplicas!": "p" }],
  "enableExtraWorkloadForCanary!": "b",
  finalizingPolicy: "s",
  rolloutID: "s",
};
const releaseStatus = {
  canaryStatus: {
    batchReadyTime: "s",
    batchState: "s",
    "currentBatch!": "i",
    updatedReadyReplicas: "i",
    updatedReplicas: "i",
  },
  conditions: [
    { lastTransitionTime: "s", lastUpdateTime: "s", "message!": "s", "reason!": "s", "status!": "s", "type!": "s" },
  ],
  observedGeneration: "i",
  observedReleasePlanHash: "s",
  observedRolloutID: "s",
  observedWorkloadReplicas: "i",
  phase: "s",
  stableRevision: "s",
  updateRevision: "s",
};

const service = { namespace: "kruise-rollout", name: "kruise-rollout-webhook-service", path: "/convert" };

export const batchReleaseCrd = crd(
  "rollouts.kruise.io",
  "BatchRelease",
  {
    v1alpha1: { spec: { "releasePlan!": plan, "targetReference!": { workloadRef } }, status: releaseStatus },
    v1beta1: { spec: { "releasePlan!": plan, workloadRef }, status: { ...releaseStatus, message: "s" } },
  },
  { conversion: { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: { service } } } },
);

export const kruiseWebhooks = ["Mutating", "Validating"].map((word) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${word}WebhookConfiguration`,
  metadata: { name: `kruise-rollout-${word.toLowerCase()}-webhook-configuration` },
}));

const autoscaler = {
  "spec!": { "targetRef!": workloadRef, updatePolicy: { updateMode: "s" } },
  status: { recommendation: { containerRecommendations: [{ containerName: "s", "target!": "amounts" }] } },
};

export const vpaCrd = crd(
  "autoscaling.k8s.io",
  "VerticalPodAutoscaler",
  { v1beta2: autoscaler, v1: autoscaler },
  {
    unserved: ["v1beta2"],
    annotations: { "api-approved.kubernetes.io": "https://github.com/kubernetes/kubernetes/pull/63797" },
  },
);

const healthy = (spec) => ({ spec, status: { errors: ["s"], "healthy!": "b", observedGeneration: "i", phase: "s" } });
const tuning = healthy({ rateLimit: { qps: "i", burst: "i" }, pprof: { support: "s", port: "i" } });
const experiments = { controllerOverrides: "map" };

export const connectorCrds = [
  crd(
    `core.${DOMAIN}`,
    "ConfigConnector",
    { v1beta1: healthy({ mode: "s", googleServiceAccount: "s" }) },
    { scope: "Cluster" },
  ),
  crd(`core.${DOMAIN}`, "ConfigConnectorContext", {
    v1beta1: healthy({ "googleServiceAccount!": "s", managerNamespace: "s", experiments }),
  }),
  crd(
    `customize.core.${DOMAIN}`,
    "NamespacedControllerReconciler",
    { v1alpha1: tuning, v1beta1: tuning },
    { unserved: ["v1alpha1"] },
  ),
];
