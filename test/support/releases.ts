const API_VERSIONS = { CloneSet: "apps.kruise.io/v1alpha1", StatefulSet: "apps/v1", Deployment: "apps/v1" };

const STRATEGIES = {
  CloneSet: { updateStrategy: { maxUnavailable: 2 } },
  StatefulSet: { serviceName: "web", updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } } },
  Deployment: { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 2 } } },
};

/** A workload of 10 pods. With `pace` it is labelled, and those are its annotations less their prefix. */
export function workload(kind, namespace, image, pace = undefined) {
  const wishes = Object.entries({ batches: "1,50%,100%", ...pace }).map(([name, value]) => [
    `wakeline.dev/${name}`,
    value,
  ]);
  const marks = pace && { labels: { "wakeline.dev/release": "batched" }, annotations: Object.fromEntries(wishes) };
  return {
    apiVersion: API_VERSIONS[kind],
    kind,
    metadata: { name: "web", namespace, ...marks },
    spec: {
      replicas: 10,
      selector: { matchLabels: { app: "web" } },
      template: {
        metadata: { labels: { app: "web" }, annotations: { "emulator.wakeline.dev/start-delay": "100ms" } },
        spec: { containers: [{ name: "web", image }] },
      },
      ...STRATEGIES[kind],
    },
  };
}

export const release = (target, batches, plan = {}, name = "release") => ({
  apiVersion: "rollouts.kruise.io/v1beta1",
  kind: "BatchRelease",
  metadata: { name, namespace: target.metadata.namespace },
  spec: {
    workloadRef: { apiVersion: target.apiVersion, kind: target.kind, name: target.metadata.name },
    releasePlan: { batches: batches.map((canaryReplicas) => ({ canaryReplicas })), batchPartition: 0, ...plan },
  },
});

export const imageOf = (object) => (object.spec.template ?? object).spec.containers[0].image;
