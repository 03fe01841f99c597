import { setTimeout as sleep } from "node:timers/promises";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { ADVANCED_STATEFUL_SET } from "../../shared/controllers/releases/workloads/fields.ts";
import { describe, type Key, keyFor } from "../../shared/core/objects/object.ts";
import { kinds, type Resource } from "../../shared/core/objects/resources.ts";
import {
  abortRelease,
  type Promotion,
  promoteRelease,
  releaseStatus,
  type Steered,
  takenUp,
} from "../../shared/operations/release.ts";
import { TAKE_UP_TIMEOUT_MS } from "../../shared/operations/rollout-orders.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { type ClusterOptions, loadFleet, openCluster, pickMember } from "../support/clusters.ts";
import { UsageError } from "../support/options.ts";
import { type Format, liveView, oneLine, POLL_MS, print, printData, tell } from "../support/terminal.ts";
import { releaseView } from "./view.ts";

type Options = ClusterOptions & { namespace?: string; timeout?: number };

const SPELLINGS: [Resource, string[]][] = [
  [kinds.Deployment, ["deployment", "deploy"]],
  [kinds.StatefulSet, ["statefulset", "sts"]],
  [kinds.CloneSet, ["cloneset", "clone"]],
  [ADVANCED_STATEFUL_SET, ["advancedstatefulset", "asts"]],
  [BATCH_RELEASE, ["batchrelease"]],
];

function open(target: string, options: Options): { cluster: Cluster; key: Key; name: string } {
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
  const member = pickMember(fleet, options.cluster);
  return {
    name: member.name,
    cluster: openCluster(member),
    key: keyFor(resource, options.namespace ?? fleet.namespace, name),
  };
}

export async function showRelease(
  target: string,
  options: Options & { watch: boolean; output?: Format },
): Promise<void> {
  const { cluster, key, name } = open(target, options);
  const show = options.output ? () => {} : liveView();
  for (; ; await sleep(POLL_MS)) {
    const { found, verdict } = await releaseStatus(cluster, key);
    show(
      found
        ? releaseView(found.release, found.status, name)
        : "the new template is held, and its release has not been created yet",
    );
    if (verdict === "moving" && options.watch) continue;
    if (options.output) printData(found?.release.live ?? null, options.output);
    if (verdict === "bad") process.exitCode = 1;
    return;
  }
}

async function show(cluster: Cluster, steered: Steered, timeoutMs = TAKE_UP_TIMEOUT_MS): Promise<void> {
  await takenUp(cluster, steered, timeoutMs);
  print(oneLine(`${describe(steered.release)}: ${steered.words}`));
  if (steered.warning) tell(`warning: ${steered.warning}`);
}

export async function runPromote(target: string, options: Options & Promotion): Promise<void> {
  const { cluster, key } = open(target, options);
  await show(cluster, await promoteRelease(cluster, key, options), options.timeout);
}

export async function runAbort(target: string, options: Options): Promise<void> {
  const { cluster, key } = open(target, options);
  await show(cluster, await abortRelease(cluster, key), options.timeout);
}
