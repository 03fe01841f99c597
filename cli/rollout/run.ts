import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "../../shared/core/objects/object.ts";
import {
  abortRollout,
  keptRevisions,
  leftBehind,
  noSuchRollout,
  openHub,
  pauseRollout,
  promoteRollout,
  rolloutStatus,
  undoRollout,
} from "../../shared/operations/rollout.ts";
import { resultOf } from "../../shared/operations/rollout-result.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { type ClusterOptions, connect, loadFleet, openCluster } from "../support/clusters.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "../support/terminal.ts";
import { drawHistory, drawRollout } from "./view.ts";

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
    const readiness = options.watch ? await resultOf(hub, report, new Date()) : report.readiness;
    view(drawRollout({ ...report, readiness }));
    if (options.watch && readiness.state === "failed") process.exitCode = 1;
    if (!options.watch || readiness.state !== "progressing") return;
  }
}

export async function showHistory(name: string, options: ClusterOptions & { output?: Format }): Promise<void> {
  const report = await rolloutStatus(hubOf(options), name);
  if (!report) throw noSuchRollout(name);
  const kept = keptRevisions(report.status);
  if (options.output) printData(kept, options.output);
  else print(drawHistory(kept));
}

export async function runUndo(name: string, options: ClusterOptions & { to?: string }): Promise<void> {
  print(oneLine(`${name}: ${await undoRollout(hubOf(options), name, options.to)}`));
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
