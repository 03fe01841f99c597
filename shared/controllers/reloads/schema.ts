import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { objectNameSchema } from "../../core/objects/object.ts";
import { parseTime } from "../../core/values/time.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { kindSchema } from "../restarts/schema.ts";
import { INPUT_KINDS } from "./annotations.ts";

const inputName = {
  kind: z.enum(INPUT_KINDS).describe("The object's kind."),
  name: z.string().describe("The object's name."),
};

const seenSchema = z.object({
  ...inputName,
  fingerprint: z.string().optional().describe("A keyed hash of its content. Absent if it has never been seen."),
  others: z.string().optional().describe("The same of the keys for which no other module restarts the workload."),
  keys: z.int().optional().describe("How many keys it has."),
  keyNames: z.string().optional().describe("A keyed hash of their names."),
});

export type Seen = z.infer<typeof seenSchema>;

const time = (description: string) =>
  z
    .string()
    .refine((text) => parseTime(text) !== undefined)
    .describe(description);

const owedSchema = z.object({
  inputs: z
    .array(z.object({ ...inputName, was: z.string().optional().describe("Its fingerprint before the first change.") }))
    .describe("The objects that changed."),
  since: time("When the first of these changes was seen."),
  changedAt: time("When the last of them was seen."),
  firstWrittenAt: time("When the first was written, by the API server's clock."),
  writtenAt: time("When the last was written. Pods that are older lack it."),
  version: z.string().optional().describe("The resourceVersion with which the last was seen."),
  template: z.string().describe("A digest of the pod template from before the last change."),
});

export type Owed = z.infer<typeof owedSchema>;

const statusSchema = z.object({
  ...conditionFields,
  keyId: z.string().optional().describe("Identifies the key of the fingerprints."),
  template: z.string().optional().describe("A digest of the pod template as it was last seen."),
  inputs: z.array(seenSchema).optional().describe("The ConfigMaps and Secrets that are followed."),
  searched: z.array(z.enum(INPUT_KINDS)).optional().describe("The kinds whose objects are matched against a pattern."),
  heldBy: z.string().optional().describe("The window that the restart waits for."),
  owed: owedSchema.optional().describe("The changes that some pods do not have yet."),
  lastRestart: z
    .object({
      name: z.string().describe("The Restart's name."),
      time: time("When it was made."),
      causes: z.string().describe("The objects that had changed."),
    })
    .optional()
    .describe("The latest restart."),
});

export type ReloadStatus = z.infer<typeof statusSchema>;

const specSchema = z.strictObject({
  workload: z
    .strictObject({ kind: kindSchema, name: objectNameSchema.describe("The workload's name.") })
    .describe("The workload, in this namespace."),
});

export type ReloadSpec = z.infer<typeof specSchema>;

export const reload: Definition<ReloadSpec, ReloadStatus> = {
  description:
    "What one workload's pods have of their configuration. wakeline makes one for each workload that asks for reloads.",
  categories: ["wakeline"],
  columns: [
    ...READY_COLUMNS,
    { name: "Restarted", type: "date", jsonPath: ".status.lastRestart.time" },
    { name: "For", type: "string", jsonPath: ".status.lastRestart.causes" },
  ],
  spec: specSchema,
  status: statusSchema,
};
