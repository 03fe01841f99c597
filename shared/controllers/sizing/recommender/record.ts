import * as z from "zod";
import { ownAnnotation } from "../../../core/objects/bookkeeping.ts";
import type { Manifest } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { selectorSchema } from "../../../core/objects/selector.ts";
import { RECORD } from "../../../core/objects/well-known.ts";
import { killSchema } from "./kills.ts";

/** The name by which a VerticalPodAutoscaler asks for this recommender. */
export const RECOMMENDER_NAME = "wakeline";

/** On an autoscaler that the recommender serves. */
export const RECOMMENDER_RECORD = ownAnnotation(RECORD, "recommender");

const recordSchema = z.object({
  /** A digest of the hour and the inputs of the last recommendation. While it holds, Prometheus is not asked. */
  of: z.string().optional(),
  /** The pods whose OOM kills wake the recommender. */
  selector: selectorSchema.optional(),
  /** A pod that is replaced takes the evidence of its kill with it. */
  kills: z.array(killSchema).optional(),
  /** Pods are still sized in a resource that a HorizontalPodAutoscaler has taken over, so their requests wake it too. */
  isHandingOver: z.literal(true).optional(),
});
export type RecommenderRecord = z.infer<typeof recordSchema>;

export const recordOf = (vpa: Manifest): RecommenderRecord | undefined =>
  jsonAnnotation(recordSchema, vpa, RECOMMENDER_RECORD);
