import { FLEET_ROLLOUT } from "../../controllers/fleet/names.ts";
import type { HistoryEntry, Wave } from "../../controllers/fleet/schema.ts";
import { BATCH_RELEASE } from "../../controllers/releases/names.ts";
import { workloadRefOf } from "../../controllers/releases/release.ts";
import { isPaused } from "../../core/objects/marks.ts";
import { formatKey, type GroupKind, type Key, keyOf, type Live, sameKind } from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { InputError } from "../../core/values/errors.ts";
import { at, digest } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { GateRow } from "../gates.ts";
import { abortRelease, promoteRelease, releaseStatus, type Steered } from "../release.ts";
import { abortRollout, pauseRollout, promoteRollout, type RolloutReport, rolloutStatus } from "../rollout.ts";
import { shownReadiness } from "../status.ts";
import { byUrgency, entryState } from "./applications.ts";
import { type BatchRow, batchRows } from "./batches.ts";

// A rollout and a release as a page shows them, and the orders that it can give.

export type Offer = { verb: "promote" | "abort" | "pause" | "resume"; effect: string; command: string };

/** `step` says where the work stood when the orders were offered. An order is refused if it has moved on since. */
type Steerable = Readiness & { revision?: string; step: string; offers: Offer[]; gates: GateRow[] };

export type WaveView = {
  number: number;
  terms: string[];
  state: Readiness["state"] | "waiting";
  /** What it waits for, or how it ended. */
  words: string;
  clusters: {
    name: string;
    state: Readiness["state"] | "waiting";
    reason: string;
    revision?: string;
    message?: string;
  }[];
};

export type RolloutView = Steerable & {
  waves: WaveView[];
  history: HistoryEntry[];
  completedRevision?: string;
  warnings: string[];
};

export type ReleaseView = Steerable & { workload: string; stableRevision?: string; batches: BatchRow[] };

const rolloutStep = (live: Live): string =>
  digest([live.metadata.uid, ...["revision", "wave", "phase"].map((field) => at(live, "status", field) ?? null)]);

const releaseStep = (live: Live): string =>
  digest([
    live.metadata.uid,
    at(live, "status", "updateRevision") ?? null,
    at(live, "status", "canaryStatus", "currentBatch") ?? null,
  ]);

export function waveTerms({ approval, soak, maxConcurrent, gates }: Wave): string[] {
  const terms = [
    approval && "needs approval",
    maxConcurrent && `${maxConcurrent} at a time`,
    soak && `soak ${soak}`,
    gates?.length && `gates ${gates.join(" ")}`,
  ];
  return terms.filter((term) => typeof term === "string");
}

function waveView(wave: Wave, number: number, { status, readiness }: RolloutReport): WaveView {
  const { phase, wave: present = 1, abandoned } = status;
  const entries = status.clusters?.filter((entry) => entry.wave === number) ?? [];
  const clusters = entries
    .map((entry) => ({ ...entry, state: entryState(entry), reason: entry.state }))
    .sort(byUrgency)
    .map(({ name, state, reason, revision, message }) => ({
      name,
      state: reason === "Pending" ? ("waiting" as const) : state,
      reason,
      revision,
      message,
    }));
  const view = (state: WaveView["state"], words: string): WaveView => ({
    number,
    terms: waveTerms(wave),
    state,
    words,
    clusters,
  });
  const unwell = clusters.filter(({ state }) => state === "failed").length;
  if (phase !== "Complete" && number > present)
    return view("waiting", abandoned ? "Never begun" : `Waits for wave ${present}`);
  if (abandoned)
    return number === present
      ? view("failed", `Given up, since ${abandoned}`)
      : view("waiting", phase === "RolledBack" ? "Rolled back" : "Given up");
  if (phase === "Complete" || number < present)
    return unwell > 0 ? view("failed", `Passed, but ${unwell} of its clusters are not well`) : view("ready", "Passed");
  return view(readiness.state, phase === "AwaitingApproval" ? "Waits for approval" : readiness.message);
}

