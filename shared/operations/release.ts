import { readinessOf } from "../controllers/index.ts";
import { isUndo } from "../controllers/releases/earlier-templates.ts";
import {
  ABORT,
  AWAITING_PROMOTION,
  BATCH_RELEASE,
  BATCH_TIMED_OUT,
  claimOf,
  GATE_FAILED,
  holderOf,
  isBatched,
} from "../controllers/releases/names.ts";
import { readGating } from "../controllers/releases/pace.ts";
import { nextPartition, type Release, readRelease } from "../controllers/releases/release.ts";
import { batchRelease, type ReleaseStatus, statusSchema } from "../controllers/releases/schema.ts";
import { withPrunedFields } from "../controllers/releases/status-copy.ts";
import { readWorkload, targetOf } from "../controllers/releases/workloads/read.ts";
import type { Workload } from "../controllers/releases/workloads/workload.ts";
import { gateVerdict } from "../core/metrics/measurements.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { containersOf } from "../core/objects/containers.ts";
import { describe, formatKey, type Key, keyOf, type Live, oldestFirst, sameKind } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import { isPaused, PAUSED } from "../core/objects/well-known.ts";
import { isGenerationObserved } from "../core/objects/workload.ts";
import { InputError } from "../core/values/errors.ts";
import { at, type Json, type JsonObject, textAt } from "../core/values/json.ts";
import { parse } from "../core/values/validation.ts";
import type { Cluster } from "../sdk/contract.ts";
import { accepted, rerunIfStale } from "../sdk/failures.ts";
import { type GateRow, gateRows } from "./gates.ts";
import { waitFor } from "./wait.ts";

export type FoundRelease = { release: Release; status: ReleaseStatus };

/** The release in charge of the workload, or else its newest. `undefined` if the workload is held and its release is not yet created. */
async function releaseOfWorkload(workload: Live, key: Key, cluster: Cluster): Promise<Live | undefined> {
  const all = await cluster.list({ ...BATCH_RELEASE, namespace: key.namespace });
  const claimed = all.find(({ metadata }) => metadata.name === claimOf(workload)?.name);
  const holder = isBatched(workload) ? holderOf(workload) : undefined;
  if (claimed || holder) return claimed ?? all.find(({ metadata }) => metadata.name === holder);
  const [newest] = all
    .filter((release) => formatKey(targetOf(release) ?? { ...key, name: "" }) === formatKey(key))
    .sort((left, right) => oldestFirst(right, left));
  if (!newest) throw new InputError(`${describe(workload)} has no release`);
  return newest;
}

async function find(cluster: Cluster, key: Key): Promise<FoundRelease | undefined> {
  const named = await cluster.get(key);
  if (!named) throw new InputError(`${key.kind} ${key.namespace}/${key.name} does not exist`);
  const live = sameKind(key, BATCH_RELEASE) ? named : await releaseOfWorkload(named, key, cluster);
  if (!live) return undefined;
  const release = readRelease(live, parse(batchRelease.spec, live.spec, `${describe(live)}: spec`));
  return {
    release,
    status: withPrunedFields(live, parse(statusSchema, live.status ?? {}, `${describe(live)}: status`)),
  };
}

/**
 * Whether the controller has yet to act on an abort. Only `ending` shows that, since an annotation does not change the
 * generation. An abort does resume a halted release, but any other failure keeps the controller from acting.
 */
function awaitsAbort({ release, status }: FoundRelease, { state, reason }: Readiness): boolean {
  if (!release.isAborted || status.ending || status.phase === "Completed") return false;
  return state !== "failed" || reason === BATCH_TIMED_OUT || reason === GATE_FAILED;
}

/** `moving` while the release will continue by itself. Otherwise `good` or `bad`. */
export type ReleaseVerdict = "moving" | "good" | "bad";

export function verdictOn(found: FoundRelease): ReleaseVerdict {
  if (findCondition(found.status, "Paused")) return "bad";
  const readiness = readinessOf(found.release.live);
  if (awaitsAbort(found, readiness)) return "moving";
  if (readiness.state === "failed") return "bad";
  return readiness.state === "ready" || readiness.reason === AWAITING_PROMOTION ? "good" : "moving";
}

/** Whether the status still describes an earlier template, as it does just after a new one is applied. */
async function isOutdated({ release, status }: FoundRelease, cluster: Cluster): Promise<boolean> {
  if (!release.pace || status.ending || isPaused(release.live)) return false;
  const workload = await readWorkload(release.live, release.plan, { cluster, inputs: cluster });
  if (!workload || isPaused(workload.live)) return false;
  return !isGenerationObserved(workload.live) || workload.updateRevision !== status.updateRevision;
}

/** `key` names a BatchRelease or its workload. `found` is absent while a held workload waits for its release. */
export async function releaseStatus(
  cluster: Cluster,
  key: Key,
): Promise<{ found?: FoundRelease; verdict: ReleaseVerdict; gates: GateRow[] }> {
  const found = await find(cluster, key);
  if (!found) return { verdict: "moving", gates: [] };
  const verdict = verdictOn(found);
  const gates = gateRows(found.status.canaryStatus?.gates);
  return { found, gates, verdict: verdict !== "moving" && (await isOutdated(found, cluster)) ? "moving" : verdict };
}

/** The result of an order: the release, and what to tell the user. */
export type Steered = { release: Live; words: string; warning?: string };

