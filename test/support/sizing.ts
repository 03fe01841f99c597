export const container = (resources = { requests: { cpu: "100m", memory: "100Mi" } }, name = "app") => ({
  name,
  image: "app:1",
  resources,
});

export const workload = (
  namespace,
  { kind = "Deployment", replicas = 1, containers = [container()], annotations } = {},
) => ({
  apiVersion: "apps/v1",
  kind,
  metadata: { name: "web", namespace },
  spec: {
    replicas,
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" }, annotations }, spec: { containers } },
  },
});

export const vpa = (namespace, updateMode = "Initial", spec = {}) => ({
  apiVersion: "autoscaling.k8s.io/v1",
  kind: "VerticalPodAutoscaler",
  metadata: { name: "web", namespace },
  spec: {
    targetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
    updatePolicy: { updateMode },
    ...spec,
  },
});

export const recommendation = (...levels) => ({
  status: { recommendation: { containerRecommendations: levels.map((level) => ({ containerName: "app", ...level })) } },
});

export const limitRange = (namespace, ...limits) => ({
  apiVersion: "v1",
  kind: "LimitRange",
  metadata: { name: "limits", namespace },
  spec: { limits },
});

export const resourcesOf = (pod, index = 0) => pod.spec.containers[index].resources;
