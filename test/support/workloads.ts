export function workload(
  kind,
  namespace,
  name,
  { labels = {}, replicas = 1, image = "app:1", delay, spec, annotations } = {},
) {
  const podAnnotations = delay ? { "emulator.wakeline.dev/start-delay": delay } : undefined;
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace, annotations },
    spec: {
      replicas: kind === "DaemonSet" ? undefined : replicas,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name, ...labels }, annotations: podAnnotations },
        spec: { containers: [{ name: "app", image }] },
      },
      ...spec,
    },
  };
}

/** How many templates a Deployment has had. */
export const revisionOf = (deployment) => Number(deployment.metadata.annotations["deployment.kubernetes.io/revision"]);

export const ours = (kind, namespace, name, spec) => ({
  apiVersion: "wakeline.dev/v1alpha1",
  kind,
  metadata: { name, namespace },
  spec,
});
