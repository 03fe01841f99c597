// The health of one of a Stack's objects: its kind's readiness rule, refined by reading related objects such as pods.

import { findCondition } from "../../../core/objects/conditions.ts";
import {
  annotationOf,
  byName,
  isKind,
  keyFor,
  type Live,
  type Manifest,
  oldestFirst,
} from "../../../core/objects/object.ts";
import { PENDING, type Readiness, ready } from "../../../core/objects/readiness.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPodReady, isRollingWorkload, podSelector, podTrouble } from "../../../core/objects/workload.ts";
import { textAt } from "../../../core/values/json.ts";
import { after, parseTime } from "../../../core/values/time.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { unlessForbidden } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { BATCH_TIMED_OUT, hasStoppedAt, MEASURING, releaseStatusCommand } from "../../releases/names.ts";
import { isPastRun } from "../../restarts/names.ts";
import type { StackChild } from "../plan/children.ts";
import type { StackSpec } from "../schema.ts";

export type Finding = {
  child: Omit<StackChild, "resource">;
  live: Live | undefined;
  health: Readiness;
  isBroken?: boolean;
};

export type Judge = (child: Pick<StackChild, "object" | "confidential">, live: Live) => Promise<Readiness>;

/** An unready pod that is younger than this is taken to be starting. */
const STARTING_MS = 30_000;
const STARTING = [
  "ContainerCreating",
  "PodInitializing",
  "ContainersNotReady",
  "ContainersNotInitialized",
  "not ready",
];

/** The kubelet's reasons for a container that crashes or cannot start. */
export const isBrokenPod = (reason: string): boolean => /^(\w*(BackOff|Err)|OOMKilled|InvalidImageName)/.test(reason);

/** The cause is looked up for only this many workloads, which is as many as a message names. */
const MOST_EXPLAINED = 5;

export const isHealthIgnored = (object: Manifest): boolean => annotationOf(object, "wakeline.dev/health") === "ignore";

export async function createJudge(
  spec: Pick<StackSpec, "healthChecks">,
  pass: Pick<Pass, "cluster" | "readinessOf">,
): Promise<Judge> {
  const custom = spec.healthChecks?.length ? (await import("./cel.ts")).compileChecks(spec.healthChecks) : undefined;
  const classes = new Map<string, Promise<Live | undefined>>();

  async function waitsForConsumer(claim: Live): Promise<boolean> {
    const name = textAt(claim, "spec", "storageClassName");
    if (!name || annotationOf(claim, "volume.kubernetes.io/selected-node")) return false;
    const found = classes.get(name) ?? unlessForbidden(pass.cluster.get(keyFor(kinds.StorageClass, undefined, name)));
    classes.set(name, found);
    return (await found)?.volumeBindingMode === "WaitForFirstConsumer";
  }

  return async ({ object, confidential = false }, live) => {
    if (isHealthIgnored(object)) return ready("Ignored");
    const health = custom?.(live, confidential || isKind(live, kinds.Secret)) ?? pass.readinessOf(live);
    if (isPastRun(live, health.reason)) return ready();
    if (health.reason === "Unbound" && isKind(live, kinds.PersistentVolumeClaim) && (await waitsForConsumer(live)))
      return ready("WaitForFirstConsumer");
    const other = health.see && (await unlessForbidden(pass.cluster.get(health.see)));
    const its = other && pass.readinessOf(other);
    if (its?.reason === MEASURING && health.state === "progressing") return { ...health, message: its.message };
    // Ignore an aborted release. If the abort concerns this template, the workload itself shows it. A release also ends
    // as aborted when the workload returns to its stable template.
    if (!other || its?.state !== "failed" || its.reason === "Aborted" || !hasStoppedAt(other, live)) return health;
    return {
      ...health,
      state: "failed",
      reason: its.reason,
      message: `${its.message}, so its release has stopped (${its.reason})`,
    };
  };
}

type Cause = { words: string; isBroken: boolean };

async function podCause(workload: Live, { cluster, now }: Pass): Promise<Cause | undefined> {
  const refused = findCondition(workload.status, "ReplicaFailure");
  if (refused?.status === "True") return { words: `its pods are refused: ${refused.reason}`, isBroken: true };
  const selector = podSelector(workload);
  if (!selector) return undefined;
  const pods = await unlessForbidden(cluster.list({ ...kinds.Pod, namespace: workload.metadata.namespace, selector }));
  const unready = (pods ?? [])
    .filter(
      (pod) => !isPodReady(pod) && !pod.metadata.deletionTimestamp && textAt(pod, "status", "phase") !== "Succeeded",
    )
    .sort((left, right) => oldestFirst(right, left) || byName(left, right));
  const isOld = ({ metadata }: Live): boolean => after(parseTime(metadata.creationTimestamp) ?? now, STARTING_MS) < now;
  const pod = unready.find((item) => !STARTING.includes(podTrouble(item))) ?? unready.find(isOld);
  if (!pod) return undefined;
  return { words: `pod ${pod.metadata.name}: ${podTrouble(pod)}`, isBroken: isBrokenPod(podTrouble(pod)) };
}

/** Adds the pod at fault to the first few workloads that are not ready. Failures come first. */
export async function withCauses(findings: readonly Finding[], pass: Pass): Promise<Finding[]> {
  const having = (state: Readiness["state"]): Finding[] => findings.filter(({ health }) => health.state === state);
  return inParallel([...having("failed"), ...having("progressing")], async (finding, index) => {
    const { child, live, health } = finding;
    const hasPods = live && (isRollingWorkload(live) || isKind(live, kinds.Job));
    const needsCause =
      hasPods && index < MOST_EXPLAINED && !child.isPending && health.reason !== PENDING && !pass.isRehearsal;
    // Skip a release that has timed out, since its own message names the failing pods.
    const cause = needsCause && health.reason !== BATCH_TIMED_OUT ? await podCause(live, pass) : undefined;
    const { see } = health;
    const hint = see && health.state !== "failed" ? ` (see ${releaseStatusCommand(see, pass.member.name)})` : "";
    const message = `${cause ? `${cause.words}; ` : ""}${health.message}${hint}`;
    return { ...finding, isBroken: cause?.isBroken, health: { ...health, message } };
  });
}
