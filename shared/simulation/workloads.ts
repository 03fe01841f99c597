import { blockingReference, controllerOf, isControlledBy, type Labels, type Live } from "../core/objects/object.ts";
import { selectorSchema, selects } from "../core/objects/selector.ts";
import { isPodReady } from "../core/objects/workload.ts";
import { at, digest, type Json, type JsonObject, listAt, numberAt, objectAt, textAt } from "../core/values/json.ts";
import type { Clock } from "../sdk/clock.ts";
import type { SimulatedCluster } from "./cluster.ts";
import type { Chance } from "./random.ts";

// Minimal versions of Kubernetes' own controllers. Each takes one step per call, and its own write triggers the next.

const isBroken = (template: Json | undefined): boolean =>
  listAt(template, "spec", "containers").some((container) => textAt(container, "image")?.endsWith(":broken"));
const templateOf = (live: Live): JsonObject => objectAt(live, "spec", "template");
const labelsOf = (template: JsonObject): Labels => objectAt(template, "metadata", "labels") as Labels;
const setStatus = (cluster: SimulatedCluster, live: Live, status: JsonObject): Promise<unknown> =>
  cluster.patch(live, { status: { observedGeneration: live.metadata.generation, ...status } }, "status");

/** A Deployment without pods: a new template is observed in one step, and rolled out in the next. */
async function deployment(cluster: SimulatedCluster, live: Live): Promise<void> {
  const replicas = numberAt(live, "spec", "replicas") ?? 1;
  const template = digest(templateOf(live));
  const done = at(live, "status", "template") === template && !isBroken(templateOf(live));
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

async function statefulSet(cluster: SimulatedCluster, live: Live): Promise<void> {
  const { name, namespace } = live.metadata;
  const [replicas, template] = [numberAt(live, "spec", "replicas") ?? 1, templateOf(live)];
  const partition = numberAt(live, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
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
  const isUpdated = (pod: Live): boolean => pod.metadata.labels?.["controller-revision-hash"] === update;
  const [ready, updated] = [pods.filter(isPodReady).length, pods.filter(isUpdated).length];
  const current = updated === replicas ? update : (textAt(live, "status", "currentRevision") ?? update);
  const counts = { replicas: pods.length, readyReplicas: ready, availableReplicas: ready, updatedReplicas: updated };
  await setStatus(cluster, live, { ...counts, currentRevision: current, updateRevision: update });
  for (const { ordinal } of ordinals.filter(({ pod }) => !pod)) {
    const revision = ordinal < partition ? current : update;
    const source = objectAt(cluster.find("ControllerRevision", revision), "data", "spec", "template");
    const [metadata, spec] = [objectAt(source, "metadata"), source.spec];
    const labels = { ...labelsOf(source), "controller-revision-hash": revision };
    const identity = { name: `${name}-${ordinal}`, namespace, labels, ownerReferences: [blockingReference(live)] };
    await cluster.user
      .write({ do: "create", object: { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, ...identity }, spec } })
      .catch(() => {});
  }
  const outdated = ordinals.findLast(({ ordinal, pod }) => pod && ordinal >= partition && !isUpdated(pod));
  if (outdated?.pod && ready === replicas) await cluster.delete(outdated.pod);
}

async function pod(cluster: SimulatedCluster, live: Live): Promise<void> {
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

async function budget(cluster: SimulatedCluster, live: Live): Promise<void> {
  const covered = cluster
    .all("Deployment")
    .filter((workload) => selects(selectorSchema.parse(at(live, "spec", "selector")), labelsOf(templateOf(workload))));
  await setStatus(cluster, live, { currentHealthy: covered.length, desiredHealthy: at(live, "spec", "minAvailable") });
}

/** A Job without pods: it starts in one step and ends in the next. If it has a TTL, it is then deleted at once. */
async function job(cluster: SimulatedCluster, live: Live): Promise<void> {
  if (at(live, "spec", "suspend")) return;
  if (!at(live, "status", "startTime")) await setStatus(cluster, live, { startTime: live.metadata.creationTimestamp });
  else if (!at(live, "status", "conditions"))
    await setStatus(cluster, live, {
      conditions: [{ type: isBroken(templateOf(live)) ? "Failed" : "Complete", status: "True" }],
    });
  else if (at(live, "spec", "ttlSecondsAfterFinished") !== undefined) await cluster.delete(live);
}

/** A DaemonSet on one node, without pods. */
async function daemonSet(cluster: SimulatedCluster, live: Live): Promise<void> {
  const available = isBroken(templateOf(live)) ? 0 : 1;
  await setStatus(cluster, live, {
    desiredNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberReady: available,
    numberAvailable: available,
  });
}

export type WorkloadSteps = Record<string, typeof job>;

const STEPS: WorkloadSteps = {
  DaemonSet: daemonSet,
  Job: job,
  Deployment: deployment,
  StatefulSet: statefulSet,
  Pod: pod,
  PodDisruptionBudget: budget,
};

export function runWorkloadControllers(
  cluster: SimulatedCluster,
  clock: Clock,
  random: Chance,
  steps: WorkloadSteps = {},
): void {
  const due = new Set<string>();
  const wake = (kind: string, uid: string): void => {
    const step = steps[kind] ?? STEPS[kind];
    if (!step || due.has(uid)) return;
    due.add(uid);
    clock.after(random.between(50, 1500), () => {
      due.delete(uid);
      const live = cluster.all(kind).find(({ metadata }) => metadata.uid === uid);
      if (live) step(cluster, live).catch(() => wake(kind, uid));
    });
  };
  cluster.observers.push(({ object }) => {
    wake(object.kind, object.metadata.uid);
    const owner = controllerOf(object);
    if (owner?.uid) wake(owner.kind, owner.uid);
  });
}

/** Deletes objects whose controlling owner is gone, including those that a slow reconcile creates afterwards. */
export function runGarbageCollector(cluster: SimulatedCluster, clock: Clock): void {
  const gone = new Set<string | undefined>();
  const isOrphan = (live: Live): boolean => gone.has(controllerOf(live)?.uid);
  const collect = (): void => {
    for (const live of cluster.store.all().filter(isOrphan)) cluster.user.write({ do: "delete", live }).catch(() => {});
  };
  cluster.observers.push(({ type, object }) => {
    if (type === "deleted") gone.add(object.metadata.uid);
    if (type === "deleted" || isOrphan(object)) clock.after(100, collect);
  });
}
