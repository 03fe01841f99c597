import * as z from "zod";
import { gateRunsSchema } from "../../core/metrics/gate.ts";
import type { Live } from "../../core/objects/object.ts";
import { identityOf, jsonAnnotation } from "../../core/objects/records.ts";
import { stringify } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { STATUS_COPY, STOPPED_TEMPLATE } from "./names.ts";
import { withBatch } from "./observe.ts";
import { type ReleaseStatus, statusSchema, type TrafficStatus, trafficSchema } from "./schema.ts";

// An annotation holds a copy of the status fields that only wakeline has. Kruise Rollouts' CRD prunes those fields, and
// a restore from backup drops the whole status.

const copySchema = z.object({
  ending: statusSchema.shape.ending,
  of: z.string().optional(),
  batchStartTime: z.string().optional(),
  firstLapseTime: z.string().optional(),
  halted: z.string().optional(),
  gates: gateRunsSchema,
  traffic: trafficSchema.optional(),
  stable: z.object({ revision: z.string(), of: z.string() }).optional(),
});

/** The revision that an abort returns to. It is ignored if it was copied from a release of another name. */
export function recordedStable(release: Live): string | undefined {
  const { stable } = jsonAnnotation(copySchema, release, STATUS_COPY) ?? {};
  return stable && stable.of === release.metadata.name ? stable.revision : undefined;
}

/** Read only from the annotation, so that someone who may write the status cannot shorten a wait for the gateway. */
export const recordedTraffic = (release: Live): TrafficStatus | undefined =>
  jsonAnnotation(copySchema, release, STATUS_COPY)?.traffic;

/**
 * The stored status, with the fields restored that the CRD has pruned. Gate measurements and the recorded stable
 * revision come only from the annotation, so that someone who may write the status can change neither.
 */
export function withPrunedFields(release: Live, status: ReleaseStatus): ReleaseStatus {
  if (!status.phase) return status;
  const copy = jsonAnnotation(copySchema, release, STATUS_COPY) ?? {};
  const { batchStartTime = copy.batchStartTime, halted = copy.halted } = status.canaryStatus ?? {};
  const ended = {
    ...status,
    ending: status.ending ?? copy.ending,
    stableRevision: recordedStable(release) ?? status.stableRevision,
    traffic: copy.traffic,
  };
  const { gates, firstLapseTime } = copy;
  const hasBatch = status.canaryStatus || batchStartTime || halted || gates;
  return hasBatch ? withBatch(ended, { batchStartTime, firstLapseTime, halted, gates }) : ended;
}

/** How a release that has no status had ended before it was backed up. */
export function restoredEnding(release: Live): ReleaseStatus["ending"] {
  const copy = jsonAnnotation(copySchema, release, STATUS_COPY);
  return copy?.of === identityOf(release) ? copy.ending : undefined;
}

/**
 * Updates the copy. Call it before saving the status, or a field that is cleared there could come back from the copy.
 */
export async function copyStatus(
  cluster: Cluster,
  release: Live,
  { ending, stableRevision, traffic, canaryStatus = {} }: ReleaseStatus,
  stoppedTemplate?: string,
): Promise<void> {
  const { batchStartTime, firstLapseTime, halted, gates } = canaryStatus;
  const stable = stableRevision ? { revision: stableRevision, of: release.metadata.name } : undefined;
  const copy = stringify(
    ending
      ? { ending, of: identityOf(release), gates, stable, traffic }
      : { batchStartTime, firstLapseTime, halted, gates, stable, traffic },
  );
  await annotate(cluster, release, { [STATUS_COPY]: copy === "{}" ? null : copy, [STOPPED_TEMPLATE]: stoppedTemplate });
}
