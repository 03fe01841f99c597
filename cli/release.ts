import { setTimeout as sleep } from "node:timers/promises";
import { readinessOf } from "../shared/controllers/index.ts";
import {
  ABORT,
  AWAITING_PROMOTION,
  BATCH_RELEASE,
  claimOf,
  holderOf,
  isBatched,
} from "../shared/controllers/releases/names.ts";
import { nextPartition, type Release, readRelease } from "../shared/controllers/releases/release.ts";
import { batchRelease, type ReleaseStatus, statusSchema } from "../shared/controllers/releases/schema.ts";
import { ADVANCED_STATEFUL_SET } from "../shared/controllers/releases/workloads/fields.ts";
import { readWorkload, targetOf } from "../shared/controllers/releases/workloads/read.ts";
import { findCondition } from "../shared/core/objects/conditions.ts";
import { isPaused, PAUSED } from "../shared/core/objects/marks.ts";
import {
  describe,
  formatKey,
  type Key,
  keyFor,
  type Live,
  oldestFirst,
  sameKind,
} from "../shared/core/objects/object.ts";
import { kinds, type Resource } from "../shared/core/objects/resources.ts";
import { isGenerationObserved } from "../shared/core/objects/workload.ts";
import { InputError } from "../shared/core/values/errors.ts";
import type { JsonObject } from "../shared/core/values/json.ts";
import { parse } from "../shared/core/values/validation.ts";
import type { Cluster } from "../shared/sdk/contract.ts";
import { accepted, rerunIfStale } from "../shared/sdk/failures.ts";
import { UsageError } from "./options.ts";
import { releaseView } from "./release-view.ts";
import { loadFleet, openCluster, pickMember, type TargetOptions } from "./target.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "./terminal.ts";

type Options = TargetOptions & { namespace?: string };
type Found = { release: Release; status: ReleaseStatus };

const SPELLINGS: [Resource, string[]][] = [
  [kinds.Deployment, ["deployment", "deploy"]],
  [kinds.StatefulSet, ["statefulset", "sts"]],
  [kinds.CloneSet, ["cloneset", "clone"]],
  [ADVANCED_STATEFUL_SET, ["advancedstatefulset", "asts"]],
  [BATCH_RELEASE, ["batchrelease"]],
];

function open(target: string, options: Options): { cluster: Cluster; key: Key } {
  const [word = "", name, ...rest] = target.split("/");
  const isMeant = ([{ group }, words]: (typeof SPELLINGS)[number]): boolean =>
    words.flatMap((one) => [one, `${one}s`, `${one}.${group}`, `${one}s.${group}`]).includes(word.toLowerCase());
  const [resource] = SPELLINGS.find(isMeant) ?? [];
  if (!resource || !name || rest.length > 0) {
    throw new UsageError(
      `${target} is not KIND/NAME, where KIND is one of ${SPELLINGS.map(([, [first]]) => first).join(", ")}`,
    );
  }
  const fleet = loadFleet(options);
  return {
    cluster: openCluster(pickMember(fleet, options.cluster)),
    key: keyFor(resource, options.namespace ?? fleet.namespace, name),
  };
}

/** The release that has the workload, or else its newest. `undefined` while a held template waits for one. */
async function releaseOfWorkload(workload: Live, key: Key, cluster: Cluster): Promise<Live | undefined> {
  const all = await cluster.list({ ...BATCH_RELEASE, namespace: key.namespace });
  const claimed = all.find(({ metadata }) => metadata.uid === claimOf(workload)?.uid);
  const holder = isBatched(workload) ? holderOf(workload) : undefined;
  if (claimed || holder) return claimed ?? all.find(({ metadata }) => metadata.name === holder);
  const [newest] = all
    .filter((release) => formatKey(targetOf(release) ?? { ...key, name: "" }) === formatKey(key))
    .sort((left, right) => oldestFirst(right, left));
  if (!newest) throw new InputError(`${describe(workload)} has no release`);
  return newest;
}

