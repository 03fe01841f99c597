import { setTimeout as sleep } from "node:timers/promises";
import { modules, readinessOf } from "../shared/controllers/index.ts";
import { findCondition } from "../shared/core/objects/conditions.ts";
import { isPaused, PAUSED } from "../shared/core/objects/marks.ts";
import type { Live } from "../shared/core/objects/object.ts";
import { progressing } from "../shared/core/objects/readiness.ts";
import { messageOf } from "../shared/core/values/errors.ts";
import { HEARTBEAT_KEY, type Heartbeat, readHeartbeat } from "../shared/engine/watch/heartbeat.ts";
import { Unreachable } from "../shared/sdk/failures.ts";
import type { Member } from "../shared/sdk/member.ts";
import { modulesOf } from "../shared/sdk/module.ts";
import { eachCluster } from "./each-cluster.ts";
import { openCluster, type TargetOptions } from "./target.ts";
import { type Format, liveView, printData, table } from "./terminal.ts";

type Options = TargetOptions & { namespace?: string; output?: Format; watch?: boolean };

type Unready = { kind: string; namespace?: string; name: string; reason?: string; message?: string };

type ClusterStatus = {
  name: string;
  reachable: boolean;
  paused: boolean;
  error?: string;
  forwarder?: Heartbeat;
  objects: number;
  notReady: Unready[];
};

const REFRESH_MS = 2000;

function unready(live: Live): Unready[] {
  const pause = isPaused(live) ? `paused by the annotation ${PAUSED}` : findCondition(live.status, "Paused")?.message;
  const { state, reason, message } = pause ? progressing("Paused", pause) : readinessOf(live);
  const { namespace, name } = live.metadata;
  return state === "ready" ? [] : [{ kind: live.kind, namespace, name, reason, message }];
}

async function inspect(member: Member, namespace: string | undefined): Promise<ClusterStatus> {
  const status: ClusterStatus = { name: member.name, reachable: true, paused: member.paused, objects: 0, notReady: [] };
  try {
    const cluster = openCluster(member);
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

function draw(clusters: ClusterStatus[]): string {
  const stateOf = ({ reachable, error, paused }: ClusterStatus): string =>
    !reachable ? "unreachable" : error ? "error" : paused ? "paused" : "reachable";
  const beatOf = ({ forwarder }: ClusterStatus): string => {
    if (!forwarder) return "-";
    return forwarder.alive ? "alive" : forwarder.lastBeat ? `silent since ${forwarder.lastBeat}` : "never seen";
  };
  const rows = clusters.map((cluster) => {
    const { name, objects, notReady, error } = cluster;
    return [
      name,
      stateOf(cluster),
      beatOf(cluster),
      error ? "-" : `${objects - notReady.length}/${objects}`,
      error ?? "",
    ];
  });
  const problems = clusters.flatMap((cluster) =>
    cluster.notReady.map(({ kind, namespace = "", name, reason = "", message = "" }) => [
      cluster.name,
      namespace,
      `${kind}/${name}`,
      reason,
      message,
    ]),
  );
  const overview = table([["CLUSTER", "STATE", "FORWARDER", "READY", ""], ...rows]);
  return problems.length === 0
    ? overview
    : `${overview}\n\n${table([["CLUSTER", "NAMESPACE", "NOT READY", "REASON", "MESSAGE"], ...problems])}`;
}

export async function runStatus(options: Options): Promise<void> {
  const look = (): Promise<ClusterStatus[]> => eachCluster(options, (member) => inspect(member, options.namespace));
  const show = liveView();
  while (options.watch) {
    show(draw(await look()));
    await sleep(REFRESH_MS);
  }
  const clusters = await look();
  if (options.output) printData({ clusters }, options.output);
  else show(draw(clusters));
  if (clusters.some(({ error }) => error !== undefined)) process.exitCode = 1;
}
