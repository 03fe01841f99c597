import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "../../shared/core/objects/object.ts";
import type { Readiness } from "../../shared/core/objects/readiness.ts";
import {
  existingRollout,
  keptRevisions,
  leftBehind,
  noSuchRollout,
  openHub,
  type RolloutReport,
  rolloutStatus,
} from "../../shared/operations/rollout.ts";
import { giveOrder, intentOfRequest, type OrderRequest } from "../../shared/operations/rollout-orders.ts";
import { resultOf, undoResult } from "../../shared/operations/rollout-result.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { type ClusterOptions, connect, loadFleet, openCluster } from "../support/clusters.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "../support/terminal.ts";
import { drawHistory, drawRollout } from "./view.ts";

const hubOf = (options: ClusterOptions): Cluster => openHub(loadFleet(options).members, connect);

const hubName = (options: ClusterOptions): string | undefined =>
  loadFleet(options).members.find(({ hub }) => hub)?.name;

async function showLeftBehind(name: string, options: ClusterOptions): Promise<void> {
  for (const { cluster, objects, error } of await leftBehind(loadFleet(options).members, openCluster, name)) {
    if (error) tell(`warning: ${cluster}: ${error}`);
    for (const live of objects) print(oneLine(`${cluster}: left behind: ${describe(live)}`));
  }
}

/** Draws the rollout until `judge` has a result, which becomes the exit status. */
async function follow(
  hub: string | undefined,
  read: () => Promise<RolloutReport>,
  judge: (report: RolloutReport) => Promise<Readiness> | Readiness,
): Promise<void> {
  const view = liveView();
  for (; ; await sleep(POLL_MS)) {
    const report = await read();
    const readiness = await judge(report);
    view(drawRollout({ ...report, readiness }, hub));
    if (readiness.state === "failed") process.exitCode = 1;
    if (readiness.state !== "progressing") return;
  }
}

async function existing(
  hub: Cluster,
  name: string,
  options: ClusterOptions & { output?: Format },
): Promise<RolloutReport> {
  const report = await rolloutStatus(hub, name);
  if (report) return report;
  if (!options.output) await showLeftBehind(name, options);
  throw noSuchRollout(name);
}

export async function showRollout(
  name: string,
  options: ClusterOptions & { watch?: boolean; output?: Format },
): Promise<void> {
  const hub = hubOf(options);
  const read = (): Promise<RolloutReport> => existing(hub, name, options);
  if (options.watch) return follow(hubName(options), read, (report) => resultOf(hub, report, new Date()));
  const report = await read();
  if (options.output) printData(report.live.status ?? {}, options.output);
  else print(drawRollout(report, hubName(options)));
}

export async function showHistory(name: string, options: ClusterOptions & { output?: Format }): Promise<void> {
  const { status } = await existingRollout(hubOf(options), name);
  const kept = keptRevisions(status);
  if (options.output) printData(kept, options.output);
  else print(drawHistory(kept, status.phase));
}

export async function runOrder(
  verb: OrderRequest["verb"],
  name: string,
  options: ClusterOptions & Omit<OrderRequest, "verb"> & { wait?: boolean; timeout?: number },
): Promise<void> {
  const hub = hubOf(options);
  const { order, said, warning } = await giveOrder(
    hub,
    name,
    (report) => intentOfRequest(report, { ...options, verb }),
    options.timeout,
  );
  print(oneLine(`${name}: ${said}`));
  if (warning) tell(`warning: ${warning}`);
  if (options.wait)
    await follow(
      hubName(options),
      () => existing(hub, name, options),
      (report) => {
        const to = order.to ?? report.status.completedRevision;
        return to === undefined ? report.readiness : undoResult(report, { to });
      },
    );
}
