import { setTimeout as sleep } from "node:timers/promises";
import { modules } from "../shared/controllers/index.ts";
import { findCondition } from "../shared/core/objects/conditions.ts";
import { isPaused, PAUSED } from "../shared/core/objects/marks.ts";
import type { Live } from "../shared/core/objects/object.ts";
import { messageOf } from "../shared/core/values/errors.ts";
import { type Member, modulesOf } from "../shared/engine/fleet-file/parse.ts";
import { HEARTBEAT_KEY, type Heartbeat, readHeartbeat } from "../shared/engine/watch/heartbeat.ts";
import { Unreachable } from "../shared/sdk/failures.ts";
import type { SubjectWatch } from "../shared/sdk/module.ts";
import { readinessOf } from "../shared/sdk/reporting.ts";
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

function unready(live: Live, { reporting }: SubjectWatch): Unready[] {
  const pause = isPaused(live) ? `paused by the annotation ${PAUSED}` : findCondition(live.status, "Paused")?.message;
  const { ready, reason, message } = pause
    ? { ready: false, reason: "Paused", message: pause }
    : readinessOf(live, reporting);
  return ready
    ? []
    : [{ kind: live.kind, namespace: live.metadata.namespace, name: live.metadata.name, reason, message }];
}

async function inspect(member: Member, namespace: string | undefined): Promise<ClusterStatus> {
  const status: ClusterStatus = { name: member.name, reachable: true, paused: member.paused, objects: 0, notReady: [] };
  try {
    const cluster = openCluster(member);
    const watches = modulesOf(member, modules).flatMap(({ subjects }) => subjects);
    const [lease, ...lists] = await Promise.all([
      cluster.get(HEARTBEAT_KEY),
      ...watches.map(({ resource, selector }) => cluster.list({ ...resource, selector, namespace })),
    ]);
    const notReady = watches.flatMap((watch, index) => lists[index]?.flatMap((live) => unready(live, watch)) ?? []);
    return { ...status, forwarder: readHeartbeat(lease, new Date()), objects: lists.flat().length, notReady };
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