/** Patches a release in progress as `decide` says. The controller does the rest. */
function steer(
  cluster: Cluster,
  key: Key,
  decide: (found: FoundRelease) => Promise<Omit<Steered, "release"> & { patch: JsonObject }>,
): Promise<Steered> {
  return rerunIfStale(async () => {
    const found = await find(cluster, key);
    if (!found)
      throw new InputError(
        `the release of ${key.kind.toLowerCase()}/${key.name} has not been created yet; try again in a moment`,
      );
    const { live } = found.release;
    if (found.status.ending || found.status.phase === "Completed") {
      throw new InputError(
        `${describe(live)} has ended (${found.status.ending ?? "Completed"}); to change the pods, apply a template`,
      );
    }
    const ref = targetOf(live);
    const workload = ref && (await cluster.get(ref, { metadataOnly: true }));
    if (workload && isPaused(workload))
      throw new InputError(`${describe(live)} takes no order while ${describe(workload)} is annotated ${PAUSED}`);
    const { patch, ...said } = await decide(found);
    const written = accepted(await cluster.write({ do: "patch", live, patch }));
    if (written.result === "paused") throw new InputError(`${describe(live)} or its cluster is paused`);
    return { release: written.live, ...said };
  });
}

export type Promotion = { all?: boolean; skipGates?: boolean; revision?: string };

const imagesOf = (pod: Json | undefined): string =>
  containersOf({ apiVersion: "v1", kind: "Pod", metadata: {}, spec: at(pod, "spec") })
    .map((container) => textAt(container, "image"))
    .join(", ");

/** Formats a revision with the images of its template, if that can still be read. */
async function withImages(revision: string | undefined, workload: Workload | undefined): Promise<string> {
  const images = revision && imagesOf(await workload?.templateAt(revision));
  return `${revision ?? "-"}${images ? ` (${images})` : ""}`;
}

/** The gates that a promotion would override. With `all`, those of the later batches count too. */
function overriddenGates({ release, status }: FoundRelease, workload: Workload | undefined, all = false): string[] {
  const { currentBatch = 0, gates: runs = [] } = status.canaryStatus ?? {};
  const isGated = release.pace && workload && !release.rollsBackInBatches && !isUndo(workload.live);
  const hasPassed =
    runs.length > 0 && gateVerdict(runs).state === "Passed" && (!all || currentBatch + 1 >= release.batches.length);
  return isGated && !hasPassed ? (readGating(workload.live).value?.gates ?? []) : [];
}

export function promoteRelease(cluster: Cluster, key: Key, options: Promotion = {}): Promise<Steered> {
  return steer(cluster, key, async (found) => {
    const { release, status } = found;
    const { live, batches, allowed, isAborted } = release;
    if (isAborted) throw new InputError(`${describe(live)} is being aborted`);
    const workload = await readWorkload(live, release.plan, { cluster, inputs: cluster });
    const present = (release.pace && workload?.updateRevision) || status.updateRevision;
    const seen = options.revision ?? status.updateRevision;
    if (status.phase === "Progressing" && (seen !== present || seen !== status.updateRevision))
      throw new InputError(
        `revision ${seen} is not the one that is being released, so nothing was done: ${await withImages(present, workload)} has taken its place`,
      );
    const current = status.canaryStatus?.currentBatch ?? 0;
    // A repeated command must not let a second batch go before the first has begun.
    if (status.phase !== "Progressing" || (!options.all && allowed !== undefined && current < allowed)) {
      throw new InputError(`${describe(live)} has not begun batch ${(allowed ?? 0) + 1} yet`);
    }
    const { state, message } = readinessOf(live);
    const warning = state === "failed" ? `revision ${seen} is failing: ${message}` : undefined;
    const gates = overriddenGates(found, workload, options.all);
    if (gates.length > 0 && !options.skipGates)
      throw new InputError(`${warning ? `${warning}; ` : ""}only --skip-gates overrides the gates ${gates.join(", ")}`);
    const batchPartition = options.all || allowed === undefined ? null : nextPartition(batches.length, current);
    const step = batchPartition === null ? "promoting" : `batch ${batchPartition + 1} of ${batches.length} may go`;
    const words = `from ${await withImages(status.stableRevision, workload)} to ${await withImages(seen, workload)}: ${step}`;
    return {
      patch: { spec: { releasePlan: { batchPartition } } },
      words: gates.length > 0 ? `${words}, past its gates` : words,
      warning,
    };
  });
}

/** Waits until the release's status shows that the controller has seen the order. */
export async function takenUp(cluster: Cluster, { release }: Steered, timeoutMs: number): Promise<void> {
  const hasAnswered = async (): Promise<boolean> => {
    const live = await cluster.get(keyOf(release));
    if (live?.metadata.uid !== release.metadata.uid) return true;
    const { release: now, status } = (await find(cluster, keyOf(live))) ?? {};
    if (status?.ending || status?.phase === "Completed") return true;
    if (now?.isAborted) return status?.traffic?.goal === "return";
    return (status?.observedGeneration ?? 0) >= (release.metadata.generation ?? 0);
  };
  await waitFor("the release", hasAnswered, { timeoutMs }).catch(() => {
    throw new InputError(
      `${describe(release)} has not taken the order up within ${timeoutMs / 1000} s. It stays there; see \`wakeline doctor\``,
    );
  });
}

export function abortRelease(cluster: Cluster, key: Key): Promise<Steered> {
  return steer(cluster, key, async () => ({
    patch: { metadata: { annotations: { [ABORT]: "true" } } },
    words: "returning to the stable template",
  }));
}
