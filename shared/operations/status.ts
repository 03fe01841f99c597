import { modules, readinessOf } from "../controllers/index.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { isPaused, PAUSED } from "../core/objects/marks.ts";
import type { Live } from "../core/objects/object.ts";
import { progressing } from "../core/objects/readiness.ts";
import { messageOf } from "../core/values/errors.ts";
import { HEARTBEAT_KEY, type Heartbeat, readHeartbeat } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import { Unreachable } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { modulesOf } from "../sdk/module.ts";

type Unready = { kind: string; namespace?: string; name: string; reason?: string; message?: string };

export type ClusterStatus = {
  name: string;
  reachable: boolean;
  paused: boolean;
  error?: string;
  forwarder?: Heartbeat;
  objects: number;
  notReady: Unready[];
};

function unready(live: Live): Unready[] {
  const pause = isPaused(live) ? `paused by the annotation ${PAUSED}` : findCondition(live.status, "Paused")?.message;
  const { state, reason, message } = pause ? progressing("Paused", pause) : readinessOf(live);
  const { namespace, name } = live.metadata;
  return state === "ready" ? [] : [{ kind: live.kind, namespace, name, reason, message }];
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
    const watches = modulesOf(member, modules).flatMap(({ controllers }) =>
      controllers.map((controller) => controller.for),
    );
    const [lease, ...lists] = await Promise.all([
      cluster.get(HEARTBEAT_KEY),
      ...watches.map(({ resource, selector }) => cluster.list({ ...resource, selector, namespace })),
    ]);
    const objects = [...new Map(lists.flat().map((live) => [live.metadata.uid, live])).values()];
    const notReady = objects.flatMap(unready);
    return { ...status, forwarder: readHeartbeat(lease, new Date()), objects: objects.length, notReady };
  } catch (error) {
    return { ...status, reachable: !(error instanceof Unreachable), error: messageOf(error) };
  }
}
