import type { Wave } from "../../controllers/fleet/schema.ts";
import { describeOrder, revisionsOfCluster, withVersions } from "../../controllers/fleet/versions.ts";
import { BATCH_RELEASE } from "../../controllers/releases/names.ts";
import { workloadRefOf } from "../../controllers/releases/release.ts";
import { formatKey, idOf, type Key, type Live, sameKind } from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { groupBy } from "../../core/values/groups.ts";
import { at, digest } from "../../core/values/json.ts";
import { shellWord } from "../../core/values/text.ts";
import type { Cluster } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { GateRow } from "../gates.ts";
import { abortRelease, promoteRelease, releaseStatus, type Steered, takenUp } from "../release.ts";
import { type KeptRevision, keptRevisions, type RolloutReport, rolloutStatus } from "../rollout.ts";
import { giveOrder, intentOfRequest, type OrderRequest, TAKE_UP_TIMEOUT_MS } from "../rollout-orders.ts";
import { shownReadiness } from "../status.ts";
import { byUrgency, entryState } from "./applications.ts";
import { type BatchRow, batchRows } from "./batches.ts";

// The details of a rollout or a release for the UI, and the orders (promote, abort and so on) that it offers.

export const OFFERED_VERBS = ["promote", "skip gates", "abort", "retry", "pause", "resume"] as const;

export type Offer = { verb: (typeof OFFERED_VERBS)[number]; effect: string; command: string };

/** `step` identifies how far the work was when the orders were offered. An order is refused if that has changed. */
type Steerable = Readiness & { revision?: string; step: string; offers: Offer[]; gates: GateRow[] };

export type WaveView = {
  number: number;
  terms: string[];
  state: Readiness["state"] | "waiting" | "unknown";
  /** What it waits for, or how it ended. */
  words: string;
  clusters: {
    name: string;
    state: Readiness["state"] | "waiting" | "unknown";
    reason: string;
    revision?: string;
    message?: string;
  }[];
};

export type RolloutView = Steerable & {
  waves: WaveView[];
  /** The revision with its Sources' versions. */
  shownRevision?: string;
  history: (Omit<KeptRevision, "orders"> & { orders: { at: string; by: string; words: string }[] })[];
  completedRevision?: string;
  warnings: string[];
};

export type ReleaseView = Steerable & {
  workload: string;
  stableRevision?: string;
  share?: number;
  batches: BatchRow[];
};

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
    .map((entry) => ({
      ...entry,
      state: entryState(entry),
      reason: entry.state,
      revision: revisionsOfCluster(status, entry),
    }))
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
      ? view("failed", `Given up: ${abandoned}`)
      : view("waiting", phase === "RolledBack" ? "Rolled back" : "Given up");
  if (phase === "Complete" || number < present)
    return unwell > 0 ? view("failed", `Passed, but ${unwell} of its clusters are not well`) : view("ready", "Passed");
  return view(readiness.state, phase === "AwaitingApproval" ? "Waits for approval" : readiness.message);
}

