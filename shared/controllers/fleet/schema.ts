import * as z from "zod";
import { gateRunsSchema, MOST_GATES } from "../../core/metrics/gate.ts";
import { conditionFields } from "../../core/objects/conditions.ts";
import { labelNameErrors } from "../../core/objects/names.ts";
import { dnsLabelSchema, objectNameSchema } from "../../core/objects/object.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { portionSchema } from "../../core/values/batches.ts";
import { durationSchema, positiveDurationSchema } from "../../core/values/time.ts";
import type { FieldError } from "../../core/values/validation.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { originSchema } from "../../sdk/fetched-content.ts";
import { sourcesSchema } from "../../sdk/source-schema.ts";
import { stack, stackSpecSchema } from "../stacks/schema.ts";

// Annotations by which people steer a rollout. Each names a revision, so that it cannot act on the next one.

/** `<revision>/<wave>` or `<revision>/all`. */
export const APPROVE = "wakeline.dev/approve";
/** `<revision>/<wave>`. */
export const END_SOAK = "wakeline.dev/end-soak";
/** `<revision>/<wave>`. It holds for earlier waves too. */
export const SKIP_GATES = "wakeline.dev/skip-gates";
/** `<revision>`. */
export const ABORT = "wakeline.dev/abort";
/** `<revision>/<the kept revision to return to>`. */
export const UNDO = "wakeline.dev/undo";

/** A time until which the rollout waits, so that edits of several objects make one revision. */
export const HOLD_UNTIL = "wakeline.dev/hold-until";
/** A later time is ignored. */
export const LONGEST_HOLD_MS = 15 * 60_000;

const stackSchema = stackSpecSchema.extend({
  name: objectNameSchema.describe("The Stack's name."),
  namespace: dnsLabelSchema.describe("Its namespace in each cluster, which is created if it is missing."),
});
export type RolloutStack = z.infer<typeof stackSchema>;

const waveSchema = z.strictObject({
  clusterSelector: selectorSchema.optional().describe("Limits the wave to clusters with these labels."),
  count: portionSchema
    .optional()
    .describe('How many clusters are done after this wave, such as 3 or "50%". Default: all that it selects.'),
  maxConcurrent: z.int32().min(1).optional().describe("How many of its clusters may be updating at once."),
  soak: durationSchema.optional().describe("How long to wait once its clusters are ready, before checking them again."),
  gates: z
    .array(z.string().regex(/^([a-z0-9-]{1,63}\/)?[a-z0-9][a-z0-9.-]{0,252}$/, "must be <name> or <namespace>/<name>"))
    .max(MOST_GATES)
    .optional()
    .describe("Gates that must pass in each of its clusters, once that is ready."),
  approval: z.boolean().optional().describe("The wave begins only when it is approved."),
});
export type Wave = z.infer<typeof waveSchema>;

const specSchema = z.strictObject({
  clusterSelector: selectorSchema.optional().describe("The clusters, by their labels in the fleet file. Default: all."),
  sources: sourcesSchema.optional(),
  stacks: z
    .array(stackSchema)
    .min(1)
    .max(100)
    .optional()
    .describe("Stacks for each cluster. Their sources are read in the hub's wakeline-system."),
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
  onDrift: z
    .enum(["Report", "Repair"])
    .optional()
    .describe("What follows when a cluster's copy is edited or deleted. Default Report."),
  prune: z.boolean().optional().describe("Delete in each cluster what the rollout created and no longer holds."),
  revisionHistoryLimit: z.int32().min(1).max(25).optional().describe("How many revisions are kept. Default 5."),
});
export type RolloutSpec = z.infer<typeof specSchema>;

