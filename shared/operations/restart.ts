import { randomBytes } from "node:crypto";
import { readinessOf } from "../controllers/index.ts";
import { Budgets } from "../controllers/restarts/budgets.ts";
import { fleetRestart } from "../controllers/restarts/fleet/schema.ts";
import { runName } from "../controllers/restarts/runs.ts";
import {
  namespacesOf,
  type RestartRequest,
  type RestartSpec,
  restart,
  restartSpecSchema,
  spreadFields,
} from "../controllers/restarts/schema.ts";
import { selectWorkloads, type WorkloadName } from "../controllers/restarts/selection.ts";
import { hindrance } from "../controllers/restarts/turns.ts";
import { commonNamespace, Workloads } from "../controllers/restarts/workloads.ts";
import { type Key, sameKind } from "../core/objects/object.ts";
import { failed, type Readiness } from "../core/objects/readiness.ts";
import { kinds } from "../core/objects/resources.ts";
import type { Selector } from "../core/objects/selector.ts";
import { parsePortion } from "../core/values/batches.ts";
import { parse } from "../core/values/validation.ts";
import type { Cluster, Reader } from "../sdk/contract.ts";
import { unlessForbidden } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { inParallel } from "../sdk/parallel.ts";

/**
 * One cluster's part in a restart. A row with no workload is about the cluster. `ending` is absent until it is over.
 */
export type RestartReport = {
  rows: { workload?: string; state: string; detail: string }[];
  ending?: "good" | "bad";
  failure?: Pick<Readiness, "reason" | "message">;
};

export const restartTrouble = (state: string, detail: string): RestartReport => ({
  rows: [{ state, detail }],
  ending: "bad",
});

type Wishes = { selector: Selector; allNamespaces?: boolean; maxConcurrent?: number; timeout?: string };

export function manualRestartSpec({ selector, allNamespaces, maxConcurrent, timeout }: Wishes): RestartSpec {
  return parse(restartSpecSchema, { selector, allNamespaces, maxConcurrent, timeout }, "restart");
}

export const manualRestartName = (now: Date): string => `${runName("manual", now)}-${randomBytes(3).toString("hex")}`;

/** From a list of running totals, such as `1,50%,100%`. With only a soak or gates, one cluster goes first. */
export function manualWaves({
  waves,
  soak,
  gate,
}: {
  waves?: string;
  soak?: string;
  gate?: string[];
}): RestartRequest["waves"] {
  if (!waves && !soak && !gate) return undefined;
  const counts = (waves ?? "1,100%").split(",").map((text) => parsePortion(text) ?? text);
  const given = counts.map((count, index) => ({
    count,
    gates: gate,
    soak: index < counts.length - 1 ? soak : undefined,
  }));
  return parse(spreadFields.waves, given, "--waves");
}

/** The matching workloads that the user can see. Built-in roles do not cover CloneSets, so the list may be partial. */
async function visibleWorkloads(
  cluster: Cluster,
  spec: RestartSpec,
  namespace: string,
): Promise<{ targets: WorkloadName[]; isPartial: boolean }> {
  let isPartial = false;
  const list: Reader["list"] = async (query) => {
    const found = await (sameKind(query, kinds.CloneSet) ? unlessForbidden(cluster.list(query)) : cluster.list(query));
    isPartial ||= !found;
    return found ?? [];
  };
  return { targets: await selectWorkloads({ get: cluster.get, list }, spec, namespace), isPartial };
}

export async function matchesAnyWorkload(cluster: Cluster, spec: RestartSpec, namespace: string): Promise<boolean> {
  return (await visibleWorkloads(cluster, spec, namespace)).targets.length > 0;
}

const nameOf = ({ kind, namespace, name }: WorkloadName, spec: RestartSpec): string =>
  `${namespacesOf(spec) ? `${namespace}/` : ""}${kind}/${name}`;

/** What a Restart would do to each workload now. */
export async function previewRestart(
  member: Member,
  cluster: Cluster,
  spec: RestartSpec,
  namespace: string,
): Promise<RestartReport> {
  const { targets, isPartial } = await visibleWorkloads(cluster, spec, namespace);
  if (targets.length === 0) return restartTrouble("NoWorkloads", "no workload matches");
  const budgets = await Budgets.read(cluster, { namespace, name: "", uid: "" }, commonNamespace(targets));
  const workloads = new Workloads(cluster, targets);
  const words = { Skipped: "would skip", Waiting: "would wait" };
  const rows = await inParallel(targets, async (target) => {
    const obstacle = member.paused
      ? { state: "Skipped" as const, message: "the cluster is paused" }
      : await hindrance(await workloads.get(target), spec, budgets, undefined);
    return {
      workload: nameOf(target, spec),
      state: obstacle ? words[obstacle.state] : "would restart",
      detail: obstacle?.message ?? "",
    };
  });
  const unseen = isPartial ? [{ state: "unknown", detail: "you may not list CloneSets" }] : [];
  return { rows: [...rows, ...unseen], ending: "good" };
}

export async function restartStatus(cluster: Cluster, key: Key, spec: RestartSpec): Promise<RestartReport> {
  const live = await cluster.get(key);
  if (!live) return restartTrouble("Deleted", "the Restart no longer exists");
  const { workloads = [], completionTime } = parse(restart.status, live.status ?? {}, "status");
  const { state, reason, message } = readinessOf(live);
  const rows = workloads.map((entry) => ({
    workload: nameOf(entry, spec),
    state: entry.state,
    detail: entry.message ?? "",
  }));
  // One workload's failure does not end the others' restarts, but a Restart that fails before it has chosen any is over.
  const isOver = completionTime !== undefined || (state === "failed" && rows.length === 0);
  return {
    rows: rows.length > 0 ? rows : [{ state: reason, detail: message }],
    ending: isOver ? (state === "ready" ? "good" : "bad") : undefined,
    failure: isOver && state !== "ready" ? { reason, message } : undefined,
  };
}

export type FleetRestartReport = { reports: Map<string, RestartReport>; result?: Readiness };

/** `result` is absent until the run is over. A cluster that already has its Restart is read directly. */
export async function fleetRestartStatus(
  hub: Cluster,
  key: Key,
  readCluster: (name: string) => Promise<RestartReport>,
): Promise<FleetRestartReport> {
  const live = await hub.get(key);
  if (!live) return { reports: new Map(), result: failed("Deleted", "the FleetRestart no longer exists") };
  const { clusters = [], outcomes = [], completionTime } = parse(fleetRestart.status, live.status ?? {}, "status");
  const row = (state: string, detail = ""): RestartReport => ({ rows: [{ state, detail }] });
  const reports = new Map(outcomes.map(({ name, result, message }) => [name, row(result, message)]));
  await inParallel(clusters, async ({ name, state, message, revision }) => {
    if (revision) reports.set(name, await readCluster(name));
    else if (!reports.has(name)) reports.set(name, row(state, message));
  });
  const readiness = readinessOf(live);
  return { reports, result: completionTime || readiness.state === "failed" ? readiness : undefined };
}
