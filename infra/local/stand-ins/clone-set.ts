import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { CONTROLLER_REVISION } from "../../../shared/controllers/releases/workloads/fields.ts";
import {
  blockingReference,
  controllerOf,
  isControlledBy,
  type Key,
  keyFor,
  type Labels,
  type Live,
  type Manifest,
} from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { formatSelector } from "../../../shared/core/objects/selector.ts";
import { isPodFinished, isPodReady, podSelector, wantedReplicas } from "../../../shared/core/objects/workload.ts";
import { keptByPartition, portionSchema, scale } from "../../../shared/core/values/batches.ts";
import { at, digest, type JsonObject, objectAt, textAt, without } from "../../../shared/core/values/json.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import type { Cluster } from "../../../shared/sdk/contract.ts";
import { accepted } from "../../../shared/sdk/failures.ts";
import { applyAll } from "../join.ts";
import { itself, runLoop } from "./control-loop.ts";

const REVISION_LABEL = "controller-revision-hash";

const { group, version, kind, plural } = kinds.CloneSet;

const column = (name: string, jsonPath: string): JsonObject => ({ name, type: "integer", jsonPath });

const CRD: Manifest = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope: "Namespaced",
    names: { kind, plural, shortNames: ["clone"] },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
        subresources: {
          status: {},
          scale: {
            specReplicasPath: ".spec.replicas",
            statusReplicasPath: ".status.replicas",
            labelSelectorPath: ".status.labelSelector",
          },
        },
        additionalPrinterColumns: [
          column("Desired", ".spec.replicas"),
          column("Updated", ".status.updatedReplicas"),
          column("Ready", ".status.readyReplicas"),
        ],
      },
    ],
  },
};

type Revisions = { current: string; update: string };

const revisionOf = (pod: Live): string | undefined => pod.metadata.labels?.[REVISION_LABEL];

/** The revisions of the pods to create, and the pods to delete. An update is a deletion now and a creation later. */
function plan(set: Live, pods: Live[], { current, update }: Revisions): { create: string[]; remove: Live[] } {
  const replicas = wantedReplicas(set);
  const strategy = objectAt(set, "spec", "updateStrategy");
  const kept = keptByPartition(portionSchema.safeParse(strategy.partition).data ?? 0, replicas);
  const cost = (pod: Live): number => 2 * Number(isPodReady(pod)) + Number(revisionOf(pod) === current);
  const cheapestFirst = pods.toSorted((left, right) => cost(left) - cost(right));
  const old = cheapestFirst.filter((pod) => revisionOf(pod) !== update);
  const due = old.slice(0, Math.max(old.length - kept, 0));
  if (pods.length < replicas) {
    const create = Array.from({ length: replicas - pods.length }, (_, index) =>
      old.length + index < kept ? current : update,
    );
    return { create, remove: [] };
  }
  if (pods.length > replicas) {
    const order = new Set([...due, ...cheapestFirst.filter((pod) => !old.includes(pod)), ...old]);
    return { create: [], remove: [...order].slice(0, pods.length - replicas) };
  }
  if (strategy.paused === true) return { create: [], remove: [] };
  const mayBeDown = Math.max(scale(portionSchema.safeParse(strategy.maxUnavailable).data ?? "20%", replicas), 1);
  const room = Math.max(mayBeDown - pods.filter((pod) => !isPodReady(pod)).length, 0);
  return { create: [], remove: [...due.filter((pod) => !isPodReady(pod)), ...due.filter(isPodReady).slice(0, room)] };
}

function statusOf(set: Live, pods: Live[], { current, update }: Revisions): JsonObject {
  const updated = pods.filter((pod) => revisionOf(pod) === update);
  const ready = pods.filter(isPodReady).length;
  return {
    observedGeneration: set.metadata.generation,
    replicas: pods.length,
    readyReplicas: ready,
    availableReplicas: ready,
    updatedReplicas: updated.length,
    updatedReadyReplicas: updated.filter(isPodReady).length,
    updateRevision: update,
    currentRevision: updated.length === pods.length && pods.length === wantedReplicas(set) ? update : current,
    labelSelector: formatSelector(podSelector(set) ?? {}),
  };
}

/** Stores the present template the way Kruise does, which is where an abort finds it again. */
async function recordRevision(cluster: Cluster, set: Live): Promise<string> {
  const template = objectAt(set, "spec", "template");
  const { namespace } = set.metadata;
  const name = `${set.metadata.name.slice(0, 52)}-${digest([set.metadata.uid, template], 10)}`;
  if (await cluster.get(keyFor(CONTROLLER_REVISION, namespace, name), { metadataOnly: true })) return name;
  const metadata = { name, namespace, ownerReferences: [blockingReference(set)] };
  const data = { spec: { template: { ...template, $patch: "replace" } } };
  const object = {
    apiVersion: "apps/v1",
    kind: "ControllerRevision",
    metadata,
    data,
    revision: set.metadata.generation,
  };
  accepted(await cluster.write({ do: "create", object }));
  return name;
}

async function createPod(cluster: Cluster, set: Live, revision: string): Promise<void> {
  const { name, namespace } = set.metadata;
  const stored = await cluster.get(keyFor(CONTROLLER_REVISION, namespace, revision));
  const template = without(objectAt(stored, "data", "spec", "template"), "$patch");
  const metadata = {
    generateName: `${name}-`,
    namespace,
    labels: { ...(objectAt(template, "metadata", "labels") as Labels), [REVISION_LABEL]: revision },
    annotations: objectAt(template, "metadata", "annotations") as Labels,
    ownerReferences: [blockingReference(set)],
  };
  accepted(
    await cluster.write({
      do: "create",
      object: { apiVersion: "v1", kind: "Pod", metadata, spec: at(template, "spec") },
    }),
  );
}

/** Plays Kruise's CloneSet controller, with partitions and revisions. It replaces pods, and updates none in place. */
export async function runCloneSets(store: ApiStore, signal: AbortSignal): Promise<void> {
  await applyAll(store, [CRD]);
  const cluster = createCluster(store, { manager: "stand-in-cloneset", ignorePause: true });
  const step = async (key: Key): Promise<undefined> => {
    const set = await cluster.get(key);
    if (!set || set.metadata.deletionTimestamp) return;
    const update = await recordRevision(cluster, set);
    const revisions = { update, current: textAt(set, "status", "currentRevision") ?? update };
    const pods = (await cluster.list({ ...kinds.Pod, namespace: key.namespace })).filter(
      (pod) => isControlledBy(pod, set) && !pod.metadata.deletionTimestamp && !isPodFinished(pod),
    );
    // The status goes first: its precondition shows that the spec is still the one that was read.
    accepted(
      await cluster.write({
        do: "patch",
        live: set,
        subresource: "status",
        patch: { status: statusOf(set, pods, revisions) },
      }),
    );
    const { create, remove } = plan(set, pods, revisions);
    for (const revision of create) await createPod(cluster, set, revision);
    for (const live of remove) accepted(await cluster.write({ do: "delete", live }));
  };
  const ownerOf = (pod: Live): Key[] => {
    const owner = controllerOf(pod);
    return owner?.kind === kind ? [keyFor(kinds.CloneSet, pod.metadata.namespace, owner.name)] : [];
  };
  runLoop(
    store,
    {
      watches: [
        { resource: kinds.CloneSet, wakes: itself },
        { resource: kinds.Pod, wakes: ownerOf },
      ],
      step,
    },
    signal,
  );
}
