import * as z from "zod";
import { gateRunsSchema, MOST_GATES } from "../../core/metrics/gate.ts";
import { bundleRefSchema } from "../../core/objects/bundle.ts";
import { conditionFields } from "../../core/objects/conditions.ts";
import { labelNameErrors } from "../../core/objects/names.ts";
import { dnsLabelSchema, objectNameSchema } from "../../core/objects/object.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { portionSchema } from "../../core/values/batches.ts";
import { durationSchema, positiveDurationSchema } from "../../core/values/time.ts";
import type { FieldError } from "../../core/values/validation.ts";
import { windowsSchema } from "../../core/values/windows.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { originSchema } from "../../sdk/fetched-content.ts";
import { sourcesSchema } from "../../sdk/source-schema.ts";
import { stack, writtenSpecSchema } from "../stacks/schema.ts";

export const MOST_WAVES = 100;
export const DEFAULT_HISTORY_LIMIT = 5;

const stackSchema = writtenSpecSchema.extend({
  name: objectNameSchema.describe("The Stack's name."),
  namespace: dnsLabelSchema.describe("Its namespace in each cluster, which is created if it is missing."),
});

export const waveSchema = z.strictObject({
  clusterSelector: selectorSchema.optional().describe("Limits the wave to clusters with these labels."),
  count: portionSchema
    .optional()
    .describe('How many of the clusters that it selects are done after this wave, such as 3 or "50%". Default: all.'),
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
    .max(MOST_WAVES)
    .optional()
    .describe("The waves, in order. Default: one, of every cluster."),
  windows: windowsSchema.optional().describe("When a cluster may begin a revision. The fleet file's windows hold too."),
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
  adopt: z.boolean().optional().describe("Take over existing objects that the rollout did not make."),
  prune: z.boolean().optional().describe("Delete in each cluster what the rollout created and no longer holds."),
  revisionHistoryLimit: z.int32().min(1).max(25).optional().describe("How many revisions are kept. Default 5."),
});
export type RolloutSpec = z.infer<typeof specSchema>;

export const clusterSchema = z.object({
  name: z.string().describe("The cluster."),
  wave: z.int().optional().describe("Its wave, counted from 1."),
  state: z
    .enum([
      "Pending",
      "Updating",
      "Ready",
      "Failed",
      "Unreachable",
      "Refused",
      "Paused",
      "Left",
      "Drifted",
      "Degraded",
      "Measuring",
    ])
    .describe("How it stands with the revision that is being rolled out. Left: it is no longer part of the rollout."),
  revision: z.string().optional().describe("The revision that it was last seen to run."),
  wantedRevision: z.string().optional().describe("The revision that it should run."),
  isReturning: z.boolean().optional().describe("It is on its way back from a revision that was given up."),
  hasTimedOut: z.boolean().optional().describe("It has failed by not being ready in time."),
  readySince: z.string().optional().describe("In the present wave: since when it has been ready without a break."),
  confirmedRevision: z.string().optional().describe("The last revision with which it was ready."),
  since: z.string().optional().describe("When it entered this state."),
  graceUntil: z.string().optional().describe("It is Degraded by work under way, which is no failure before this time."),
  isHeld: z.boolean().optional().describe("Its turn has come, and a window holds it, as the message says."),
  retryAt: z.string().optional().describe("When it is checked again, even if it reports no change."),
  message: z.string().optional().describe("What it waits for, or why it failed."),
  driftedStacks: z
    .array(z.string())
    .optional()
    .describe("While it is Drifted: the Stacks that are, as namespace/name."),
  gates: gateRunsSchema,
  leftBehind: z.array(z.string()).optional().describe("Objects of earlier revisions that are still there."),
});
export type ClusterEntry = z.infer<typeof clusterSchema>;

const versionSchema = originSchema.extend({ name: z.string().describe("The Source.") });
export type SourceVersion = z.infer<typeof versionSchema>;

