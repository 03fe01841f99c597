import * as z from "zod";
import { durationMs, durationSchema } from "../../core/values/time.ts";

const period = durationSchema.transform(durationMs).pipe(z.number().min(1000, "must be at least 1s"));

/** The environment variables that set a forwarder's timing, wherever it runs. */
export const timingSchema = z.object({
  WAKELINE_RESYNC: period.prefault("6h"),
  WAKELINE_WATCH_IDLE: period.prefault("2m"),
});

export type Timing = z.infer<typeof timingSchema>;
