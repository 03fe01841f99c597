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