const clusterSchema = z.object({
  name: z.string().describe("The cluster."),
  wave: z.int().optional().describe("Its wave, counted from 1."),
  state: z
    .enum([
      "Pending",
      "Updating",
      "Ready",
      "Failed",
      "Unreachable",
      "Paused",
      "Left",
      "Drifted",
      "Degraded",
      "Measuring",
    ])
    .describe("How it stands with the revision that is being rolled out. Left: it is no longer part of the rollout."),
  revision: z.string().optional().describe("The last revision that was begun there."),
  confirmedRevision: z.string().optional().describe("The last revision with which it was ready."),
  since: z.string().optional().describe("When it entered this state."),
  graceUntil: z.string().optional().describe("It is Degraded by work under way, which is no failure before this time."),
  retryAt: z.string().optional().describe("When it is looked at again, if that needs no notice."),
  message: z.string().optional().describe("What it waits for, or why it failed."),
  gates: gateRunsSchema,
  leftBehind: z.array(z.string()).optional().describe("Objects of earlier revisions that are still there."),
});
export type ClusterEntry = z.infer<typeof clusterSchema>;

const sourceOriginSchema = originSchema.extend({ name: z.string().describe("The Source.") });
export type Origin = z.infer<typeof sourceOriginSchema>;

export const historySchema = z.array(
  z.object({
    revision: z.string().describe("The revision."),
    time: z.string().optional().describe("When it was first seen."),
    outcome: z.enum(["Completed", "Abandoned"]).optional().describe("Absent if it was replaced, or has not ended."),
    sources: z.array(sourceOriginSchema).optional().describe("What its Sources had fetched."),
  }),
);
export type HistoryEntry = z.infer<typeof historySchema>[number];

const statusSchema = z.object({
  ...conditionFields,
  phase: z
    .enum(["Progressing", "Soaking", "AwaitingApproval", "Complete", "Halted", "RollingBack", "RolledBack"])
    .optional()
    .describe("The state of the whole rollout."),
  revision: z.string().optional().describe("Names the present spec and sources."),
  completedRevision: z
    .string()
    .optional()
    .describe("The last revision that passed every wave, or the one that an undo returned to."),
  wave: z.int().optional().describe("The present wave, counted from 1."),
  soakUntil: z.string().optional().describe("When the present wave's soak ends."),
  abandoned: z.string().optional().describe("Why the revision was given up, if it was."),
  clusters: z.array(clusterSchema).optional().describe("Each cluster, in order of name."),
  history: historySchema.optional().describe("The kept revisions, oldest first."),
  sweep: z
    .object({
      through: z.string().describe("The last cluster that was looked at."),
      rechecks: z.boolean().describe("Whether ready clusters are looked at too."),
    })
    .optional()
    .describe("How far a look at every cluster has got, if it did not fit in one pass."),
  noticesRead: z.int().optional().describe("In a large fleet: the last of the members' notices that was dealt with."),
  kinds: z.array(z.string()).optional().describe("The kinds that any revision has held, to find what is left behind."),
  warnings: z.array(z.string()).optional().describe("Selected clusters that are left out, and waves that are empty."),
});
export type RolloutStatus = z.infer<typeof statusSchema>;

function stackErrors({ sources, stacks }: RolloutSpec): FieldError[] {
  if (!stacks) return sources ? [] : [{ path: ["spec"], message: "Required value: needs sources or stacks" }];
  return stacks.flatMap(({ name, namespace, ...spec }, index) => {
    const object = { apiVersion: "", kind: "Stack", metadata: { name, namespace } };
    const first = stacks.findIndex((other) => other.name === name && other.namespace === namespace);
    const repeats =
      first < index ? [{ path: ["metadata", "name"], message: `Duplicate value: spec.stacks[${first}] has it` }] : [];
    return [...(stack.rules?.(spec, { object, settings: {} }) ?? []), ...repeats].map(({ path, message }) => ({
      path: ["spec", "stacks", index, ...path.slice(1)],
      message,
    }));
  });
}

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
  rules: (spec, { object }) => [...labelNameErrors(object), ...stackErrors(spec)],
};
