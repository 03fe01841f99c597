import { modules, readinessOf } from "../controllers/index.ts";
import { RELOAD, workloadKeyOf } from "../controllers/reloads/names.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { isPaused, PAUSED } from "../core/objects/marks.ts";
import type { Live } from "../core/objects/object.ts";
import { isKind } from "../core/objects/object.ts";
import { progressing } from "../core/objects/readiness.ts";
import { messageOf } from "../core/values/errors.ts";
import { compareText, textAt } from "../core/values/json.ts";
import { HEARTBEAT_KEY, type Heartbeat, readHeartbeat } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import { Unreachable } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { listSubjects, modulesOf } from "../sdk/module.ts";

type Unready = { kind: string; namespace?: string; name: string; reason?: string; message?: string };

/** The latest restart of a workload for its configuration. */
type Reloaded = { namespace?: string; workload: string; time: string; causes: string };

export type ClusterStatus = {
  name: string;
  reachable: boolean;
  paused: boolean;
  error?: string;
  forwarder?: Heartbeat;
  objects: number;
  notReady: Unready[];
  /** Those of the last day, newest first. */
  reloaded?: Reloaded[];
};

function unready(live: Live): Unready[] {
  const pause = isPaused(live) ? `paused by the annotation ${PAUSED}` : findCondition(live.status, "Paused")?.message;
  const { state, reason, message } = pause ? progressing("Paused", pause) : readinessOf(live);
  const { namespace, name } = live.metadata;
  return state === "ready" ? [] : [{ kind: live.kind, namespace, name, reason, message }];
}

const DAY_MS = 24 * 3_600_000;

function recentReloads(objects: Live[], now: Date): Reloaded[] | undefined {
  const reloaded = objects.flatMap((live): Reloaded[] => {
    const workload = isKind(live, RELOAD) && workloadKeyOf(live);
    const [time = "", causes = ""] = ["time", "causes"].map((field) => textAt(live, "status", "lastRestart", field));
    if (!workload || !(Date.parse(time) > now.getTime() - DAY_MS)) return [];
    return [{ namespace: workload.namespace, workload: `${workload.kind}/${workload.name}`, time, causes }];
  });
  return reloaded.length > 0 ? reloaded.sort((left, right) => compareText(right.time, left.time)) : undefined;
}

/** Every subject of a cluster that is not ready. A cluster that cannot be read is a result too, with its `error`. */
export async function clusterStatus(
  member: Member,
  open: (member: Member) => Cluster,
  namespace?: string,
): Promise<ClusterStatus> {
  const status: ClusterStatus = { name: member.name, reachable: true, paused: member.paused, objects: 0, notReady: [] };
  try {
    const cluster = open(member);
    const controllers = modulesOf(member, modules)
      .flatMap((module) => module.controllers)
      .filter(({ isAuxiliary }) => !isAuxiliary);
    const [lease, ...lists] = await Promise.all([
      cluster.get(HEARTBEAT_KEY),
      ...controllers.map((controller) => listSubjects(cluster, controller, namespace)),
    ]);
    const objects = [...new Map(lists.flat().map((live) => [live.metadata.uid, live])).values()];
    const notReady = objects.flatMap(unready);
    return {
      ...status,
      forwarder: readHeartbeat(lease, new Date()),
      objects: objects.length,
      notReady,
      reloaded: recentReloads(objects, new Date()),
    };
  } catch (error) {
    return { ...status, reachable: !(error instanceof Unreachable), error: messageOf(error) };
  }
}
