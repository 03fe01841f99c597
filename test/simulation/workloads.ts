import { blockingReference, controllerOf, isControlledBy } from "../../shared/core/objects/object.ts";
import { selects } from "../../shared/core/objects/selector.ts";
import { isPodReady } from "../../shared/core/objects/workload.ts";
import { digest } from "../../shared/core/values/json.ts";

// Just enough of Kubernetes' own controllers. Each takes one step, and returns true if it wants another soon.

const isBroken = (template) => template.spec.containers.some(({ image }) => image?.endsWith(":broken"));
const setStatus = (cluster, live, status) =>
  cluster.patch(live, { status: { observedGeneration: live.metadata.generation, ...status } }, "status");

/** It has no pods: a new template is seen in one step, and rolled out in the next. */
async function deployment(cluster, live) {
  const replicas = live.spec.replicas ?? 1;
  const template = digest(live.spec.template);
  const done = live.status?.template === template && !isBroken(live.spec.template);
  const conditions = [
    { type: "Available", status: "True" },
    { type: "Progressing", status: "True", reason: done ? "NewReplicaSetAvailable" : "ReplicaSetUpdated" },
  ];
  await setStatus(cluster, live, {
    template,
    replicas,
    updatedReplicas: done ? replicas : 0,
    availableReplicas: replicas,
    conditions,
  });
}

async function statefulSet(cluster, live) {
  const { name, namespace } = live.metadata;
  const { replicas = 1, template, updateStrategy } = live.spec;
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  const update = `${name}-${digest(template, 8)}`;
  const stored = { name: update, namespace, ownerReferences: [blockingReference(live)] };
  await cluster.apply({
    apiVersion: "apps/v1",
    kind: "ControllerRevision",
    metadata: stored,
    data: { spec: { template } },
  });
  const pods = cluster.all("Pod").filter((pod) => isControlledBy(pod, live));
  const ordinals = Array.from({ length: replicas }, (_, ordinal) => ({
    ordinal,
    pod: pods.find((pod) => pod.metadata.name === `${name}-${ordinal}`),
  }));
  const isUpdated = (pod) => pod.metadata.labels["controller-revision-hash"] === update;
  const [ready, updated] = [pods.filter(isPodReady).length, pods.filter(isUpdated).length];
  const current = updated === replicas ? update : (live.status?.currentRevision ?? update);
  const counts = { replicas: pods.length, readyReplicas: ready, availableReplicas: ready, updatedReplicas: updated };
  await setStatus(cluster, live, { ...counts, currentRevision: current, updateRevision: update });
  for (const { ordinal } of ordinals.filter(({ pod }) => !pod)) {
    const revision = ordinal < partition ? current : update;
    const { metadata, spec } = cluster.find("ControllerRevision", revision).data.spec.template;
    const labels = { ...metadata.labels, "controller-revision-hash": revision };
    const identity = { name: `${name}-${ordinal}`, namespace, labels, ownerReferences: [blockingReference(live)] };
    await cluster.user
      .write({ do: "create", object: { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, ...identity }, spec } })
      .catch(() => {});
  }
  const outdated = ordinals.findLast(({ ordinal, pod }) => pod && ordinal >= partition && !isUpdated(pod));
  if (outdated && ready === replicas) await cluster.delete(outdated.pod);
}

async function pod(cluster, live) {
  await cluster.patch(live, { spec: { nodeName: "node" } });
  const conditions = [
    { type: "Ready", status: isBroken(live) ? "False" : "True", lastTransitionTime: live.metadata.creationTimestamp },
  ];
  await cluster.patch(
    live,
    { status: { phase: "Running", startTime: live.metadata.creationTimestamp, conditions } },
    "status",
  );
}

async function budget(cluster, live) {
  const covered = cluster
    .all("Deployment")
    .filter(({ spec }) => selects(live.spec.selector, spec.template.metadata.labels));
  await setStatus(cluster, live, { currentHealthy: covered.length, desiredHealthy: live.spec.minAvailable });
}

/** It has no pods: it starts in one step, ends in the next, and then goes at once if it has a time to live. */
async function job(cluster, live) {
  if (live.spec.suspend) return;
  if (!live.status?.startTime) await setStatus(cluster, live, { startTime: live.metadata.creationTimestamp });
  else if (!live.status.conditions)
    await setStatus(cluster, live, {
      conditions: [{ type: isBroken(live.spec.template) ? "Failed" : "Complete", status: "True" }],
    });
  else if (live.spec.ttlSecondsAfterFinished !== undefined) await cluster.delete(live);
}

const STEPS = { Job: job, Deployment: deployment, StatefulSet: statefulSet, Pod: pod, PodDisruptionBudget: budget };

export function runWorkloadControllers(cluster, clock, random) {
  const due = new Set();
  const wake = (kind, uid) => {
    if (!STEPS[kind] || due.has(uid)) return;
    due.add(uid);
    clock.after(random.between(50, 1500), () => {
      due.delete(uid);
      const live = cluster.all(kind).find(({ metadata }) => metadata.uid === uid);
      if (live) STEPS[kind](cluster, live).catch(() => wake(kind, uid));
    });
  };
  cluster.observers.push(({ object }) => {
    wake(object.kind, object.metadata.uid);
    const owner = controllerOf(object);
    if (owner) wake(owner.kind, owner.uid);
  });
}
