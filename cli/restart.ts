import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Budgets } from "../shared/controllers/restarts/budgets.ts";
import { pickClusters, REQUEST_TTL, requestRestart } from "../shared/controllers/restarts/request.ts";
import { hindrance } from "../shared/controllers/restarts/restart.ts";
import { runName } from "../shared/controllers/restarts/runs.ts";
import { type RestartSpec, restart, restartObject, restartSpecSchema } from "../shared/controllers/restarts/schema.ts";
import { selectWorkloads, targetKey } from "../shared/controllers/restarts/selection.ts";
import { findCondition } from "../shared/core/objects/conditions.ts";
import { type Manifest, refOf } from "../shared/core/objects/object.ts";
import type { Selector } from "../shared/core/objects/selector.ts";
import { messageOf } from "../shared/core/values/errors.ts";
import { parse } from "../shared/core/values/validation.ts";
import type { Member } from "../shared/sdk/member.ts";
import { inParallel } from "../shared/sdk/parallel.ts";
import { loadFleet, openCluster, pickMember, type TargetOptions } from "./target.ts";
import { liveView, oneLine, POLL_MS, print, table, tell } from "./terminal.ts";

type Options = TargetOptions & {
  selector: Selector;
  namespace?: string;
  clusterSelector?: Selector;
  maxConcurrent?: number;
  timeout?: string;
  dryRun?: boolean;
  wait?: boolean;
};

/** One cluster's part of the table. Each row is a workload, a state and a detail. */
type View = { rows: string[][]; ending?: "good" | "bad" };

/** A cluster that drops out while we wait gets this many more tries. */
const MOST_FAILED_POLLS = 3;

const trouble = (state: string, detail = ""): View => ({ rows: [["-", state, detail]], ending: "bad" });

function draw(members: Member[], views: View[]): string {
  const rows = members.flatMap((member, index) => (views[index]?.rows ?? []).map((row) => [member.name, ...row]));
  return table([["CLUSTER", "WORKLOAD", "STATE", "DETAIL"], ...rows]);
}

async function preview(member: Member, spec: RestartSpec, namespace: string): Promise<View> {
  const cluster = openCluster(member);
  const targets = await selectWorkloads(cluster, spec, namespace);
  if (targets.length === 0) return trouble("NoWorkloads", "no workload matches");
  const budgets = await Budgets.read(cluster, { namespace, name: "", uid: "" }, targets);
  const words = { Skipped: "would skip", Waiting: "would wait" };
  const rows = await inParallel(targets, async (target) => {
    const obstacle = member.paused
      ? { state: "Skipped" as const, message: "the cluster is paused" }
      : await hindrance(await cluster.get(targetKey(target)), spec, budgets, new Date());
    return [
      `${target.kind}/${target.name}`,
      obstacle ? words[obstacle.state] : "would restart",
      obstacle?.message ?? "",
    ];
  });
  return { rows, ending: "good" };
}

async function progress(member: Member, object: Manifest): Promise<View> {
  const live = await openCluster(member).get(refOf(object));
  if (!live) return trouble("Deleted", "the Restart no longer exists");
  const { workloads = [], phase, completionTime } = parse(restart.status, live.status ?? {}, "status");
  const rows = workloads.map(({ kind, name, state, message = "" }) => [`${kind}/${name}`, state, message]);
  const { reason = "Pending", message = "waiting for wakeline to pick it up" } =
    findCondition(live.status, "Ready") ?? {};
  return {
    rows: rows.length > 0 ? rows : [["-", reason, message]],
    ending: completionTime ? (phase === "Succeeded" ? "good" : "bad") : undefined,
  };
}

async function follow(members: Member[], object: Manifest): Promise<View[]> {
  const show = liveView();
  const views: View[] = [];
  const followOne = async (member: Member, index: number): Promise<void> => {
    for (let failures = 0; !views[index]?.ending; ) {
      if (views[index]) await sleep(POLL_MS);
      try {
        views[index] = await progress(member, object);
        failures = 0;
      } catch (error) {
        views[index] = {
          ...trouble("Unreachable", messageOf(error)),
          ending: ++failures > MOST_FAILED_POLLS ? "bad" : undefined,
        };
      }
      show(draw(members, views));
    }
  };
  await Promise.all(members.map(followOne));
  return views;
}

/** The Restart exists by now, so a cluster that no longer answers is no reason to fail. */
async function warnIfNoMatch(member: Member, spec: RestartSpec, namespace: string): Promise<void> {
  const targets = await selectWorkloads(openCluster(member), spec, namespace).catch(() => undefined);
  if (targets?.length === 0)
    tell(`warning: ${member.name}: no workload in ${namespace} matches, so the Restart will fail`);
}

export async function runRestart(options: Options): Promise<void> {
  const { selector, maxConcurrent, timeout } = options;
  const spec = parse(restartSpecSchema, { selector, maxConcurrent, timeout, ttlAfterFinished: REQUEST_TTL }, "restart");
  const fleet = loadFleet(options);
  const members = options.clusterSelector
    ? pickClusters(fleet.members, options.clusterSelector)
    : [pickMember(fleet, options.cluster)];
  const namespace = options.namespace ?? fleet.namespace;
  if (options.dryRun) {
    const views = await Promise.all(
      members.map((member) =>
        preview(member, spec, namespace).catch((error) => trouble("Unreachable", messageOf(error))),
      ),
    );
    print(draw(members, views));
    if (views.some(({ ending }) => ending === "bad")) process.exitCode = 1;
    return;
  }
  const object = restartObject(
    { name: `${runName("manual", new Date())}-${randomBytes(3).toString("hex")}`, namespace },
    spec,
  );
  const results = await requestRestart(members, object, openCluster);
  for (const { cluster, result, error } of results) {
    if (result === "created" || result === "exists")
      print(oneLine(`${cluster}: created Restart ${namespace}/${object.metadata.name}`));
    else tell(`${cluster}: ${error ?? "the cluster is paused in the fleet file"}`);
  }
  const started = members.filter((_, index) => ["created", "exists"].includes(results[index]?.result ?? ""));
  if (!options.wait) await Promise.all(started.map((member) => warnIfNoMatch(member, spec, namespace)));
  const views = options.wait ? await follow(started, object) : [];
  if (started.length < members.length || views.some(({ ending }) => ending === "bad")) process.exitCode = 1;
}
