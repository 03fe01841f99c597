import { carriedKinds } from "../controllers/fleet/carried.ts";
import { historyOf } from "../controllers/fleet/history.ts";
import { FLEET_ROLLOUT } from "../controllers/fleet/names.ts";
import { isStored } from "../controllers/fleet/revisions.ts";
import type { ClusterEntry, HistoryEntry, RolloutSpec, RolloutStatus } from "../controllers/fleet/schema.ts";
import { ABORT, APPROVE, END_SOAK, fleetRollout, SKIP_GATES, UNDO } from "../controllers/fleet/schema.ts";
import { objectsOfRollout } from "../controllers/fleet/visit.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { gateVerdict } from "../core/metrics/measurements.ts";
import { PAUSED, SYSTEM_NAMESPACE } from "../core/objects/marks.ts";
import { describe, keyFor, type Live } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import { InputError, messageOf } from "../core/values/errors.ts";
import type { JsonObject } from "../core/values/json.ts";
import { check, parse } from "../core/values/validation.ts";
import { createCluster } from "../engine/write/executor.ts";
import type { Store } from "../engine/write/store.ts";
import type { Cluster } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { annotate } from "../sdk/metadata-writes.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../sdk/parallel.ts";
import { conditionReporting, isObserved } from "../sdk/reporting.ts";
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

const statusOf = (live: Live): RolloutStatus => parse(fleetRollout.status, live.status ?? {}, describe(live));

/** `spec` is absent if it is invalid. The controller then says why, and `readiness` shows that. */
export type RolloutReport = {
  live: Live;
  spec?: RolloutSpec;
  status: RolloutStatus;
  readiness: Readiness;
  gates: GateRow[];
};

