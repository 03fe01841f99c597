import * as z from "zod";
import { isKind, type Manifest } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { kinds, namespacedResource, type Resource } from "../../../core/objects/resources.ts";
import { updatesOnDelete, wantedReplicas } from "../../../core/objects/workload.ts";
import { type Portion, portionSchema, scale } from "../../../core/values/batches.ts";
import { at, type JsonObject, stringify } from "../../../core/values/json.ts";
import { PARKED, SAVED_STRATEGY } from "../names.ts";

// The fields that hold a workload's pods back, as merge patches. The webhook and the controller share them.

export const ADVANCED_STATEFUL_SET = namespacedResource("apps.kruise.io/v1beta1", "StatefulSet");

/** Where a CloneSet or StatefulSet keeps its earlier templates. */
export const CONTROLLER_REVISION = namespacedResource("apps/v1", "ControllerRevision");

export const RELEASED_KINDS: readonly Resource[] = [
  kinds.CloneSet,
  kinds.StatefulSet,
  ADVANCED_STATEFUL_SET,
  kinds.Deployment,
];

/** A partition above every ordinal, so that no pod of a StatefulSet is updated. */
export const KEEP_ALL_ORDINALS = 32_767;

export function partitionOf(workload: Manifest): Portion | undefined {
  const strategy = at(workload, "spec", "updateStrategy");
  const holder = isKind(workload, kinds.CloneSet) ? strategy : at(strategy, "rollingUpdate");
  return portionSchema.safeParse(at(holder, "partition")).data;
}

/** Sets the partition of a CloneSet or StatefulSet. Kubernetes' own StatefulSet has no `paused`. */
export function partitionPatch(workload: Manifest, partition: Portion | null, paused?: false): JsonObject {
  if (isKind(workload, kinds.CloneSet)) return { spec: { updateStrategy: { partition, paused } } };
  const rollingUpdate = { partition, paused: isKind(workload, kinds.StatefulSet) ? undefined : paused };
  return { spec: { updateStrategy: { rollingUpdate } } };
}

export const closedPartition = (workload: Manifest): Portion =>
  isKind(workload, kinds.CloneSet) ? "100%" : KEEP_ALL_ORDINALS;

/** Keeps every pod on the template that it has. */
export function holdPatch(workload: Manifest): JsonObject {
  if (isKind(workload, kinds.Deployment)) return { spec: { paused: true } };
  return updatesOnDelete(workload) ? {} : partitionPatch(workload, closedPartition(workload));
}

/** Whether nothing keeps the workload's own controller from replacing every pod. */
export function rollsFreely(workload: Manifest): boolean {
  const isPaused = at(workload, "spec", "paused") === true || at(workload, "spec", "updateStrategy", "paused") === true;
  return !isPaused && !updatesOnDelete(workload) && scale(partitionOf(workload) ?? 0, wantedReplicas(workload)) === 0;
}

const rollingUpdateSchema = z.object({
  maxUnavailable: portionSchema.default("25%"),
  maxSurge: portionSchema.default("25%"),
});
export type RollingUpdate = z.infer<typeof rollingUpdateSchema>;

const savedStrategySchema = z.object({
  rollingStyle: z.string().default("Partition"),
  rollingUpdate: rollingUpdateSchema.prefault({}),
  paused: z.literal(true).optional().catch(undefined),
  /** Unlike a StatefulSet's partition, this one counts new pods. */
  partition: portionSchema.default(0),
});
export type SavedStrategy = z.infer<typeof savedStrategySchema>;

export const savedStrategyOf = (deployment: Manifest): SavedStrategy | undefined =>
  jsonAnnotation(savedStrategySchema, deployment, SAVED_STRATEGY);

export function rollingUpdateOf(deployment: Manifest): RollingUpdate {
  const given =
    rollingUpdateSchema.safeParse(at(deployment, "spec", "strategy", "rollingUpdate")).data ??
    rollingUpdateSchema.parse({});
  const cannotMove = scale(given.maxSurge, 100) === 0 && scale(given.maxUnavailable, 100) === 0;
  return cannotMove ? { ...given, maxUnavailable: 1 } : given;
}

export function isParked(deployment: Manifest): boolean {
  const isStill =
    at(deployment, "spec", "paused") === true && at(deployment, "spec", "strategy", "type") === "Recreate";
  return isStill && savedStrategyOf(deployment) !== undefined;
}

/**
 * Parks a Deployment: paused and on `Recreate`. The built-in controller then leaves two active ReplicaSets as we size
 * them.
 */
export function parkPatch({ rollingStyle, rollingUpdate, paused, partition }: SavedStrategy): JsonObject {
  return {
    metadata: {
      labels: { [PARKED]: "true" },
      annotations: { [SAVED_STRATEGY]: stringify({ rollingStyle, rollingUpdate, paused, partition }) },
    },
    spec: { paused: true, strategy: { type: "Recreate", rollingUpdate: null } },
  };
}
