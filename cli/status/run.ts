import { setTimeout as sleep } from "node:timers/promises";
import type { Application } from "../../shared/operations/overview/applications.ts";
import { applicationsAmong, clusterOverview } from "../../shared/operations/overview/overview.ts";
import { type ClusterStatus, failuresOf, readCluster, troubleOf } from "../../shared/operations/status.ts";
import { type ClusterOptions, eachCluster, readerFor } from "../support/clusters.ts";
import { type Format, liveView, printData } from "../support/terminal.ts";
import { drawApplications, drawClusters } from "./view.ts";

type Options = ClusterOptions & {
  namespace?: string;
  output?: Format;
  watch?: boolean;
  all?: boolean;
  check?: boolean;
};

const REFRESH_MS = 2000;

type Found = { clusters: ClusterStatus[]; applications?: Application[] };

async function read(options: Options): Promise<Found> {
  const { all, namespace } = options;
  if (!all)
    return {
      clusters: await eachCluster(
        options,
        async (member, { members }) => (await readCluster(member, readerFor(members), namespace)).status,
      ),
    };
  const overviews = await eachCluster(options, (member, { members }) =>
    clusterOverview(member, readerFor(members), namespace),
  );
  return { clusters: overviews.map(({ status }) => status), applications: applicationsAmong(overviews) };
}

const draw = ({ clusters, applications }: Found): string =>
  [...(applications ? [drawApplications(applications, clusters)] : []), drawClusters(clusters)].join("\n\n");

export async function runStatus(options: Options): Promise<void> {
  const show = liveView();
  while (options.watch) {
    show(draw(await read(options)));
    await sleep(REFRESH_MS);
  }
  const found = await read(options);
  if (options.output) printData(found, options.output);
  else show(draw(found));
  const isBad = (cluster: ClusterStatus): boolean =>
    options.check
      ? troubleOf(cluster) !== undefined || failuresOf(cluster).length > 0 || cluster.unread !== undefined
      : cluster.error !== undefined;
  if (found.clusters.some(isBad)) process.exitCode = 1;
}
