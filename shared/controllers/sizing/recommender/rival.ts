import { fieldRecordsOf, fieldSteps } from "../../../core/objects/field-sets.ts";
import type { Manifest } from "../../../core/objects/object.ts";
import { at } from "../../../core/values/json.ts";
import { after, parseTime } from "../../../core/values/time.ts";

const OUR_MANAGER = "wakeline-recommender";

const RECOMMENDATION = fieldSteps("status", "recommendation", "containerRecommendations");

/** How long another writer must be quiet. It equals the interval between our own recommendations. */
const QUIET_MS = 3_600_000;

/**
 * Another writer that has set the recommendation recently. If we overwrote it, pods would be resized back and forth.
 */
export function rivalOf(vpa: Manifest, now: Date): string | undefined {
  return fieldRecordsOf(vpa).find(
    ({ manager, fields, time }) =>
      manager !== OUR_MANAGER &&
      at(fields, ...RECOMMENDATION) !== undefined &&
      (parseTime(time) ?? 0) > after(now, -QUIET_MS),
  )?.manager;
}
