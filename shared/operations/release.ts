import { readinessOf } from "../controllers/index.ts";
import {
  ABORT,
  AWAITING_PROMOTION,
  BATCH_RELEASE,
  claimOf,
  holderOf,
  isBatched,
} from "../controllers/releases/names.ts";
import { nextPartition, type Release, readRelease } from "../controllers/releases/release.ts";
import { batchRelease, type ReleaseStatus, statusSchema } from "../controllers/releases/schema.ts";
import { withPrunedFields } from "../controllers/releases/status-copy.ts";
import { readWorkload, targetOf } from "../controllers/releases/workloads/read.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { isPaused, PAUSED } from "../core/objects/marks.ts";
import { describe, formatKey, type Key, type Live, oldestFirst, sameKind } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import { isGenerationObserved } from "../core/objects/workload.ts";
import { InputError } from "../core/values/errors.ts";
import type { JsonObject } from "../core/values/json.ts";
import { parse } from "../core/values/validation.ts";
import type { Cluster } from "../sdk/contract.ts";
import { accepted, rerunIfStale } from "../sdk/failures.ts";
import { type GateRow, gateRows } from "./gates.ts";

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
 * An annotation raises no generation, so `observedGeneration` cannot say whether an abort was seen: only `ending` does.
 * An abort gets a halted release moving again. Any other failure keeps the controller from acting on it.
 */
function awaitsAbort({ release, status }: FoundRelease, { state, message }: Readiness): boolean {
  if (!release.isAborted || status.ending || status.phase === "Completed") return false;
  const halted = status.canaryStatus?.halted;
  return state !== "failed" || (halted !== undefined && halted === message);
}

/** `moving` while the release will go on by itself; otherwise whether all is well with it. */
export type ReleaseVerdict = "moving" | "good" | "bad";

export function verdictOn(found: FoundRelease): ReleaseVerdict {
  if (findCondition(found.status, "Paused")) return "bad";
  const readiness = readinessOf(found.release.live);
  if (awaitsAbort(found, readiness)) return "moving";
  if (readiness.state === "failed") return "bad";
  return readiness.state === "ready" || readiness.reason === AWAITING_PROMOTION ? "good" : "moving";
}

/** Right after a further template is applied, the status still describes the one before. */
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

/** What was asked of which release. */
export type Steered = { release: Live; words: string; warning?: string };

/** Writes what `decide` asks of a release that is under way. The controller does the rest. */
function steer(
  cluster: Cluster,
  key: Key,
  decide: (found: FoundRelease) => { patch: JsonObject; words: string },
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
    const { patch, words } = decide(found);
    const { result } = accepted(await cluster.write({ do: "patch", live, patch }));
    if (result === "paused") throw new InputError(`${describe(live)} or its cluster is paused`);
    const ref = targetOf(live);
    const workload = ref && (await cluster.get(ref, { metadataOnly: true }));
    const warning =
      workload && isPaused(workload) ? `nothing moves while ${describe(workload)} is annotated ${PAUSED}` : undefined;
    return { release: live, words, warning };
  });
}

export function promoteRelease(cluster: Cluster, key: Key, options: { all?: boolean } = {}): Promise<Steered> {
  return steer(cluster, key, ({ release: { live, batches, allowed, isAborted }, status }) => {
    if (isAborted) throw new InputError(`${describe(live)} is being aborted`);
    const current = status.canaryStatus?.currentBatch ?? 0;
    // A repeated command must not let a second batch go before the first has begun.
    if (status.phase !== "Progressing" || (!options.all && allowed !== undefined && current < allowed)) {
      throw new InputError(`${describe(live)} has not begun batch ${(allowed ?? 0) + 1} yet`);
    }
    const batchPartition = options.all || allowed === undefined ? null : nextPartition(batches.length, current);
    const words = batchPartition === null ? "promoting" : `batch ${batchPartition + 1} of ${batches.length} may go`;
    return { patch: { spec: { releasePlan: { batchPartition } } }, words };
  });
}

export function abortRelease(cluster: Cluster, key: Key): Promise<Steered> {
  return steer(cluster, key, () => ({
    patch: { metadata: { annotations: { [ABORT]: "true" } } },
    words: "returning to the stable template",
  }));
}
