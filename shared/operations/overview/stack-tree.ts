import { readinessOf } from "../../controllers/index.ts";
import { createJudge } from "../../controllers/stacks/health/health.ts";
import { keyOfEntry } from "../../controllers/stacks/inventory.ts";
import { readLists } from "../../controllers/stacks/overflow.ts";
import { selectorOf } from "../../controllers/stacks/ownership.ts";
import { clusterFor } from "../../controllers/stacks/privilege.ts";
import { stack } from "../../controllers/stacks/schema.ts";
import type { InventoryEntry } from "../../controllers/stacks/status.ts";
import { containersOf } from "../../core/objects/containers.ts";
import { describe, formatKind, isKind, type Key, type Live, sameKind } from "../../core/objects/object.ts";
import { failed, progressing, type Readiness, ready } from "../../core/objects/readiness.ts";
import { kinds } from "../../core/objects/resources.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { isPodOf, isPodReady, isRollingWorkload, podTrouble } from "../../core/objects/workload.ts";
import { groupBy } from "../../core/values/groups.ts";
import { at, listAt, numberAt, textAt } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { dialsOut, type Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { shownReadiness } from "../status.ts";
import { revisionOfStack } from "./applications.ts";

export type TreeNode = {
  kind: string;
  namespace?: string;
  name: string;
  /** `unknown`: these credentials may not read it. */
  state: Readiness["state"] | "unknown";
  reason: string;
  message: string;
  images?: string[];
  /** The release that holds it. */
  release?: string;
  children?: TreeNode[];
};

export type StackTree = Readiness & { revision?: string; rollout?: string; warnings: string[]; objects: TreeNode[] };

const MOST_PODS = 50;
const STARTING = /^(ContainerCreating|PodInitializing|ContainersNot\w+|not ready)$/;
const ORDER = ["failed", "progressing", "unknown", "ready"];

export const troubleFirst = (nodes: TreeNode[]): TreeNode[] =>
  nodes.toSorted((left, right) => ORDER.indexOf(left.state) - ORDER.indexOf(right.state));

/** Shows only reasons and numbers, because a container's termination message could hold a secret. */
export function podNode(pod: Live): TreeNode {
  const statuses = ["initContainerStatuses", "containerStatuses"].flatMap((field) => listAt(pod, "status", field));
  const notes = statuses.flatMap((status) => {
    const ended = at(status, "state", "terminated") ?? at(status, "lastState", "terminated");
    const restarts = numberAt(status, "restartCount") ?? 0;
    const facts = [
      textAt(status, "state", "waiting", "reason"),
      numberAt(ended, "exitCode")
        ? `ended with ${textAt(ended, "reason") ?? "Error"} (exit code ${at(ended, "exitCode")})`
        : undefined,
      restarts > 0 ? `${restarts} restarts` : undefined,
    ].filter(Boolean);
    return facts.length > 0 ? [`container ${at(status, "name")}: ${facts.join(", ")}`] : [];
  });
  const phase = textAt(pod, "status", "phase") ?? "Pending";
  const trouble = phase === "Failed" ? (textAt(pod, "status", "reason") ?? phase) : podTrouble(pod);
  const health = pod.metadata.deletionTimestamp
    ? progressing("Terminating", "")
    : isPodReady(pod) || phase === "Succeeded"
      ? ready(phase)
      : (STARTING.test(trouble) ? progressing : failed)(trouble, "");
  return { kind: "Pod", name: pod.metadata.name, ...health, message: notes.join("; "), images: imagesOf(pod) };
}

function imagesOf(object: Live): string[] | undefined {
  const images = containersOf(object).flatMap((container) => textAt(container, "image") ?? []);
  return images.length > 0 ? images : undefined;
}

/** A Stack's objects, each with its health, down to the pods. Secrets and ConfigMaps are read without their content. */
export async function stackTree(member: Member, cluster: Cluster, key: Key): Promise<StackTree | undefined> {
  const live = await cluster.get(key);
  if (!live) return undefined;
  const status = parse(stack.status, live.status ?? {}, describe(live));
  const { serviceAccountName: account, healthChecks } = stack.spec.safeParse(live.spec).data ?? {};
  const authority = { namespace: key.namespace ?? "", account };
  const isListed = !account || member.stackAccounts.includes(`${key.namespace}/${account}`);
  const reader = isListed ? clusterFor(authority, { cluster, member }) : cluster;
  const judge = await createJudge({ healthChecks }, { cluster, readinessOf });
  const pods = new Map<string | undefined, Promise<Live[] | undefined>>();

  async function podsOf(workload: Live): Promise<TreeNode[] | undefined> {
    if (!isRollingWorkload(workload) && !isKind(workload, kinds.Job)) return undefined;
    const { namespace } = workload.metadata;
    if (!pods.has(namespace)) pods.set(namespace, unlessForbidden(cluster.list({ ...kinds.Pod, namespace })));
    const own = (await pods.get(namespace))?.filter((pod) => isPodOf(workload, pod));
    return own && troubleFirst(own.map(podNode)).slice(0, MOST_PODS);
  }

  async function nodeOf(
    { kind, namespace, name, uid, run }: InventoryEntry,
    found: Live[] | undefined,
  ): Promise<TreeNode> {
    const object = found?.find(({ metadata }) => metadata.name === name);
    const node = { kind, namespace, name };
    if (!found && dialsOut(member))
      return { ...node, state: "unknown", reason: "Unseen", message: "the cluster dials out, and does not report it" };
    if (!found)
      return { ...node, state: "unknown", reason: "Forbidden", message: "these credentials may not list its kind" };
    if (!object && run?.state === "Succeeded")
      return { ...node, ...ready("Succeeded", "it has run, and has been removed") };
    if (!object)
      return {
        ...node,
        ...(run?.state === "Failed"
          ? failed("Failed", "it has failed, and has been removed")
          : progressing("Missing", uid ? "it has been deleted" : "it has not been written yet")),
      };
    const { state, reason, message, see } = await judge({ object, confidential: true }, object);
    return {
      ...node,
      state,
      reason,
      message,
      images: imagesOf(object),
      release: see?.name,
      children: await podsOf(object),
    };
  }

  const groups = groupBy(readLists(status).inventory, (entry) => `${formatKind(keyOfEntry(entry))} ${entry.namespace}`);
  const nodes = await inParallel(groups, async (entries) => {
    const type = keyOfEntry(entries[0]);
    const metadataOnly = [kinds.Secret, kinds.ConfigMap].some((unseen) => sameKind(unseen, type));
    const found = await unlessForbidden(reader.list({ ...type, selector: selectorOf(live), metadataOnly }));
    return Promise.all(entries.map((entry) => nodeOf(entry, found)));
  });
  const stamp = stampOf(live);
  return {
    ...shownReadiness(live),
    revision: revisionOfStack(live),
    rollout: stamp?.leftBehind ? undefined : stamp?.rollout,
    warnings: status.warnings ?? [],
    objects: troubleFirst(nodes.flat()),
  };
}
