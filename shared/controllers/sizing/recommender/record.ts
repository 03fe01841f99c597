import * as z from "zod";
import { ownAnnotation } from "../../../core/objects/bookkeeping.ts";
import type { Manifest } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { selectorSchema } from "../../../core/objects/selector.ts";
import { RECORD } from "../../../core/objects/well-known.ts";
import { killSchema } from "./kills.ts";

/** The name by which a VerticalPodAutoscaler asks for this recommender. */
export const RECOMMENDER_NAME = "wakeline";

/** An annotation with the recommender's state, on each autoscaler that it serves. */
export const RECOMMENDER_RECORD = ownAnnotation(RECORD, "recommender");

const recordSchema = z.object({
  /** A digest of the hour and the inputs of the last recommendation. While it matches, Prometheus is not queried. */
  of: z.string().optional(),
  /** The pods whose OOM kills wake the recommender. */
  selector: selectorSchema.optional(),
  /** OOM kills are stored here, since a pod's status is lost when the pod is replaced. */
  kills: z.array(killSchema).optional(),
  /**
   * A HorizontalPodAutoscaler has taken over a resource that pods are still sized in. Their requests are then watched.
   */
  isHandingOver: z.literal(true).optional(),
});
export type RecommenderRecord = z.infer<typeof recordSchema>;

export const recordOf = (vpa: Manifest): RecommenderRecord | undefined =>
  jsonAnnotation(recordSchema, vpa, RECOMMENDER_RECORD);
