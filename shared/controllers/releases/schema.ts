import * as z from "zod";
import { gateRunsSchema } from "../../core/metrics/gate.ts";
import { conditionFields } from "../../core/objects/conditions.ts";
import { annotationOf, type Manifest } from "../../core/objects/object.ts";
import { portionSchema } from "../../core/values/batches.ts";
import type { FieldError } from "../../core/values/validation.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { BATCH_ROUTE, isBatched, ROLLING_STYLE } from "./names.ts";
import { invalid, readPace } from "./pace.ts";
import { readWishes } from "./traffic/wishes.ts";

export const workloadRefSchema = z.object({
  apiVersion: z.string().min(1).describe("The workload's API version."),
  kind: z.string().min(1).describe("CloneSet, StatefulSet or Deployment."),
  name: z.string().min(1).describe("The workload's name, in this namespace."),
});
export type WorkloadRef = z.infer<typeof workloadRefSchema>;

const strings = z.record(z.string(), z.string()).optional();

const planSchema = z.object({
  batches: z
    .array(
      z.object({
        canaryReplicas: portionSchema.describe(
          'The pods that are updated once this batch is done, in all: 3 or "25%".',
        ),
      }),
    )
    .min(1, "must have at least one batch")
    .describe("The steps of the release."),
  batchPartition: z
    .int32()
    .min(0, "must not be negative")
    .optional()
    .describe("The index, from 0, of the last batch allowed. Absent ends the release and promotes the new revision."),
  rolloutID: z
    .string()
    .regex(/^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$/, "must be a label value")
    .optional()
    .describe("If set, updated pods are labelled with it and with their batch's number."),
  failureThreshold: portionSchema.optional().describe("How many of the updated pods may be unready. Default 0."),
  finalizingPolicy: z
    .enum(["Immediate", "WaitResume"])
    .optional()
    .describe("WaitResume completes only once the promoted workload is updated and available. Default Immediate."),
  patchPodTemplateMetadata: z
    .object({ annotations: strings.describe("Added annotations."), labels: strings.describe("Added labels.") })
    .optional()
    .describe("For the pods of a canary Deployment."),
  rollingStyle: z
    .enum(["Partition", "Canary"])
    .optional()
    .describe("Canary runs a Deployment's new pods beside the old ones."),
  enableExtraWorkloadForCanary: z.boolean().optional().describe("With no style given, true means Canary."),
});
export type Plan = z.infer<typeof planSchema>;

const specSchema = z.object({
  workloadRef: workloadRefSchema.optional().describe("The workload, as v1beta1 names it."),
  targetReference: z
    .object({ workloadRef: workloadRefSchema.optional().describe("The workload.") })
    .optional()
    .describe("The workload, as v1alpha1 names it."),
  releasePlan: planSchema.describe("The batches, and how far the release may go."),
});
export type ReleaseSpec = z.infer<typeof specSchema>;

const count = (description: string): z.ZodOptional<z.ZodInt> => z.int().optional().describe(description);
const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

const canarySchema = z.object({
  currentBatch: count("The index of the batch that is open."),
  batchState: z.enum(["", "Upgrading", "Verifying", "Ready"]).optional().describe("How far that batch is."),
  batchStartTime: text("When the batch was opened, if it has a timeout."),
  firstLapseTime: text("When the batch first stopped being ready, if it has a timeout."),
  batchReadyTime: text("When the batch became ready."),
  halted: text("Why the release has stopped until a person or a new template moves it."),
  gates: gateRunsSchema,
  updatedReplicas: count("The pods on the new revision."),
  updatedReadyReplicas: count("Those of them that are ready."),
  noNeedUpdateReplicas: count("In a rollback, the pods that never left the revision."),
});
export type BatchStatus = z.infer<typeof canarySchema>;

