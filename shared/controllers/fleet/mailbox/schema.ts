import * as z from "zod";
import { bundleRefSchema } from "../../../core/objects/bundle.ts";
import { conditionFields } from "../../../core/objects/conditions.ts";
import type { Live } from "../../../core/objects/object.ts";
import { parseJson, textAt } from "../../../core/values/json.ts";
import type { Definition } from "../../../sdk/definition.ts";
import { clusterSchema } from "../schema.ts";

/** Limits a member's answer, because it ends up in the rollout's status, which all clusters share. */
export const ANSWER_LIMIT = 65_536;

/** The limit on a member's snapshot, which keeps the Mailbox within the 1.5 MiB that etcd stores. */
export const SNAPSHOT_LIMIT = 1_000_000;

const attemptFields = {
  id: z.string().describe("A digest of the rest of the spec."),
  attempt: z.string().describe("Stays the same for as long as an answer says something about this work."),
  refresh: z.string().optional().describe("A new value has the Stacks that failed try again."),
  recheck: z.string().optional().describe("A new value asks for a fresh answer, as at the end of a soak."),
};

const specSchema = z.object({
  ...attemptFields,
  for: z
    .object({
      kind: z.enum(["FleetRollout", "FleetRestart"]).describe("Its kind."),
      name: z.string().describe("Its name."),
    })
    .describe("The object on the hub that asks."),
  task: z.string().describe("What the cluster is to do, as JSON."),
  bundles: z.array(bundleRefSchema).describe("The bundles that the task needs."),
  latest: z
    .object({
      revision: z.string().describe("Its name."),
      time: z.string().describe("When it was made."),
      turn: z.int().describe("It rises when the revision is given up, and with each undo."),
    })
    .optional()
    .describe("The rollout's latest revision. It shows whether the hub has gone back in time."),
  isWithdrawn: z.boolean().optional().describe("In the member: the mailbox no longer has it."),
});
export type AssignmentSpec = z.infer<typeof specSchema>;

const statusSchema = z.object({
  ...conditionFields,
  answer: z.string().max(ANSWER_LIMIT).optional().describe("How the cluster stands with the task, as JSON."),
  holds: z.array(z.string().max(20)).max(10_000).optional().describe("On the hub: the bundles that the member has."),
  memory: z
    .object({
      revision: z.string().describe("The revision."),
      arrivedAt: z.string().optional().describe("The recheck."),
    })
    .optional()
    .describe("In the member: the revision that it has begun, and the recheck at which it was last found ready."),
});
export type AssignmentStatus = z.infer<typeof statusSchema>;

export const assignment: Definition<AssignmentSpec, AssignmentStatus> = {
  description: "What the hub asks of a cluster that dials out. Only wakeline writes it.",
  columns: [
    { name: "Kind", type: "string", jsonPath: ".spec.for.kind" },
    { name: "For", type: "string", jsonPath: ".spec.for.name" },
  ],
  spec: specSchema,
  status: statusSchema,
};

const reportSchema = clusterSchema
  .pick({ revision: true, message: true, driftedStacks: true, gates: true, leftBehind: true })
  .extend({
    state: clusterSchema.shape.state.exclude(["Pending", "Left"]),
    readySince: z.iso.datetime().optional(),
    trouble: z.enum(["AtWork", "Failed"]).optional(),
    isRetried: z.boolean().optional(),
    shortfall: z.string().optional(),
    hasRestarted: z.boolean().optional(),
  });

/** A member's report, with the fields that identify the Assignment spec that it answers. */
export const answerSchema = z.object({ ...attemptFields, report: reportSchema });
export type Answer = z.infer<typeof answerSchema>;

export const specOf = (live: Live | undefined): AssignmentSpec | undefined => specSchema.safeParse(live?.spec).data;

export const answerOf = (live: Live | undefined): Answer | undefined =>
  answerSchema.safeParse(parseJson(textAt(live, "status", "answer") ?? "")).data;

export const mailbox: Definition = {
  description: "What a cluster that dials out last said of itself. Only wakeline writes it.",
  columns: [{ name: "Cluster", type: "string", jsonPath: ".spec.cluster" }],
  spec: z.object({
    cluster: z.string().describe("Its name in the fleet file."),
    uid: z.string().optional().describe("That of its namespace kube-system, when it joined."),
  }),
  status: z.object({
    snapshot: z.string().max(SNAPSHOT_LIMIT).optional().describe("Outlines of its objects, as compressed JSON."),
  }),
};
