import { mergePatch } from "../../../core/merge/merge-patch.ts";
import { isControlledBy, type Live } from "../../../core/objects/object.ts";
import { wantedReplicas } from "../../../core/objects/workload.ts";
import { deploymentLimit, scale } from "../../../core/values/batches.ts";
import { at, numberAt, stringify } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { claimBy, claimOf, EXTRA_STATUS, PARKED, SAVED_STRATEGY, STABLE_REVISION } from "../names.ts";
import { isParked, parkPatch, rollingUpdateOf, savedStrategyOf } from "./fields.ts";
import { ReplicaSets } from "./replica-sets.ts";
import { patchLive, selected, type Workload } from "./workload.ts";

/** The size at which batches are compared. It is so large that any percentage ranks above any count, as upstream. */
const RANKING_SIZE = 10_000_000;

/** Restores the Deployment's strategy from the annotation alone, since another tool may have edited the spec. */
export async function leaveDeployment(live: Live, sets: ReplicaSets, promote: boolean): ReturnType<Workload["leave"]> {
  const saved = savedStrategyOf(live);
  if (saved && !promote) await sets.fillSurgeWithOldPods(saved.rollingUpdate);
  const { labels, annotations } = live.metadata;
  return {
    metadata: {
      labels: labels && { [PARKED]: null, [STABLE_REVISION]: null },
      annotations: annotations && { [SAVED_STRATEGY]: null, [EXTRA_STATUS]: null },
    },
    spec: {
      paused: promote ? false : undefined,
      strategy: saved && { type: "RollingUpdate", rollingUpdate: saved.rollingUpdate },
    },
  };
}

/**
 * A Deployment in partition style. Deployments have no partition, so we "park" it (pause it) and size its ReplicaSets.
 */
export async function readDeployment(live: Live, cluster: Cluster): Promise<Workload> {
  const [sets, candidates] = await Promise.all([ReplicaSets.read(live, cluster), selected(cluster, live, "Pod")]);
  const replicas = wantedReplicas(live);
  const saved = savedStrategyOf(live);
  const updatedReadyReplicas = numberAt(sets.fresh, "status", "readyReplicas") ?? 0;
  return {
    live,
    replicas,
    currentRevision: sets.stableRevision,
    updateRevision: sets.updateRevision,
    updatedReplicas: numberAt(live, "status", "updatedReplicas") ?? 0,
    updatedReadyReplicas,
    pods: candidates.filter((pod) => sets.all.some((set) => isControlledBy(pod, set))),
    updatedPods: candidates.filter((pod) => isControlledBy(pod, sets.fresh)),
    awaitsLabels: true,

    split(portion) {
      const limit = deploymentLimit(portion, replicas);
      return { planned: limit, desired: limit, stable: replicas - limit };
    },

    async claim(release) {
      const isOurs = claimOf(live)?.uid === release.metadata.uid;
      if (isOurs && isParked(live)) return false;
      const isRecreate = at(live, "spec", "strategy", "type") === "Recreate";
      const rollingUpdate = isRecreate && saved ? saved.rollingUpdate : rollingUpdateOf(live);
      const park = parkPatch({ rollingStyle: "Partition", rollingUpdate, partition: 0 });
      const metadata = { annotations: claimBy(release), labels: { [STABLE_REVISION]: sets.stableRevision } };
      return patchLive(cluster, live, mergePatch(park, { metadata }));
    },

    async open({ portion, desired }, exactly) {
      if (!saved) return false;
      const raises =
        scale(portion, RANKING_SIZE) > scale(saved.partition, RANKING_SIZE) ||
        desired > deploymentLimit(saved.partition, replicas);
      if (!raises && !(exactly && portion !== saved.partition)) return false;
      // At partition 0 the pause is the webhook's, for a newer template, so lift it. Any other pause is a person's.
      const paused = saved.partition === 0 ? undefined : saved.paused;
      return patchLive(cluster, live, parkPatch({ ...saved, paused, partition: portion }));
    },

    async drive({ desired }) {
      if (!saved) return false;
      const expectedUpdatedReplicas = deploymentLimit(saved.partition, replicas);
      // Also limit by `desired`. If the webhook missed a newer template, the annotation still has the previous one's
      // batch.
      if (await sets.roll(saved, Math.min(expectedUpdatedReplicas, desired))) return true;
      const annotations = { [EXTRA_STATUS]: stringify({ updatedReadyReplicas, expectedUpdatedReplicas }) };
      return patchLive(cluster, live, { metadata: { annotations } });
    },

    sideBySide: saved && sets.sideBySide(saved.rollingUpdate, candidates),
    leave: (promote) => leaveDeployment(live, sets, promote),
    tidy: () => sets.dropAnnotations(),
    templateAt: async (revision) => sets.templateAt(revision),
  };
}