/** What an order would do, from running it against a cluster that stores nothing. It is not offered if it is refused. */
async function offer(
  verb: Offer["verb"],
  command: string,
  cluster: Cluster,
  order: (cluster: Cluster) => Promise<string>,
): Promise<Offer[]> {
  const write: Cluster["write"] = async (change) => ({
    result: "unchanged",
    live: ("live" in change && change.live) as Live,
  });
  try {
    return [{ verb, command, effect: await order({ ...cluster, write }) }];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

const ROLLOUT_ORDERS: Record<Offer["verb"], (hub: Cluster, name: string) => Promise<string>> = {
  promote: (hub, name) => promoteRollout(hub, name),
  abort: abortRollout,
  pause: (hub, name) =>
    pauseRollout(hub, name, true).then(() => "nothing more is written to any cluster until it is resumed"),
  resume: (hub, name) => pauseRollout(hub, name, false).then(() => "it goes on from where it stands"),
};

const wordsOf = ({ words, warning }: Steered): string => [words, warning].filter(Boolean).join("; ");

const RELEASE_ORDERS: Partial<Record<Offer["verb"], (cluster: Cluster, key: Key) => Promise<string>>> = {
  promote: (cluster, key) => promoteRelease(cluster, key).then(wordsOf),
  abort: (cluster, key) => abortRelease(cluster, key).then(wordsOf),
};

/** Answers reads of `live` from the copy at hand, so that trying several orders costs no more requests. */
const knowing = (cluster: Cluster, live: Live): Cluster => ({
  ...cluster,
  get: async (ref, options) => (formatKey(ref) === formatKey(keyOf(live)) ? live : cluster.get(ref, options)),
});

export async function rolloutView(hub: Cluster, name: string): Promise<RolloutView | undefined> {
  const report = await rolloutStatus(hub, name);
  if (!report) return undefined;
  const { live, spec, status, gates } = report;
  const verbs: Offer["verb"][] = [
    ...(status.abandoned ? [] : (["promote", "abort"] as const)),
    isPaused(live) ? "resume" : "pause",
  ];
  const offers = verbs.map((verb) =>
    offer(verb, `wakeline rollout ${verb} ${name}`, knowing(hub, live), (trial) => ROLLOUT_ORDERS[verb](trial, name)),
  );
  const waves =
    spec?.waves ??
    Array.from({ length: Math.max(1, ...(status.clusters ?? []).map(({ wave = 1 }) => wave)) }, () => ({}));
  return {
    ...shownReadiness(live),
    revision: status.revision,
    completedRevision: status.completedRevision,
    step: rolloutStep(live),
    offers: (await Promise.all(offers)).flat(),
    gates,
    waves: waves.map((wave, index) => waveView(wave, index + 1, report)),
    history: (status.history ?? []).toReversed(),
    warnings: status.warnings ?? [],
  };
}

export async function releaseDetails(member: Member, cluster: Cluster, key: Key): Promise<ReleaseView | undefined> {
  const live = await cluster.get(key);
  const { found, gates = [] } = live ? await releaseStatus(knowing(cluster, live), key) : {};
  if (!live || !found) return undefined;
  const commandOf = (verb: string): string =>
    `wakeline release ${verb} batchrelease/${key.name} -n ${key.namespace} --cluster ${member.name}`;
  const offers = (["promote", "abort"] as const).map((verb) =>
    offer(
      verb,
      commandOf(verb),
      knowing(cluster, live),
      async (trial) => (await RELEASE_ORDERS[verb]?.(trial, key)) ?? "",
    ),
  );
  return {
    ...shownReadiness(live),
    workload: `${workloadRefOf(live)?.kind}/${workloadRefOf(live)?.name}`,
    revision: found.status.updateRevision,
    stableRevision: found.status.stableRevision,
    step: releaseStep(live),
    offers: found.release.isAborted ? [] : (await Promise.all(offers)).flat(),
    gates,
    batches: batchRows(found.release, found.status),
  };
}

/** An order reads its object and writes it under that version, so a check of each read leaves no gap. */
function stillAt(cluster: Cluster, type: GroupKind, step: string, stepOf: (live: Live) => string): Cluster {
  const get: Cluster["get"] = async (ref, options) => {
    const live = await cluster.get(ref, options);
    if (live && sameKind(ref, type) && stepOf(live) !== step)
      throw new InputError("it has moved on since you were asked, so nothing was done; look again");
    return live;
  };
  return { ...cluster, get };
}

export function orderRollout(hub: Cluster, name: string, verb: Offer["verb"], step: string): Promise<string> {
  return ROLLOUT_ORDERS[verb](stillAt(hub, FLEET_ROLLOUT, step, rolloutStep), name);
}

export async function orderRelease(cluster: Cluster, key: Key, verb: Offer["verb"], step: string): Promise<string> {
  const order = RELEASE_ORDERS[verb];
  if (!order) throw new InputError(`a release has no order ${verb}`);
  return order(stillAt(cluster, BATCH_RELEASE, step, releaseStep), key);
}
