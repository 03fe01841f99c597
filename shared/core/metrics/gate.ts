import * as z from "zod";
import { dnsLabelSchema } from "../objects/object.ts";
import { durationSchema, parseDurationMs } from "../values/time.ts";
import { fillQuery, QUERY_PLACEHOLDERS } from "./placeholders.ts";

// What a Gate asks for, and the record of its measurements, which releases and rollouts keep in their status.

export const MOST_GATES = 10;

const EVERY_VALUE = Object.fromEntries(QUERY_PLACEHOLDERS.map((name) => [name, name]));

const querySchema = z
  .string()
  .min(1)
  .max(4096)
  .superRefine((query, context) => {
    for (const problem of fillQuery(query, EVERY_VALUE).problems)
      context.addIssue(`${problem}; the placeholders are ${QUERY_PLACEHOLDERS.join(", ")}`);
  });

const bounds = {
  min: z.number().optional().describe("The lowest value that passes."),
  max: z.number().optional().describe("The highest value that passes."),
};

const checkSchema = z
  .strictObject({
    name: dnsLabelSchema.describe("Names the check in the status."),
    query: querySchema.describe("PromQL that gives a number, or an instant vector. Every series must pass."),
    ...bounds,
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, "needs min, max or both")
  .refine(({ min, max }) => min === undefined || max === undefined || min <= max, "min must not exceed max");
export type Check = z.infer<typeof checkSchema>;

export const gateSpecSchema = z.strictObject({
  checks: z
    .array(checkSchema)
    .min(1)
    .max(10)
    .refine((checks) => new Set(checks.map(({ name }) => name)).size === checks.length, "two checks have one name")
    .describe("A measurement asks all of these, and passes if they all do."),
  initialDelay: durationSchema
    .optional()
    .describe("From readiness to the first measurement. Default: as far back as any query reads."),
  interval: durationSchema
    .refine((text) => (parseDurationMs(text) ?? Number.POSITIVE_INFINITY) >= 1000, "must be at least 1s")
    .optional()
    .describe("Between measurements. Default 1m."),
  count: z.int32().min(1).max(1000).optional().describe("The passed measurements that open the gate. Default 1."),
  failureLimit: z.int32().min(0).max(1000).optional().describe("The failed measurements tolerated. Default 0."),
});
export type GateSpec = z.infer<typeof gateSpecSchema>;

const resultSchema = z.enum(["Passed", "Failed", "NoData", "Error"]);
export type Result = z.infer<typeof resultSchema>;

const readingSchema = z.object({
  name: z.string().describe("The check."),
  result: resultSchema.describe("What it found. NoData and Error never pass."),
  value: z.string().optional().describe("Of the series that is furthest out of bounds, or nearest to one."),
  ...bounds,
  message: z.string().optional().describe("That series' labels, or what went wrong."),
});
export type Reading = z.infer<typeof readingSchema>;

const runSchema = z.object({
  name: z.string().describe("The Gate."),
  of: z.string().describe("A digest of the revision and the Gate's spec. The measurements count for no other."),
  state: z.enum(["Measuring", "Passed", "Failed"]).describe("Passed and Failed are final."),
  passed: z.int().describe("The measurements that passed."),
  failed: z.int().describe("The measurements that failed."),
  count: z.int().describe("How many must pass."),
  failureLimit: z.int().describe("How many may fail."),
  measuredAt: z.string().optional().describe("The time slot of the last measurement."),
  nextAt: z.string().optional().describe("The next time slot. There is none while the pods are not ready."),
  heldSince: z.string().optional().describe("Since when every measurement has had no data or an error."),
  checks: z.array(readingSchema).optional().describe("The last measurement."),
  message: z.string().optional().describe("Why the Gate cannot be read."),
});
export type GateRun = z.infer<typeof runSchema>;

export const gateRunsSchema = z.array(runSchema).optional().describe("The measurements of each Gate.");

export const noPrometheus = ({ name }: { name: string }): string =>
  `the cluster ${name} has no prometheus in the fleet file`;
