import { targetOf } from "../controllers/fleet/clusters.ts";
import { storedProgress } from "../controllers/fleet/migration.ts";
import { FLEET_ROLLOUT } from "../controllers/fleet/names.ts";
import {
  fleetRollout,
  type HistoryEntry,
  type RolloutSpec,
  type RolloutStatus,
  type TakenOrder,
} from "../controllers/fleet/schema.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { carriedKinds } from "../controllers/stacks/rollout/carried.ts";
import { objectsOfRollout } from "../controllers/stacks/rollout/copies.ts";
import { describe, keyFor, type Live } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
import { InputError, messageOf } from "../core/values/errors.ts";
import { check, parse } from "../core/values/validation.ts";
import { createCluster } from "../engine/write/executor.ts";
import type { Store } from "../engine/write/store.ts";
import type { Cluster } from "../sdk/contract.ts";
import type { Member } from "../sdk/member.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../sdk/parallel.ts";
import { type GateRow, gateRows } from "./gates.ts";

/** The pause is ignored, because a paused rollout must still take a person's orders, such as to resume. */
export function openHub(members: readonly Member[], connect: (member: Member) => Store): Cluster {
  const hub = members.find((member) => member.hub);
  if (!hub) throw new InputError("the fleet file marks no cluster as the hub");
  return createCluster(connect(hub), { manager: "wakeline-cli", ignorePause: true });
}

const find = (hub: Cluster, name: string): Promise<Live | undefined> =>
  hub.get(keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, name));

export const noSuchRollout = (name: string): InputError =>
  new InputError(`the hub has no FleetRollout ${SYSTEM_NAMESPACE}/${name}`);

/** `spec` is absent if it is invalid. The controller then says why, and `readiness` shows that. */
export type RolloutReport = {
  live: Live;
  spec?: RolloutSpec;
  status: RolloutStatus;
  readiness: Readiness;
  gates: GateRow[];
};

export function reportOf(live: Live): RolloutReport {
  const stored = parse(fleetRollout.status, live.status ?? {}, describe(live));
  const status = { ...stored, history: stored.history ?? storedProgress(live, stored)?.history };
  return {
    live,
    spec: check(fleetRollout.spec, live.spec).value,
    status,
    gates: (status.clusters ?? []).flatMap((entry) => gateRows(entry.gates, entry.name)),
    readiness: readinessOf(live),
  };
}

export async function rolloutStatus(hub: Cluster, name: string): Promise<RolloutReport | undefined> {
  const live = await find(hub, name);
  return live && reportOf(live);
}

export async function existingRollout(hub: Cluster, name: string): Promise<RolloutReport> {
  const report = await rolloutStatus(hub, name);
  if (!report) throw noSuchRollout(name);
  return report;
}

/** `inForce` means that the clusters should run this revision. `seenIn` lists those last seen running it. */
export type KeptRevision = Omit<HistoryEntry, "bundle"> & { inForce: boolean; seenIn: string[]; orders: TakenOrder[] };

/** Oldest first. */
export function keptRevisions(status: RolloutStatus): KeptRevision[] {
  const { history = [], clusters = [], orders = [] } = status;
  return history.map(({ bundle: _, ...entry }) => ({
    ...entry,
    inForce: entry.revision === targetOf(status),
    seenIn: clusters.filter(({ revision }) => revision === entry.revision).map(({ name }) => name),
    orders: orders.filter(({ revision }) => revision === entry.revision),
  }));
}

export type LeftBehind = { cluster: string; objects: Live[]; error?: string };

/** What a deleted rollout had delivered to each cluster. */
export function leftBehind(
  members: readonly Member[],
  open: (member: Member) => Cluster,
  name: string,
): Promise<LeftBehind[]> {
  const findLeftBehind = async (member: Member): Promise<LeftBehind> => {
    try {
      return { cluster: member.name, objects: await objectsOfRollout(open(member), name, carriedKinds(modules)) };
    } catch (error) {
      return { cluster: member.name, objects: [], error: messageOf(error) };
    }
  };
  return inParallel(members, findLeftBehind, CONCURRENT_CLUSTERS);
}
