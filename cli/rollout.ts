import { setTimeout as sleep } from "node:timers/promises";
import { carriedKinds } from "../shared/controllers/fleet/carried.ts";
import { objectsOfRollout } from "../shared/controllers/fleet/delivery.ts";
import { FLEET_ROLLOUT } from "../shared/controllers/fleet/names.ts";
import { ABORT, APPROVE, END_SOAK, fleetRollout } from "../shared/controllers/fleet/schema.ts";
import { modules, readinessOf } from "../shared/controllers/index.ts";
import { PAUSED, SYSTEM_NAMESPACE } from "../shared/core/objects/marks.ts";
import { describe, keyFor, type Live } from "../shared/core/objects/object.ts";
import { InputError, messageOf } from "../shared/core/values/errors.ts";
import type { JsonObject } from "../shared/core/values/json.ts";
import { parse } from "../shared/core/values/validation.ts";
import { createCluster } from "../shared/engine/write/executor.ts";
import type { Cluster } from "../shared/sdk/contract.ts";
import { rerunIfStale } from "../shared/sdk/failures.ts";
import { annotate } from "../shared/sdk/metadata-writes.ts";
import { conditionReporting, isObserved } from "../shared/sdk/reporting.ts";
import { drawRollout, type ParsedRollout } from "./rollout-view.ts";
import { connect, loadFleet, openCluster, type TargetOptions } from "./target.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "./terminal.ts";

/** A person's word must reach a paused rollout. */
function openHub(options: TargetOptions): Cluster {
  const hub = loadFleet(options).members.find((member) => member.hub);
  if (!hub) throw new InputError("the fleet file marks no cluster as the hub");
  return createCluster(connect(hub), { manager: "wakeline-cli", ignorePause: true });
}

const find = (hub: Cluster, name: string): Promise<Live | undefined> =>
  hub.get(keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, name));

const missing = (name: string): InputError => new InputError(`the hub has no FleetRollout ${SYSTEM_NAMESPACE}/${name}`);

function toRollout(live: Live): ParsedRollout {
  const place = describe(live);
  return {
    live,
    spec: parse(fleetRollout.spec, live.spec, place),
    status: parse(fleetRollout.status, live.status ?? {}, place),
  };
}

async function showLeftBehind(name: string, options: TargetOptions): Promise<void> {
  const reports = loadFleet(options).members.map(async (member) => {
    try {
      const objects = await objectsOfRollout(openCluster(member), name, carriedKinds(modules));
      return objects.map((live) => `${member.name}: left behind: ${describe(live)}`);
    } catch (error) {
      tell(`warning: ${member.name}: ${messageOf(error)}`);
      return [];
    }
  });
  for (const line of (await Promise.all(reports)).flat()) print(oneLine(line));
}

/** The exit status, once the rollout will go no further by itself. */
function ending({ live }: ParsedRollout): number | undefined {
  return { ready: 0, failed: 1, progressing: undefined }[readinessOf(live).state];
}

export async function showRollout(
  name: string,
  options: TargetOptions & { watch?: boolean; output?: Format },
): Promise<void> {
  const hub = openHub(options);
  const view = liveView();
  for (;;) {
    const live = await find(hub, name);
    if (!live) {
      if (!options.output) await showLeftBehind(name, options);
      throw missing(name);
    }
    if (options.output) return printData(live.status ?? {}, options.output);
    const rollout = toRollout(live);
    view(drawRollout(rollout));
    if (!options.watch) return;
    process.exitCode = ending(rollout);
    if (process.exitCode !== undefined) return;
    await sleep(POLL_MS);
  }
}

type Order = { annotations: JsonObject; said: string };

async function steer(name: string, options: TargetOptions, decide: (live: Live) => Order): Promise<void> {
  const hub = openHub(options);
  await rerunIfStale(async () => {
    const live = await find(hub, name);
    if (!live) throw missing(name);
    const { annotations, said } = decide(live);
    await annotate(hub, live, annotations);
    print(oneLine(`${name}: ${said}`));
  });
}

function promotion(live: Live, all: boolean): Order {
  const { spec, status: { revision, phase, wave = 1 } = {} } = toRollout(live);
  if (!isObserved(live, conditionReporting) || !revision)
    throw new InputError("the latest edit has not been handled yet, so there is no revision to promote");
  if (phase !== "AwaitingApproval" && phase !== "Soaking" && phase !== "Progressing")
    throw new InputError(`there is nothing to promote: the rollout is ${phase}`);
  const next = phase === "AwaitingApproval" ? wave : wave + 1;
  const approves = all || spec.waves?.[next - 1]?.approval;
  const endsSoak = phase === "Soaking";
  if (!approves && !endsSoak)
    throw new InputError(`there is nothing to promote: wave ${wave} is not ready, and the next needs no approval`);
  const said = [
    endsSoak && `the soak of wave ${wave} is ended`,
    approves && `${all ? "every wave" : `wave ${next}`} is approved`,
  ];
  return {
    annotations: {
      [APPROVE]: approves ? `${revision}/${all ? "all" : next}` : undefined,
      [END_SOAK]: endsSoak ? `${revision}/${wave}` : undefined,
    },
    said: `revision ${revision}: ${said.filter(Boolean).join(", and ")}`,
  };
}

export function promoteRollout(name: string, options: TargetOptions & { all?: boolean }): Promise<void> {
  return steer(name, options, (live) => promotion(live, options.all ?? false));
}

export function abortRollout(name: string, options: TargetOptions): Promise<void> {
  return steer(name, options, (live) => {
    const { revision, completedRevision } = toRollout(live).status ?? {};
    if (!isObserved(live, conditionReporting) || !revision)
      throw new InputError("the latest edit has not been handled yet; revert it, or try again");
    if (revision === completedRevision)
      throw new InputError(`revision ${revision} has completed; to go back from it, revert the edit`);
    const then = completedRevision ? `returning to ${completedRevision}` : "there is no completed one to return to";
    // An abort is meant to act now, so it ends a pause.
    return { annotations: { [ABORT]: revision, [PAUSED]: null }, said: `revision ${revision} is aborted; ${then}` };
  });
}

export function setPaused(name: string, paused: boolean, options: TargetOptions): Promise<void> {
  return steer(name, options, () => ({
    annotations: { [PAUSED]: paused ? "true" : null },
    said: paused ? "paused" : "resumed",
  }));
}
