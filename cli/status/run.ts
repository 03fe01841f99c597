import { setTimeout as sleep } from "node:timers/promises";
import { type ClusterStatus, clusterStatus } from "../../shared/operations/status.ts";
import { type ClusterOptions, eachCluster, openCluster } from "../support/clusters.ts";
import { type Format, liveView, printData, table } from "../support/terminal.ts";

type Options = ClusterOptions & { namespace?: string; output?: Format; watch?: boolean };

const REFRESH_MS = 2000;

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
  const reloads = clusters.flatMap(({ name, reloaded = [] }) =>
    reloaded.map(({ namespace = "", workload, time, causes }) => [name, namespace, workload, time, causes]),
  );
  const tables = [
    [["CLUSTER", "STATE", "FORWARDER", "READY", ""], ...rows],
    [["CLUSTER", "NAMESPACE", "NOT READY", "REASON", "MESSAGE"], ...problems],
    [["CLUSTER", "NAMESPACE", "RELOADED", "AT", "FOR"], ...reloads],
  ];
  return tables
    .filter((lines) => lines.length > 1)
    .map((lines) => table(lines))
    .join("\n\n");
}

export async function runStatus(options: Options): Promise<void> {
  const look = (): Promise<ClusterStatus[]> =>
    eachCluster(options, (member) => clusterStatus(member, openCluster, options.namespace));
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
