import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { labelNameErrors } from "../../core/objects/names.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { portionSchema } from "../../core/values/batches.ts";
import { durationSchema, positiveDurationSchema } from "../../core/values/time.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { sourcesSchema } from "../../sdk/source-schema.ts";

// Annotations by which people steer a rollout. Each names a revision, so that it cannot act on the next one.

/** `<revision>/<wave>` or `<revision>/all`. */
export const APPROVE = "wakeline.dev/approve";
/** `<revision>/<wave>`. */
export const END_SOAK = "wakeline.dev/end-soak";
/** `<revision>`. */
export const ABORT = "wakeline.dev/abort";

const waveSchema = z.strictObject({
  clusterSelector: selectorSchema.optional().describe("Limits the wave to clusters with these labels."),
  count: portionSchema
    .optional()
    .describe('How many clusters are done after this wave, such as 3 or "50%". Default: all that it selects.'),
  maxConcurrent: z.int32().min(1).optional().describe("How many of its clusters may be updating at once."),
  soak: durationSchema.optional().describe("How long to wait once its clusters are ready, before checking them again."),
  approval: z.boolean().optional().describe("The wave begins only when it is approved."),
});
export type Wave = z.infer<typeof waveSchema>;

const specSchema = z.strictObject({
  clusterSelector: selectorSchema.optional().describe("The clusters, by their labels in the fleet file. Default: all."),
  sources: sourcesSchema,
  waves: z
    .array(waveSchema)
    .min(1)
    .max(100)
    .optional()
    .describe("The waves, in order. Default: one, of every cluster."),
  timeout: positiveDurationSchema.optional().describe("How long a cluster has to become ready. Default 15m."),
  failureThreshold: z.int32().min(0).optional().describe("Failed or unreachable clusters tolerated. Default 0."),
  onFailure: z
    .enum(["Halt", "Rollback"])
    .optional()
    .describe("Whether to stop, or to return to the last revision that completed. Default Halt."),
});
export type RolloutSpec = z.infer<typeof specSchema>;

const clusterSchema = z.object({
  name: z.string().describe("The cluster."),
  wave: z.int().optional().describe("Its wave, counted from 1."),
  state: z
    .enum(["Pending", "Updating", "Ready", "Failed", "Unreachable", "Paused", "Left"])
    .describe("How it stands with the revision that is being rolled out. Left: it is no longer part of the rollout."),
  revision: z.string().optional().describe("The last revision that was begun there."),
  confirmedRevision: z.string().optional().describe("The last revision with which it was ready."),
  since: z.string().optional().describe("When it entered this state."),
  retryAt: z.string().optional().describe("While it is unreachable: when it is tried again."),
  message: z.string().optional().describe("What it waits for, or why it failed."),
  leftBehind: z.array(z.string()).optional().describe("Objects of earlier revisions that are still there."),
});
export type ClusterEntry = z.infer<typeof clusterSchema>;

const statusSchema = z.object({
  ...conditionFields,
  phase: z
    .enum(["Progressing", "Soaking", "AwaitingApproval", "Complete", "Halted", "RollingBack", "RolledBack"])
    .optional()
    .describe("The state of the whole rollout."),
  revision: z.string().optional().describe("Names the present spec and sources."),
  completedRevision: z.string().optional().describe("The last revision that passed every wave."),
  wave: z.int().optional().describe("The present wave, counted from 1."),
  soakUntil: z.string().optional().describe("When the present wave's soak ends."),
  abandoned: z.string().optional().describe("Why the revision was given up, if it was."),
  clusters: z.array(clusterSchema).optional().describe("Each cluster, in order of name."),
  kinds: z.array(z.string()).optional().describe("The kinds that any revision has held, to find what is left behind."),
  warnings: z.array(z.string()).optional().describe("Selected clusters that are left out, and waves that are empty."),
});
export type RolloutStatus = z.infer<typeof statusSchema>;

export const fleetRollout: Definition<RolloutSpec, RolloutStatus> = {
  description: "Rolls objects across the fleet's clusters in waves.",
  categories: ["wakeline"],
  columns: [
    { name: "Revision", type: "string", jsonPath: ".status.revision" },
    { name: "Wave", type: "integer", jsonPath: ".status.wave" },
    ...READY_COLUMNS,
  ],
  spec: specSchema,
  status: statusSchema,
  rules: (_, { object }) => labelNameErrors(object),
};
