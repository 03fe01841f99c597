export const configMap = (name, data, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});
export const secret = (name, stringData, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, ...metadata },
  stringData,
});

export const web = (container = {}, spec = {}, name = "web") => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: "app", image: "web:1", ...container }] },
    },
    ...spec,
  },
});

export const autoscaler = (minReplicas, maxReplicas) => ({
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { minReplicas, maxReplicas, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
});

export const job = (image, spec = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "migrate" },
  spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "app", image }] } }, ...spec },
});

export const stackOf = (objects, spec = {}, metadata = {}) => ({
  apiVersion: "wakeline.dev/v1alpha1",
  kind: "Stack",
  metadata: { name: "shop", ...metadata },
  spec: { sources: [{ objects }], ...spec },
});

export const containerOf = (workload) => workload.spec.template.spec.containers[0];

export const annotated = (object, annotations, name = object.metadata.name) => ({
  ...object,
  metadata: { ...object.metadata, name, annotations: { ...object.metadata.annotations, ...annotations } },
});

export const serviceOf = (spec = {}, name = "web") => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { ports: [{ name: "http", port: 80 }], ...spec },
});

export const crdOf = (group) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `queues.${group}` },
  spec: {
    group,
    scope: "Namespaced",
    names: { kind: "Queue", plural: "queues" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});
