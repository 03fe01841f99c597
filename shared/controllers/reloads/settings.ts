import * as z from "zod";
import { durationSchema, parseDurationMs } from "../../core/values/time.ts";
import { restartSpecSchema } from "../restarts/schema.ts";

const waitSchema = durationSchema.refine((text) => (parseDurationMs(text) ?? 0) <= 24 * 3_600_000, "is limited to 24h");

export const reloadSettingsSchema = z.strictObject({
  maxConcurrent: z.int().min(1).max(500).default(5).describe("How many workloads of the cluster reload at once."),
  settle: waitSchema.default("5s").describe("Changes this close together share a restart."),
  cooldown: waitSchema.default("1m").describe("The least time between two restarts of a workload."),
  timeout: restartSpecSchema.shape.timeout,
  windows: restartSpecSchema.shape.windows,
});

export type ReloadSettings = z.infer<typeof reloadSettingsSchema>;