export const trafficSchema = z.object({
  share: count("The percentage of requests that is in force for the new pods."),
  services: z.array(z.string()).optional().describe("The Services that the routes lead to."),
  hasEndpoints: z.boolean().optional().describe("Whether the canaries have ready endpoints."),
  of: text("Identifies the last change of the routes and Services."),
  confirmedTime: text("When the gateway and the endpoints were seen to have taken that change up."),
  goal: z.enum(["promote", "return", "leave"]).optional().describe("Where traffic goes, once it follows no batch."),
  goalTime: text("When it set out for there."),
});
export type TrafficStatus = z.infer<typeof trafficSchema>;

export const statusSchema = z.object({
  ...conditionFields,
  phase: z
    .enum(["", "Preparing", "Progressing", "Finalizing", "Completed"])
    .optional()
    .describe("How far the release is."),
  ending: z.enum(["Promoted", "Aborted", "Abandoned"]).optional().describe("How the release gave up its workload."),
  message: text("What the release is doing, for people."),
  stableRevision: text("The revision that the workload had."),
  updateRevision: text("The revision being released."),
  observedRolloutID: text("The rolloutID that this status describes."),
  observedWorkloadReplicas: count("The size that the batches were computed for."),
  observedReleasePlanHash: text("The SHA-256 of the plan that this status describes."),
  collisionCount: count("Not used."),
  canaryStatus: canarySchema.optional().describe("The batch that is open."),
  traffic: trafficSchema.optional().describe("How far traffic has moved, if the release has routes."),
});
export type ReleaseStatus = z.infer<typeof statusSchema>;

function releaseErrors({ workloadRef, targetReference, releasePlan }: ReleaseSpec, release: Manifest): FieldError[] {
  const other = targetReference?.workloadRef;
  const style = annotationOf(release, ROLLING_STYLE)?.toLowerCase() || "partition";
  const path = ["spec", "workloadRef"];
  const problems: [boolean, FieldError][] = [
    [!workloadRef && !other, { path, message: "Required value: here, or in spec.targetReference.workloadRef" }],
    [
      Boolean(workloadRef && other && (workloadRef.kind !== other.kind || workloadRef.name !== other.name)),
      { path, message: "Invalid value: spec.targetReference.workloadRef names another workload" },
    ],
    [
      !["partition", "canary"].includes(style),
      {
        path: ["metadata", "annotations", ROLLING_STYLE],
        message: 'Unsupported value: supported values: "partition", "canary"',
      },
    ],
    [
      !isBatched(release) && annotationOf(release, BATCH_ROUTE) !== undefined,
      invalid(
        BATCH_ROUTE,
        "Forbidden: a release that is written by hand moves no traffic; annotate a labelled Deployment",
      ),
    ],
  ];
  return [
    ...problems.filter(([holds]) => holds).map(([, error]) => error),
    ...(readPace(release).errors ?? []),
    ...(readWishes(release, releasePlan.batches.length).errors ?? []),
  ];
}

const refIn = ({ spec }: Manifest): string => {
  const { workloadRef, targetReference } = specSchema.omit({ releasePlan: true }).safeParse(spec).data ?? {};
  const ref = workloadRef ?? targetReference?.workloadRef;
  return ref ? `${ref.kind}/${ref.name}` : "";
};

export const batchRelease: Definition<ReleaseSpec, ReleaseStatus> = {
  otherVersions: ["v1alpha1"],
  description: "Lets a workload's new pod template reach its pods a batch at a time.",
  columns: [
    { name: "Phase", type: "string", jsonPath: ".status.phase" },
    { name: "Batch", type: "integer", jsonPath: ".status.canaryStatus.currentBatch" },
    { name: "Updated", type: "integer", jsonPath: ".status.canaryStatus.updatedReplicas" },
    { name: "Traffic", type: "integer", jsonPath: ".status.traffic.share" },
    ...READY_COLUMNS,
  ],
  spec: specSchema,
  status: statusSchema,
  rules(spec, { object, oldObject }) {
    // Forbid a change of workload. The first workload would stay claimed, with no release left to free it.
    const moved = oldObject && refIn(oldObject) !== "" && refIn(oldObject) !== refIn(object);
    const immutable = {
      path: ["spec", "workloadRef"],
      message: "Invalid value: a release cannot move to another workload",
    };
    return [...releaseErrors(spec, object), ...(moved ? [immutable] : [])];
  },
};
