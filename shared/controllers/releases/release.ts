import { createHash } from "node:crypto";
import { annotationOf, type Labels, type Live, type Manifest } from "../../core/objects/object.ts";
import type { Portion } from "../../core/values/batches.ts";
import { at, compareText } from "../../core/values/json.ts";
import { ABORT, claimOf, holderOf, isBatched, ROLLBACK_IN_BATCH, ROLLING_STYLE } from "./names.ts";
import { type Pace, readPace } from "./pace.ts";
import { type Plan, type ReleaseSpec, type WorkloadRef, workloadRefSchema } from "./schema.ts";
import { readWishes, type Wishes } from "./traffic/wishes.ts";

/** A BatchRelease in one form, whether it was written as v1alpha1 or v1beta1. */
export type Release = {
  live: Live;
  plan: Plan;
  batches: Portion[];
  /** The index of the last batch allowed; absent once the release is to promote. */
  allowed: number | undefined;
  isCanary: boolean;
  rollsBackInBatches: boolean;
  isAborted: boolean;
  /** The soak and timeout. Set only on a release made for a labelled workload, which alone advances by itself. */
  pace: Pace | undefined;
  /** How to move traffic. This too is set only on a release made for a labelled workload. */
  traffic: Wishes | undefined;
};

/** Works on an invalid release too, which must still be able to free its workload. */
export function workloadRefOf(release: Manifest): WorkloadRef | undefined {
  return workloadRefSchema.safeParse(
    at(release, "spec", "workloadRef") ?? at(release, "spec", "targetReference", "workloadRef"),
  ).data;
}

export function isCanaryStyle(release: Manifest): boolean {
  const [annotated, field] = [annotationOf(release, ROLLING_STYLE), at(release, "spec", "releasePlan", "rollingStyle")];
  const style = at(release, "spec", "workloadRef") ? field || annotated : annotated || field;
  return style
    ? String(style).toLowerCase() === "canary"
    : at(release, "spec", "releasePlan", "enableExtraWorkloadForCanary") === true;
}

export function readRelease(live: Live, { releasePlan: plan }: ReleaseSpec): Release {
  const batches = plan.batches.map(({ canaryReplicas }) => canaryReplicas);
  return {
    live,
    plan,
    batches,
    allowed: plan.batchPartition === undefined ? undefined : Math.min(plan.batchPartition, batches.length - 1),
    isCanary: isCanaryStyle(live),
    rollsBackInBatches: Boolean(annotationOf(live, ROLLBACK_IN_BATCH)),
    isAborted: annotationOf(live, ABORT) === "true",
    pace: isBatched(live) ? readPace(live).value : undefined,
    traffic: isBatched(live) ? readWishes(live, batches.length).value : undefined,
  };
}

/** Whether the release has claimed the workload, or is the one for which it was held. */
export function isInCharge(release: Live, workload: Manifest): boolean {
  return (
    claimOf(workload)?.uid === release.metadata.uid ||
    (isBatched(release) && holderOf(workload) === release.metadata.name)
  );
}

/** The `batchPartition` that allows the batch after `current`. After the last batch it is `null`, which promotes. */
export function nextPartition(batchCount: number, current: number): number | null {
  return current + 1 < batchCount ? current + 1 : null;
}

const sorted = (map: Labels = {}): Labels | undefined =>
  Object.keys(map).length > 0
    ? Object.fromEntries(Object.entries(map).sort(([left], [right]) => compareText(left, right)))
    : undefined;

/** Hashes the same bytes as Kruise Rollouts does in Go, so that a release which it began does not look edited. */
export function planHash(plan: Plan): string {
  const patch = plan.patchPodTemplateMetadata;
  const text = JSON.stringify({
    batches: plan.batches,
    batchPartition: plan.batchPartition,
    rolloutID: plan.rolloutID || undefined,
    failureThreshold: plan.failureThreshold,
    finalizingPolicy: plan.finalizingPolicy,
    patchPodTemplateMetadata: patch && { annotations: sorted(patch.annotations), labels: sorted(patch.labels) },
    rollingStyle: plan.rollingStyle,
    enableExtraWorkloadForCanary: plan.enableExtraWorkloadForCanary ?? false,
  });
  const escaped = text.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  return createHash("sha256").update(escaped).digest("hex");
}