/** An order is not offered if it would be refused. */
async function offer(verb: Offer["verb"], command: string, effect: () => Promise<string> | string): Promise<Offer[]> {
  try {
    return [{ verb, command, effect: await effect() }];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Skipping gates has its own button, so that nobody does it by accident. */
const requestOf = (verb: Offer["verb"]): Pick<OrderRequest, "verb" | "skipGates"> =>
  verb === "skip gates" ? { verb: "promote", skipGates: true } : { verb };

const flagsOf = (verb: Offer["verb"], revision: string | undefined): string =>
  `${revision ? ` --revision ${shellWord(revision)}` : ""}${verb === "skip gates" ? " --skip-gates" : ""}`;

/** Drops offers with the same effect, so that "skip gates" appears only if it does more than "promote". */
const distinctOffers = (offers: Offer[][]): Offer[] =>
  groupBy(offers.flat(), ({ effect }) => effect).map(([first]) => first);

const withWarning = (said: string, warning: string | undefined): string => [said, warning].filter(Boolean).join("; ");

function steerRelease(cluster: Cluster, key: Key, verb: Offer["verb"]): Promise<Steered> {
  const request = requestOf(verb);
  if (request.verb === "promote") return promoteRelease(cluster, key, request);
  if (request.verb === "abort") return abortRelease(cluster, key);
  throw new InputError(`a release has no order ${verb}`);
}

/** Serves reads of `live` from memory, so that trying several orders costs no extra requests. */
const knowing = (cluster: Cluster, live: Live): Cluster => ({
  ...cluster,
  get: async (ref, options) => (formatKey(ref) === idOf(live) ? live : cluster.get(ref, options)),
});

export async function rolloutView(hub: Cluster, name: string): Promise<RolloutView | undefined> {
  const report = await rolloutStatus(hub, name);
  if (!report) return undefined;
  const { live, spec, status, gates } = report;
  const isStopped = status.abandoned !== undefined || status.phase === "Halted";
  const verbs: Offer["verb"][] = [
    ...(status.abandoned ? [] : (["promote", "skip gates", "abort"] as const)),
    ...(isStopped ? (["retry"] as const) : []),
    isPaused(live) ? "resume" : "pause",
  ];
  const offers = verbs.map((verb) => {
    const request = requestOf(verb);
    const revision = verb === "pause" || verb === "resume" ? undefined : status.revision;
    return offer(verb, `wakeline rollout ${request.verb} ${name}${flagsOf(verb, revision)}`, () => {
      const { said, warning } = intentOfRequest(report, request);
      return withWarning(said, warning);
    });
  });
  const waves =
    spec?.waves ??
    Array.from({ length: Math.max(1, ...(status.clusters ?? []).map(({ wave = 1 }) => wave)) }, () => ({}));
  return {
    ...shownReadiness(live),
    revision: status.revision,
    completedRevision: status.completedRevision,
    step: rolloutStep(live),
    shownRevision: status.revision && withVersions(status, status.revision),
    offers: distinctOffers(await Promise.all(offers)),
    gates,
    waves: waves.map((wave, index) => waveView(wave, index + 1, report)),
    history: keptRevisions(status)
      .map((entry) => ({
        ...entry,
        orders: entry.orders.map((order) => ({ at: order.at, by: order.by, words: describeOrder(order) })),
      }))
      .toReversed(),
    warnings: status.warnings ?? [],
  };
}

export async function releaseDetails(member: Member, cluster: Cluster, key: Key): Promise<ReleaseView | undefined> {
  const live = await cluster.get(key);
  const { found, gates = [] } = live ? await releaseStatus(knowing(cluster, live), key) : {};
  if (!live || !found) return undefined;
  // To find out what an order would do, give it to a cluster that discards writes.
  const trial: Cluster = { ...knowing(cluster, live), write: async () => ({ result: "unchanged", live }) };
  const offers = (["promote", "skip gates", "abort"] as const).map((verb) => {
    const flags = flagsOf(verb, verb === "abort" ? undefined : found.status.updateRevision);
    const command = `wakeline release ${requestOf(verb).verb} batchrelease/${key.name} -n ${key.namespace} --cluster ${member.name}${flags}`;
    return offer(verb, command, () =>
      steerRelease(trial, key, verb).then(({ words, warning }) => withWarning(words, warning)),
    );
  });
  return {
    ...shownReadiness(live),
    workload: `${workloadRefOf(live)?.kind}/${workloadRefOf(live)?.name}`,
    revision: found.status.updateRevision,
    stableRevision: found.status.stableRevision,
    share: found.status.traffic?.share,
    step: releaseStep(live),
    offers: found.release.isAborted ? [] : distinctOffers(await Promise.all(offers)),
    gates,
    batches: batchRows(found.release, found.status),
  };
}

function checkStep(present: string, asked: string): void {
  if (present !== asked) throw new InputError("it has moved on since you were asked, so nothing was done; look again");
}

/** Gives an order, unless `step` is out of date. The write is conditional on the checked read, so there is no race. */
export async function orderRollout(hub: Cluster, name: string, verb: Offer["verb"], step: string): Promise<string> {
  const { said, warning } = await giveOrder(hub, name, (report) => {
    checkStep(rolloutStep(report.live), step);
    return intentOfRequest(report, requestOf(verb));
  });
  return withWarning(said, warning);
}

export async function orderRelease(cluster: Cluster, key: Key, verb: Offer["verb"], step: string): Promise<string> {
  const get: Cluster["get"] = async (ref, options) => {
    const live = await cluster.get(ref, options);
    if (live && sameKind(ref, BATCH_RELEASE)) checkStep(releaseStep(live), step);
    return live;
  };
  const steered = await steerRelease({ ...cluster, get }, key, verb);
  await takenUp(cluster, steered, TAKE_UP_TIMEOUT_MS);
  return withWarning(steered.words, steered.warning);
}