async function find(cluster: Cluster, key: Key): Promise<Found | undefined> {
  const named = await cluster.get(key);
  if (!named) throw new InputError(`${key.kind} ${key.namespace}/${key.name} does not exist`);
  const live = sameKind(key, BATCH_RELEASE) ? named : await releaseOfWorkload(named, key, cluster);
  if (!live) return undefined;
  const release = readRelease(live, parse(batchRelease.spec, live.spec, `${describe(live)}: spec`));
  return { release, status: parse(statusSchema, live.status ?? {}, `${describe(live)}: status`) };
}

/** Whether all is well with a release that will not move by itself; `undefined` while it will. */
function verdictOn({ release: { live, isAborted }, status }: Found): boolean | undefined {
  if (findCondition(status, "Paused")) return false;
  const { state, reason } = readinessOf(live);
  // An annotation raises no generation, so the status does not show whether the abort was seen.
  const isAbortUnseen =
    isAborted &&
    !status.ending &&
    (state !== "failed" || status.canaryStatus?.halted === findCondition(status, "Ready")?.message);
  if (isAbortUnseen) return undefined;
  return state === "progressing" ? reason === AWAITING_PROMOTION || undefined : state === "ready";
}

/** Right after a further template is applied, the status still describes the one before. */
async function isOutdated({ release, status }: Found, cluster: Cluster): Promise<boolean> {
  if (!release.pace || status.ending || isPaused(release.live)) return false;
  const workload = await readWorkload(release.live, release.plan, { cluster, inputs: cluster });
  if (!workload || isPaused(workload.live)) return false;
  return !isGenerationObserved(workload.live) || workload.updateRevision !== status.updateRevision;
}

export async function showRelease(
  target: string,
  options: Options & { watch: boolean; output?: Format },
): Promise<void> {
  const { cluster, key } = open(target, options);
  const show = options.output ? () => {} : liveView();
  for (; ; await sleep(POLL_MS)) {
    const found = await find(cluster, key);
    show(
      found
        ? releaseView(found.release, found.status)
        : "the new template is held, and its release has not been created yet",
    );
    const resting = found && verdictOn(found);
    const verdict = found && resting !== undefined && (await isOutdated(found, cluster)) ? undefined : resting;
    if (verdict === undefined && options.watch) continue;
    if (options.output) printData(found?.release.live ?? null, options.output);
    if (verdict === false) process.exitCode = 1;
    return;
  }
}

/** Writes what `decide` asks of a release that is under way. The controller does the rest. */
async function steer(
  target: string,
  options: Options,
  decide: (found: Found) => { patch: JsonObject; words: string },
): Promise<void> {
  const { cluster, key } = open(target, options);
  await rerunIfStale(async () => {
    const found = await find(cluster, key);
    if (!found) throw new InputError(`the release of ${target} has not been created yet; try again in a moment`);
    const { live } = found.release;
    if (found.status.ending || found.status.phase === "Completed") {
      throw new InputError(
        `${describe(live)} has ended (${found.status.ending ?? "Completed"}); to change the pods, apply a template`,
      );
    }
    const { patch, words } = decide(found);
    const { result } = accepted(await cluster.write({ do: "patch", live, patch }));
    if (result === "paused") throw new InputError(`${describe(live)} or its cluster is paused`);
    print(oneLine(`${describe(live)}: ${words}`));
    const ref = targetOf(live);
    const workload = ref && (await cluster.get(ref, { metadataOnly: true }));
    if (workload && isPaused(workload))
      tell(`warning: nothing moves while ${describe(workload)} is annotated ${PAUSED}`);
  });
}

export function promoteRelease(target: string, options: Options & { all?: boolean }): Promise<void> {
  return steer(target, options, ({ release: { live, batches, allowed, isAborted }, status }) => {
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

export function abortRelease(target: string, options: Options): Promise<void> {
  return steer(target, options, () => ({
    patch: { metadata: { annotations: { [ABORT]: "true" } } },
    words: "returning to the stable template",
  }));
}
