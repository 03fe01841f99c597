import { mergePatch } from "../../../core/merge/merge-patch.ts";
import { isControlledBy, isKind, keyFor, type Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPodReady, wantedReplicas } from "../../../core/objects/workload.ts";
import { cloneSetPartition, type Portion, scale, splitPods } from "../../../core/values/batches.ts";
import { at, type JsonObject, numberAt, objectAt, textAt, without } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { claimBy, claimOf, TEMPLATE_HASH } from "../names.ts";
import { CONTROLLER_REVISION, closedPartition, partitionOf, partitionPatch } from "./fields.ts";
import { type Batch, patchLive, selected, type Workload } from "./workload.ts";

/** Whether the pod is of this revision. Its label may hold the revision's whole name, or only the hash at its end. */
function isAt(pod: Live, revision: string | undefined): boolean {
  const { labels = {} } = pod.metadata;
  return [labels["controller-revision-hash"], labels[TEMPLATE_HASH]].some((hash) => hash && revision?.endsWith(hash));
}

/** A CloneSet or either StatefulSet: its own controller updates the pods, and we move its partition. */
export async function readPartitioned(live: Live, cluster: Cluster): Promise<Workload> {
  const isCloneSet = isKind(live, kinds.CloneSet);
  const isOrdered = !isCloneSet && at(live, "spec", "updateStrategy", "rollingUpdate", "unorderedUpdate") === undefined;
  const replicas = wantedReplicas(live);
  const updateRevision = textAt(live, "status", "updateRevision");
  const pods = (await selected(cluster, live, "Pod")).filter((pod) => isControlledBy(pod, live));
  const updatedPods = pods.filter((pod) => isAt(pod, updateRevision));

  // In ordinal order, the pods that need no update lie below the partition too.
  const partitionFor = ({ portion, stable, noNeedUpdate }: Batch): Portion =>
    isCloneSet ? cloneSetPartition(portion, replicas, stable) : stable + (isOrdered ? noNeedUpdate : 0);

  return {
    live,
    replicas,
    currentRevision: textAt(live, "status", "currentRevision"),
    updateRevision,
    updatedReplicas: numberAt(live, "status", "updatedReplicas") ?? 0,
    updatedReadyReplicas: isCloneSet
      ? (numberAt(live, "status", "updatedReadyReplicas") ?? 0)
      : updatedPods.filter(isPodReady).length,
    pods,
    updatedPods,
    awaitsLabels: true,
    split: (portion, noNeedUpdate) => splitPods(portion, replicas, noNeedUpdate),
    reaches: isOrdered
      ? (pod, batch) => Number(pod.metadata.name.split("-").at(-1)) >= Number(partitionFor(batch))
      : undefined,

    async claim(release) {
      if (claimOf(live)?.uid === release.metadata.uid) return false;
      const hold = partitionPatch(live, closedPartition(live), false);
      return patchLive(cluster, live, { ...hold, metadata: { annotations: claimBy(release) } });
    },

    async open(batch, exactly) {
      const wanted = partitionFor(batch);
      const opening = scale(partitionOf(live) ?? 0, replicas) - scale(wanted, replicas);
      return (exactly ? opening !== 0 : opening > 0) && patchLive(cluster, live, partitionPatch(live, wanted));
    },

    // Deletes unready pods of unwanted revisions. A StatefulSet waits for an unready pod even if replacing it would fix
    // it.
    async unblock(stableRevision) {
      const isStray = (pod: Live): boolean =>
        !isAt(pod, updateRevision) && !isAt(pod, stableRevision) && !isPodReady(pod);
      const remove = async (pod: Live): Promise<boolean> =>
        accepted(await cluster.write({ do: "delete", live: pod })).result === "deleted";
      return (
        !isCloneSet && stableRevision !== undefined && (await inParallel(pods.filter(isStray), remove)).includes(true)
      );
    },

    async leave(promote) {
      if (!promote) return {};
      if (isCloneSet) return partitionPatch(live, null, false);
      return partitionOf(live) === undefined ? {} : partitionPatch(live, null);
    },

    async templateAt(revision): Promise<JsonObject | undefined> {
      const stored = await cluster.get(keyFor(CONTROLLER_REVISION, live.metadata.namespace, revision));
      if (!stored || !isControlledBy(stored, live)) return undefined;
      // The revision is a strategic merge patch. Merging it into nothing drops its nulls.
      return mergePatch({}, without(objectAt(stored, "data", "spec", "template"), "$patch"));
    },
  };
}
