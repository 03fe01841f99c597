import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import type { Live } from "../../core/objects/object.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { type JsonObject, stringify } from "../../core/values/json.ts";
import { ORDER_PREFIX } from "./names.ts";
import { abandonReasonSchema, historySchema, takenOrderSchema } from "./schema.ts";

// The annotation that holds a rollout's record: everything that the rollout has decided. Unlike the status, it survives
// a restore from backup, and someone who may write only the status cannot change it. The status shows a copy of the
// record, and adds the last known state of each cluster.

export const ROLLOUT_RECORD = ownAnnotation(RECORD, "rollout");

const waveNumber = z.int().min(0);

export const recordSchema = z.object({
  revision: z.string(),
  completedRevision: z.string().optional(),
  abandoned: z.string().optional(),
  abandonReason: abandonReasonSchema.optional(),
  history: historySchema,
  orders: z.array(takenOrderSchema),
  /** The last processed value of each short-form order annotation, such as `wakeline.dev/abort`. */
  shortForms: z.record(z.string(), z.string()),
  /** Identifies the waves, with their soaks and gates, that the spec had when its content was last resolved. */
  terms: z.string().optional(),
  /** Identifies the list of waves that the wave numbers below refer to. */
  plan: z.string().optional(),
  /** `opened` is the last wave that the revision was allowed to start. `passed` is the last wave that it finished. */
  opened: waveNumber,
  passed: waveNumber,
  approved: z.array(waveNumber),
  gatesSkippedThrough: waveNumber.optional(),
  soakEnded: waveNumber.optional(),
  skipsWindows: z.boolean().optional(),
});
export type RolloutRecord = z.infer<typeof recordSchema>;

/** A merge patch that stores the record, and removes the annotations of the orders that are now recorded. */
export function recordAnnotations(rollout: Live, record: RolloutRecord): JsonObject {
  const taken = record.orders.flatMap(({ id }) => (id === undefined ? [] : [[ORDER_PREFIX + id, null]]));
  const text = stringify({ of: rollout.metadata.name, ...recordSchema.parse(record) });
  return { [ROLLOUT_RECORD]: text, ...Object.fromEntries(taken) };
}
