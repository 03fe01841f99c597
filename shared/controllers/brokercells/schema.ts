import * as z from "zod";
import { conditionFields, conditionSchema, type Definition, READY_COLUMNS } from "../../sdk/public.ts";
import { type CellSpec, specSchema } from "./spec.ts";
import { cellErrors } from "./validation.ts";

const statusSchema = z.object({
  ...conditionFields,
  conditions: z
    .array(conditionSchema.extend({ severity: z.string().optional().describe("How much the condition matters.") }))
    .optional()
    .describe("Ready, and one condition for each part."),
  ingressTemplate: z.string().optional().describe("The URI template of the Brokers' addresses."),
});
export type CellStatus = z.infer<typeof statusSchema>;

export const brokerCell: Definition<CellSpec, CellStatus> = {
  description: "The data plane that Knative Brokers share: ingress, fanout and retry.",
  categories: ["knative-internal"],
  columns: READY_COLUMNS,
  spec: specSchema,
  status: statusSchema,
  rules: (spec, { object }) => cellErrors(object.metadata.name ?? "", spec),
};
