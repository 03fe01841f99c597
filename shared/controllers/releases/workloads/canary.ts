import { mergePatch } from "../../../core/merge/merge-patch.ts";
import {
  blockingReference,
  isControlledBy,
  type Live,
  type Manifest,
  oldestFirst,
} from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isGenerationObserved, wantedReplicas } from "../../../core/objects/workload.ts";
import { splitPods } from "../../../core/values/batches.ts";
import { digest, equal, type JsonObject, numberAt, objectAt, without } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";
import { setFinalizer } from "../../../sdk/metadata-writes.ts";
import { claimBy, claimOf, templateOf } from "../names.ts";
import type { Plan } from "../schema.ts";
import { leaveDeployment } from "./deployment.ts";
import { ReplicaSets } from "./replica-sets.ts";
import { patchLive, selected, type Workload } from "./workload.ts";

const CANARY_OF = "rollouts.kruise.io/canary-deployment";
const CANARY_FINALIZER = "finalizer.rollouts.kruise.io/batch-release";

type Extra = Plan["patchPodTemplateMetadata"];

async function canariesOf(release: Live, cluster: Cluster): Promise<Live[]> {
  const deployments = await cluster.list({ ...kinds.Deployment, namespace: release.metadata.namespace });
  return deployments.filter((deployment) => isControlledBy(deployment, release));
}

/** Lets the release's canary Deployments be garbage-collected with it. `remove` deletes them now, as after an abort. */
export async function dismissCanaries(release: Live, cluster: Cluster, remove: boolean): Promise<void> {
  for (const canary of await canariesOf(release, cluster)) {
    const live = await setFinalizer(cluster, canary, CANARY_FINALIZER, false);
    if (remove) accepted(await cluster.write({ do: "delete", live }));
  }
}

function comparable(deployment: Live, extra: Extra): JsonObject {
  const template = templateOf(deployment);
  const rest = (field: "labels" | "annotations"): JsonObject =>
    without(objectAt(template, "metadata", field), ...Object.keys(extra?.[field] ?? {}));
  return { spec: template.spec, labels: rest("labels"), annotations: rest("annotations") };
}

/** The canary Deployment. Its name is deterministic, so that two instances of wakeline cannot each create one. */
function canaryFor(original: Live, release: Live, extra: Extra): Manifest {
  const { name, namespace } = original.metadata;
  const selecting = objectAt(original, "spec", "selector", "matchLabels");
  const matchLabels = Object.fromEntries(
    Object.entries(extra?.labels ?? {}).filter(([key]) => Object.hasOwn(selecting, key)),
  );
  const changes = { replicas: 0, paused: false, selector: { matchLabels }, template: { metadata: extra } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: {
      name: `${name.slice(0, 240)}-${digest([release.metadata.uid, comparable(original, extra)], 8)}`,
      namespace,
      labels: { [CANARY_OF]: name.slice(0, 63).replace(/[^a-z0-9]+$/, "") },
      annotations: claimBy(release),
      finalizers: [CANARY_FINALIZER],
      ownerReferences: [blockingReference(release)],
    },
    spec: mergePatch(objectAt(original, "spec"), changes),
  };
}

async function podsOf(deployment: Live, cluster: Cluster): Promise<Live[]> {
  const [sets, pods] = await Promise.all([ReplicaSets.read(deployment, cluster), selected(cluster, deployment, "Pod")]);
  return pods.filter((pod) => sets.all.some((set) => isControlledBy(pod, set)));
}

/** A Deployment in canary style: it stays paused at its size, and a second Deployment runs the new pods. */
export async function readCanary(live: Live, release: Live, extra: Extra, cluster: Cluster): Promise<Workload> {
  const [sets, canaries] = await Promise.all([ReplicaSets.read(live, cluster), canariesOf(release, cluster)]);
  const matching = canaries
    .filter((candidate) => equal(comparable(candidate, extra), comparable(live, extra)))
    .sort((left, right) => oldestFirst(right, left));
  const canary = matching.find(({ metadata }) => !metadata.deletionTimestamp);
  const pods = canary ? await podsOf(canary, cluster) : [];
  const replicas = wantedReplicas(live);
  return {
    live,
    replicas,
    currentRevision: sets.stableRevision,
    updateRevision: sets.updateRevision,
    updatedReplicas: numberAt(canary, "status", "replicas") ?? 0,
    updatedReadyReplicas: numberAt(canary, "status", "availableReplicas") ?? 0,
    pods,
    updatedPods: pods,
    awaitsLabels: false,
    split: (portion) => splitPods(portion, replicas),

    async claim() {
      if (claimOf(live)?.uid !== release.metadata.uid)
        return patchLive(cluster, live, { metadata: { annotations: claimBy(release) } });
      if (canary) return false;
      // Remove the finalizer of a canary that someone deleted, so that its name is free again.
      for (const leaving of matching) await setFinalizer(cluster, leaving, CANARY_FINALIZER, false);
      accepted(await cluster.write({ do: "create", object: canaryFor(live, release, extra) }));
      return true;
    },

    async open({ desired }) {
      if (!canary || !isGenerationObserved(canary) || wantedReplicas(canary) >= desired) return false;
      return patchLive(cluster, canary, { spec: { replicas: desired } });
    },

    async leave(promote) {
      const patch = await leaveDeployment(live, sets, promote);
      return { ...patch, spec: { ...objectAt(patch, "spec"), paused: !promote } };
    },
    tidy: () => sets.dropAnnotations(),
    templateAt: async (revision) => sets.templateAt(revision),
  };
}
