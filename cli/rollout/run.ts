import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "../../shared/core/objects/object.ts";
import type { Readiness } from "../../shared/core/objects/readiness.ts";
import {
  abortRollout,
  keptRevisions,
  leftBehind,
  noSuchRollout,
  openHub,
  pauseRollout,
  promoteRollout,
  type RolloutReport,
  rolloutStatus,
  undoRollout,
} from "../../shared/operations/rollout.ts";
import { resultOf, undoResult } from "../../shared/operations/rollout-result.ts";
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

/** Draws the rollout until `judge` has a result, which becomes the exit status. */
async function follow(
  read: () => Promise<RolloutReport>,
  judge: (report: RolloutReport) => Promise<Readiness> | Readiness,
): Promise<void> {
  const view = liveView();
  for (; ; await sleep(POLL_MS)) {
    const report = await read();
    const readiness = await judge(report);
    view(drawRollout({ ...report, readiness }));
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
  if (options.watch) return follow(read, (report) => resultOf(hub, report, new Date()));
  const report = await read();
  if (options.output) printData(report.live.status ?? {}, options.output);
  else print(drawRollout(report));
}

export async function showHistory(name: string, options: ClusterOptions & { output?: Format }): Promise<void> {
  const report = await rolloutStatus(hubOf(options), name);
  if (!report) throw noSuchRollout(name);
  const kept = keptRevisions(report.status);
  if (options.output) printData(kept, options.output);
  else print(drawHistory(kept));
}

export async function runUndo(name: string, options: ClusterOptions & { to?: string; wait?: boolean }): Promise<void> {
  const hub = hubOf(options);
  const { said, ...undo } = await undoRollout(hub, name, options.to);
  print(oneLine(`${name}: ${said}`));
  if (undo.from !== undo.to)
    tell(
      oneLine(
        `warning: the spec and sources still hold revision ${undo.from}. Any edit of them, even of a timeout, rolls its content out again, so revert or mend it first`,
      ),
    );
  if (options.wait)
    await follow(
      () => existing(hub, name, options),
      (report) => undoResult(report, undo),
    );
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
