// A FleetRestart's work in one cluster: create a Restart there, and report its state.

import { findCondition } from "../../../core/objects/conditions.ts";
import { placed } from "../../../core/objects/diagnosis.ts";
import { annotationOf, describe, keyOf, type Live, type Manifest } from "../../../core/objects/object.ts";
import { podsReadiness } from "../../../core/objects/workload.ts";
import { equal } from "../../../core/values/json.ts";
import { shorten } from "../../../core/values/text.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { ClusterReport } from "../../fleet/clusters.ts";
import { PART_OF, SUSPENDED } from "../names.ts";
import { hasBroken } from "../progress.ts";
import { restart, type WorkloadEntry } from "../schema.ts";
import { describeWorkload } from "../selection.ts";
import { Workloads } from "../workloads.ts";

/** `shortfall` says what was not restarted in the cluster, if that is no reason to stop other clusters. */
export type RestartReport = ClusterReport & { shortfall?: string; hasRestarted?: boolean };

export type RestartTask = {
  object: Manifest;
  /** A name for the run. It takes the place of a rollout's revision in the code that both share. */
  revision: string;
  mayCreate: boolean;
  /** The Restart was seen in the cluster before, so if it is missing it has been deleted. */
  wasSeen: boolean;
  /** Set at the end of a soak, when the workloads must still be healthy. */
  checksPods: boolean;
};

async function unwellAmong(done: WorkloadEntry[], cluster: Cluster): Promise<string | undefined> {
  const workloads = new Workloads(cluster, done);
  const found = await inParallel(done, async (entry) => {
    const live = await workloads.get(entry);
    const pods = live && podsReadiness(live);
    return pods && pods.state !== "ready" ? [placed(pods.message, describeWorkload(entry))] : [];
  });
  return found.flat()[0];
}

async function reportOn(live: Live, { revision, checksPods }: RestartTask, cluster: Cluster): Promise<RestartReport> {
  const { workloads = [], completionTime, phase } = restart.status.safeParse(live.status ?? {}).data ?? {};
  const pause = findCondition(live.status, "Paused")?.message;
  const message = shorten(pause ?? findCondition(live.status, "Ready")?.message ?? "its Restart has not begun", 4000);
  // Fail only for a workload that was healthy before. One that was already broken says nothing about the restart.
  if (workloads.some(hasBroken)) return { revision, state: "Failed", message };
  // Once a controller has started the Restart, it ends by its own timeouts. Until then, the cluster's timeout runs.
  if (!completionTime) return { revision, state: "Updating", message, isRetried: workloads.length === 0 && !pause };
  const done = workloads.filter(({ state }) => state === "Done");
  const unwell = checksPods ? await unwellAmong(done, cluster) : undefined;
  if (unwell) return { revision, state: "Degraded", message: unwell, trouble: "AtWork", isRetried: true };
  const shortfall = phase === "Succeeded" ? undefined : message;
  return { revision, state: "Ready", message, shortfall, hasRestarted: done.length > 0 };
}

export async function runIn(cluster: Cluster, restartTask: RestartTask): Promise<RestartReport> {
  const { object, revision, mayCreate, wasSeen } = restartTask;
  const found = await cluster.get(keyOf(object));
  if (!found && (wasSeen || !mayCreate)) return { state: "Failed", message: `${describe(object)} was deleted` };
  const created = found ? undefined : await cluster.write({ do: "create", object });
  // A cluster that lacks the namespace has nothing to restart, and nothing that could have broken.
  if (created?.result === "refused" && created.code === 404)
    return { state: "Ready", message: created.message, shortfall: created.message };
  const live = found ?? (created && accepted(created).live);
  if (!live) return { state: "Paused", message: "it is paused in the fleet file" };
  if (live.metadata.labels?.[PART_OF] !== object.metadata.labels?.[PART_OF] && !equal(live.spec, object.spec))
    return { revision, state: "Failed", message: `${describe(live)} exists, and is another's` };
  await annotate(cluster, live, { [SUSPENDED]: annotationOf(object, SUSPENDED) ?? null });
  return reportOn(live, restartTask, cluster);
}