export function reportOf(live: Live): RolloutReport {
  const status = statusOf(live);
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

/** `inForce`: the clusters have this revision, or are on their way to it. */
export type KeptRevision = HistoryEntry & { inForce: boolean };

export const revisionInForce = (status: RolloutStatus): string | undefined =>
  status.abandoned ? status.completedRevision : status.revision;

/** Oldest first. */
export function keptRevisions(status: RolloutStatus): KeptRevision[] {
  return historyOf(status).map((entry) => ({ ...entry, inForce: entry.revision === revisionInForce(status) }));
}

export type LeftBehind = { cluster: string; objects: Live[]; error?: string };

/** What a deleted rollout had delivered to each cluster. */
export function leftBehind(
  members: readonly Member[],
  open: (member: Member) => Cluster,
  name: string,
): Promise<LeftBehind[]> {
  const look = async (member: Member): Promise<LeftBehind> => {
    try {
      return { cluster: member.name, objects: await objectsOfRollout(open(member), name, carriedKinds(modules)) };
    } catch (error) {
      return { cluster: member.name, objects: [], error: messageOf(error) };
    }
  };
  return inParallel(members, look, CONCURRENT_CLUSTERS);
}

type Order = { annotations: JsonObject; said: string };

/** Annotates the rollout as `decide` asks, and says what that means. The controller does the rest. */
function steer(hub: Cluster, name: string, decide: (live: Live) => Order | Promise<Order>): Promise<string> {
  return rerunIfStale(async () => {
    const live = await find(hub, name);
    if (!live) throw noSuchRollout(name);
    const { annotations, said } = await decide(live);
    await annotate(hub, live, annotations);
    return said;
  });
}

const isHeldByGates = ({ state, gates }: ClusterEntry): boolean =>
  state === "Measuring" || (state === "Failed" && gateVerdict(gates).state === "Failed");

function promotion(live: Live, all: boolean): Order {
  const spec = parse(fleetRollout.spec, live.spec, describe(live));
  const { revision, phase, wave = 1, abandoned, clusters = [] } = statusOf(live);
  if (!isObserved(live, conditionReporting) || !revision)
    throw new InputError("the latest edit has not been handled yet, so there is no revision to promote");
  const skipsGates = !abandoned && clusters.some(isHeldByGates);
  if (!skipsGates && phase !== "AwaitingApproval" && phase !== "Soaking" && phase !== "Progressing")
    throw new InputError(`there is nothing to promote: the rollout is ${phase}`);
  const next = phase === "AwaitingApproval" ? wave : wave + 1;
  const approves = all || spec.waves?.[next - 1]?.approval;
  const endsSoak = phase === "Soaking";
  if (!approves && !endsSoak && !skipsGates)
    throw new InputError(`there is nothing to promote: wave ${wave} is not ready, and the next needs no approval`);
  const gated = phase === "AwaitingApproval" ? wave - 1 : wave;
  const said = [
    skipsGates && `the gates of wave ${gated} are overridden`,
    endsSoak && `the soak of wave ${wave} is ended`,
    approves && `${all ? "every wave" : `wave ${next}`} is approved`,
  ];
  return {
    annotations: {
      [APPROVE]: approves ? `${revision}/${all ? "all" : next}` : undefined,
      [SKIP_GATES]: skipsGates ? `${revision}/${gated}` : undefined,
      [END_SOAK]: endsSoak ? `${revision}/${wave}` : undefined,
    },
    said: `revision ${revision}: ${said.filter(Boolean).join(", and ")}`,
  };
}

export function promoteRollout(hub: Cluster, name: string, options: { all?: boolean } = {}): Promise<string> {
  return steer(hub, name, (live) => promotion(live, options.all ?? false));
}

export function abortRollout(hub: Cluster, name: string): Promise<string> {
  return steer(hub, name, (live) => {
    const { revision, completedRevision } = statusOf(live);
    if (!isObserved(live, conditionReporting) || !revision)
      throw new InputError("the latest edit has not been handled yet; revert it, or try again");
    if (revision === completedRevision)
      throw new InputError(`revision ${revision} has completed; to go back from it, use \`wakeline rollout undo\``);
    const then = completedRevision ? `returning to ${completedRevision}` : "there is no completed one to return to";
    // An abort is meant to act now, so it ends a pause.
    return { annotations: { [ABORT]: revision, [PAUSED]: null }, said: `revision ${revision} is aborted; ${then}` };
  });
}

function undoTarget(kept: KeptRevision[], to: string | undefined): KeptRevision {
  const earlier = kept.slice(
    0,
    Math.max(
      kept.findIndex(({ inForce }) => inForce),
      0,
    ),
  );
  const target =
    to === undefined
      ? earlier.findLast(({ outcome }) => outcome === "Completed")
      : kept.find(({ revision }) => revision === to || revision.startsWith(`${to}-`));
  const lack = to === undefined ? "no earlier revision that completed is kept" : `revision ${to} is not kept`;
  if (!target) throw new InputError(`${lack}; the kept ones are ${kept.map(({ revision }) => revision).join(", ")}`);
  if (target.outcome !== "Completed")
    throw new InputError(
      `revision ${target.revision} never passed every wave, and an undo has no waves; deploy it again`,
    );
  return target;
}

/** `from` is the revision that the spec and sources make, and `to` the one that the fleet is to have. */
export type Undo = { from: string; to: string };

/** `to` is a revision's name or number. By default it is the last that completed before the one in force. */
export async function undoRollout(hub: Cluster, name: string, to?: string): Promise<Undo & { said: string }> {
  const undo = { from: "", to: "" };
  const said = await steer(hub, name, async (live) => {
    const status = statusOf(live);
    if (!isObserved(live, conditionReporting) || !status.revision)
      throw new InputError("the latest edit has not been handled yet; revert it, or try again");
    if (readinessOf(live).reason === "InvalidInput" || readinessOf(live).reason === "InvalidSpec")
      throw new InputError(`no undo acts until this is mended: ${readinessOf(live).message}`);
    const { revision, inForce } = undoTarget(keptRevisions(status), to);
    Object.assign(undo, { from: status.revision, to: revision });
    if (inForce) return { annotations: {}, said: `revision ${revision} is in force already` };
    if (!(await isStored(hub, live, revision)))
      throw new InputError(`the Secrets of revision ${revision} are gone from ${SYSTEM_NAMESPACE}; deploy it again`);
    // Like an abort, it is meant to act now.
    return {
      annotations: { [UNDO]: `${status.revision}/${revision}`, [PAUSED]: null },
      said: `returning to revision ${revision}, until the next edit`,
    };
  });
  return { ...undo, said };
}

export function pauseRollout(hub: Cluster, name: string, paused: boolean): Promise<string> {
  return steer(hub, name, () => ({
    annotations: { [PAUSED]: paused ? "true" : null },
    said: paused ? "paused" : "resumed",
  }));
}
