import { setTimeout as sleep } from "node:timers/promises";
import { RESTART } from "../../shared/controllers/restarts/names.ts";
import { pickClusters, placeRequest, submit } from "../../shared/controllers/restarts/request.ts";
import type { RestartRequest, RestartSpec } from "../../shared/controllers/restarts/schema.ts";
import { describe, isKind, keyFor, keyOf, type Manifest } from "../../shared/core/objects/object.ts";
import type { Selector } from "../../shared/core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import {
  fleetRestartStatus,
  manualRestartName,
  manualRestartSpec,
  manualWaves,
  matchesAnyWorkload,
  previewRestart,
  type RestartReport,
  restartStatus,
  restartTrouble,
} from "../../shared/operations/restart.ts";
import { whoAmI } from "../../shared/operations/rollout-orders.ts";
import { wordForTrouble } from "../../shared/sdk/failures.ts";
import { dialsOut, type Member } from "../../shared/sdk/member.ts";
import { type ClusterOptions, hubAmong, loadFleet, openCluster, pickMember, readerFor } from "../support/clusters.ts";
import { drawFailure, placeOf } from "../support/diagnosis.ts";
import { UsageError } from "../support/options.ts";
import { liveView, oneLine, POLL_MS, print, table, tell } from "../support/terminal.ts";

type Options = ClusterOptions & {
  selector: Selector;
  namespace?: string;
  allNamespaces?: boolean;
  clusterSelector?: Selector;
  waves?: string;
  soak?: string;
  gate?: string[];
  maxConcurrent?: number;
  timeout?: string;
  dryRun?: boolean;
  wait?: boolean;
};

/** A user is waiting for the result, so give up soon on a cluster that is paused or unreachable. */
const MANUAL_PATIENCE = "5m";

/** A cluster that drops out while we wait gets this many more tries. */
const MOST_FAILED_POLLS = 3;

const UNSEEN: RestartReport = {
  rows: [{ state: "Unknown", detail: "it dials out, so its workloads cannot be seen from here" }],
};

function draw(members: Member[], views: RestartReport[]): string {
  const rows = members.flatMap((member, index) =>
    (views[index]?.rows ?? []).map(({ workload = "-", state, detail }) => [member.name, workload, state, detail]),
  );
  return table([["CLUSTER", "WORKLOAD", "STATE", "DETAIL"], ...rows]);
}

const troubleReport = (error: unknown): RestartReport => restartTrouble(wordForTrouble(error), messageOf(error));

/** Redraws until `read` says that the run is over. Returns whether it succeeded. */
async function follow(
  members: Member[],
  read: () => Promise<{ views: RestartReport[]; isGood?: boolean }>,
): Promise<boolean> {
  const show = liveView();
  for (let failures = 0; ; await sleep(POLL_MS)) {
    try {
      const { views, isGood } = await read();
      failures = 0;
      show(draw(members, views));
      if (isGood !== undefined) return isGood;
    } catch (error) {
      show(
        draw(
          members,
          members.map(() => troubleReport(error)),
        ),
      );
      if (++failures > MOST_FAILED_POLLS) return false;
    }
  }
}

async function followRun(members: Member[], home: Member, object: Manifest, request: RestartRequest): Promise<boolean> {
  const read = (member: Member): Promise<RestartReport> =>
    restartStatus(readerFor([home])(member), keyFor(RESTART, request.namespace, request.name), request.restart);
  let failure: { reason: string; message: string } | undefined;
  const isGood = await follow(members, async () => {
    if (isKind(object, RESTART)) {
      const view = await read(home);
      failure = view.failure;
      return { views: [view], isGood: view.ending && view.ending === "good" };
    }
    const { reports, result } = await fleetRestartStatus(openCluster(home), keyOf(object), (name) =>
      read(members.find((member) => member.name === name) ?? home).catch(troubleReport),
    );
    if (result?.state === "failed") failure = result;
    return {
      views: members.map(({ name }) => reports.get(name) ?? { rows: [] }),
      isGood: result && result.state === "ready",
    };
  });
  if (failure) tell(`error: ${drawFailure(failure, placeOf(object, home.name))}`);
  return isGood;
}

/** The Restart exists by now, so a cluster that no longer answers is no reason to fail. */
async function warnIfNoMatch(member: Member, spec: RestartSpec, namespace: string): Promise<void> {
  if (dialsOut(member)) return;
  const matches = await matchesAnyWorkload(openCluster(member), spec, namespace).catch(() => true);
  if (!matches) tell(`warning: ${member.name}: no workload in ${namespace} matches, so the Restart will fail`);
}

export async function runRestart(options: Options): Promise<void> {
  const spec = manualRestartSpec(options);
  const fleet = loadFleet(options);
  const members = options.clusterSelector
    ? pickClusters(fleet.members, options.clusterSelector)
    : [pickMember(fleet, options.cluster)];
  const namespace = options.allNamespaces ? SYSTEM_NAMESPACE : (options.namespace ?? fleet.namespace);
  const waves = manualWaves(options);
  if (waves && !options.clusterSelector) throw new UsageError("--waves, --soak and --gate need --cluster-selector");
  if (options.dryRun) {
    const views = await Promise.all(
      members.map(async (member) =>
        dialsOut(member) ? UNSEEN : previewRestart(member, openCluster(member), spec, namespace).catch(troubleReport),
      ),
    );
    print(draw(members, views));
    if (views.some(({ ending }) => ending === "bad")) process.exitCode = 1;
    return;
  }
  const [now, first = members[0] as Member] = [new Date(), members.find(({ hub }) => hub)];
  const by = await whoAmI(dialsOut(first) ? hubAmong(fleet.members) : openCluster(first)).catch(() => "unknown");
  const { clusterSelector = {} } = options;
  const request = {
    name: manualRestartName(now),
    namespace,
    restart: spec,
    clusterSelector,
    waves,
    startingDeadline: MANUAL_PATIENCE,
    cause: `by hand: ${by}`,
  };
  if (!options.clusterSelector && dialsOut(first))
    throw new InputError(
      `${first.name} dials out, so its restart goes through the hub: pick it by its labels, with --cluster-selector`,
    );
  const { home, object } = placeRequest(request, options.clusterSelector ? fleet : { members }, now);
  const { result, error } = await submit(home, object, openCluster);
  if (result === "failed" || result === "paused") {
    tell(`${home.name}: ${error ?? "the cluster is paused in the fleet file"}`);
    process.exitCode = 1;
    return;
  }
  print(oneLine(`${home.name}: created ${describe(object)}`));
  if (!options.wait) await Promise.all(members.map((member) => warnIfNoMatch(member, spec, namespace)));
  else if (!(await followRun(members, home, object, request))) process.exitCode = 1;
}
