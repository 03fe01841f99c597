import * as z from "zod";

export const restartSettingsSchema = z.strictObject({
  historyDays: z.int().min(1).max(400).default(35).describe("How many days of restarts the cluster remembers."),
});
