import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "../../shared/core/objects/object.ts";
import {
  abortRollout,
  leftBehind,
  noSuchRollout,
  openHub,
  pauseRollout,
  promoteRollout,
  rolloutStatus,
} from "../../shared/operations/rollout.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { type ClusterOptions, connect, loadFleet, openCluster } from "../support/clusters.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "../support/terminal.ts";
import { drawRollout } from "./view.ts";

const hubOf = (options: ClusterOptions): Cluster => openHub(loadFleet(options).members, connect);

async function showLeftBehind(name: string, options: ClusterOptions): Promise<void> {
  for (const { cluster, objects, error } of await leftBehind(loadFleet(options).members, openCluster, name)) {
    if (error) tell(`warning: ${cluster}: ${error}`);
    for (const live of objects) print(oneLine(`${cluster}: left behind: ${describe(live)}`));
  }
}

export async function showRollout(
  name: string,
  options: ClusterOptions & { watch?: boolean; output?: Format },
): Promise<void> {
  const hub = hubOf(options);
  const view = liveView();
  for (; ; await sleep(POLL_MS)) {
    const report = await rolloutStatus(hub, name);
    if (!report) {
      if (!options.output) await showLeftBehind(name, options);
      throw noSuchRollout(name);
    }
    if (options.output) return printData(report.live.status ?? {}, options.output);
    view(drawRollout(report));
    if (options.watch && report.readiness.state === "failed") process.exitCode = 1;
    if (!options.watch || report.readiness.state !== "progressing") return;
  }
}

export async function runPromote(name: string, options: ClusterOptions & { all?: boolean }): Promise<void> {
  print(oneLine(`${name}: ${await promoteRollout(hubOf(options), name, options)}`));
}

export async function runAbort(name: string, options: ClusterOptions): Promise<void> {
  print(oneLine(`${name}: ${await abortRollout(hubOf(options), name)}`));
}

export async function setPaused(name: string, paused: boolean, options: ClusterOptions): Promise<void> {
  print(oneLine(`${name}: ${await pauseRollout(hubOf(options), name, paused)}`));
}