export const historySchema = z.array(
  z.object({
    revision: z.string().describe("The revision."),
    time: z.string().optional().describe("When it was first seen."),
    outcome: z.enum(["Completed", "Abandoned"]).optional().describe("Absent if it was replaced, or has not ended."),
    cause: z.string().optional().describe("Why it was abandoned."),
    isUndone: z.boolean().optional().describe("An undo went back past it, so only one that names it returns to it."),
    sources: z.array(versionSchema).optional().describe("What its Sources had fetched."),
    bundle: bundleRefSchema.optional().describe("Where it is stored."),
  }),
);
export type HistoryEntry = z.infer<typeof historySchema>[number];

const waveNumber = (what: string) => z.int().min(1).max(MOST_WAVES).optional().describe(`For promote: ${what}`);

export const orderSchema = z.object({
  verb: z.enum(["promote", "abort", "undo", "retry", "pause", "resume"]).describe("What was ordered."),
  revision: z.string().max(64).describe("The revision that it was given for."),
  by: z.string().max(128).describe("Who gave it, in their own words. For a short form, the field manager."),
  at: z.string().max(32).describe("When it was given."),
  to: z.string().max(64).optional().describe("For undo: the revision to return to."),
  approves: waveNumber("the wave that may begin."),
  approvesAll: z.boolean().optional().describe("For promote: every wave may begin."),
  endsSoak: waveNumber("the wave whose soak ends."),
  skipsGates: waveNumber("the last wave whose gates are overridden."),
  skipsWindows: z.boolean().optional().describe("For promote: no window holds this revision."),
});
export type Order = z.infer<typeof orderSchema>;

export const takenOrderSchema = orderSchema.extend({
  verb: z.enum([...orderSchema.shape.verb.options, "unknown"]).describe("What was ordered."),
  id: z.string().optional().describe("Ends the name of the annotation that brought it."),
  shortfall: z.string().optional().describe("What part of it could not be carried out, if any."),
  refused: z.string().optional().describe("Why it was not carried out, if it was not."),
});
export type TakenOrder = z.infer<typeof takenOrderSchema>;

export const abandonReasonSchema = z.enum(["Failed", "Aborted", "Undone", "Lost"]);
export type AbandonReason = z.infer<typeof abandonReasonSchema>;

const statusSchema = z.object({
  ...conditionFields,
  phase: z
    .enum(["Progressing", "Soaking", "AwaitingApproval", "Complete", "Halted", "RollingBack", "RolledBack"])
    .optional()
    .describe("The state of the whole rollout."),
  revision: z.string().optional().describe("The latest revision that the Stacks and sources have made."),
  completedRevision: z
    .string()
    .optional()
    .describe("The last revision that passed every wave, or the one that an undo returned to."),
  wave: z.int().optional().describe("The present wave, counted from 1."),
  soakUntil: z.string().optional().describe("When the present wave's soak ends."),
  abandoned: z.string().optional().describe("Why the revision was given up, if it was."),
  abandonReason: abandonReasonSchema.optional().describe("The same in one word, for programs."),
  plan: z.string().optional().describe("Identifies the waves in which the clusters are counted."),
  orders: z.array(takenOrderSchema).optional().describe("The last 100 orders, oldest first."),
  clusters: z.array(clusterSchema).optional().describe("Each cluster, in order of name."),
  history: historySchema.optional().describe("The kept revisions, oldest first."),
  sweep: z
    .object({
      through: z.string().describe("The last cluster that was checked."),
      rechecks: z.boolean().describe("Whether ready clusters are checked too."),
    })
    .optional()
    .describe("How far a check of every cluster has got, if it did not fit in one reconcile."),
  noticesRead: z.int().optional().describe("In a large fleet: the last of the members' notices that was dealt with."),
  kinds: z.array(z.string()).optional().describe("The kinds of the latest revision's Stacks and own sources."),
  warnings: z.array(z.string()).optional().describe("Selected clusters that are left out, and waves that are empty."),
});
export type RolloutStatus = z.infer<typeof statusSchema>;
export type Phase = NonNullable<RolloutStatus["phase"]>;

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
