import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { findCondition, withCondition } from "../../core/objects/conditions.ts";
import type { Live } from "../../core/objects/object.ts";
import { identityOf, jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { stringify } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { parseTime } from "../../core/values/time.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { RestartStatus } from "./schema.ts";

// The annotation that records what a Restart has done. A restore from backup drops its status and resets its creation
// time.

const RUN_RECORD = ownAnnotation(RECORD, "run");

const time = z.string().refine((text) => parseTime(text) !== undefined);

const recordSchema = z.object({
  of: z.string(),
  restartedAt: time,
  end: z
    .object({
      time,
      phase: z.enum(["Succeeded", "Failed"]),
      progress: z.string(),
      reason: z.string(),
      message: z.string(),
      isInHistory: z.boolean().optional(),
    })
    .optional(),
});

/** The status, corrected by the record: a run keeps its `restartedAt`, and a run that has ended stays ended. */
export function withRecord(restart: Live, status: RestartStatus | undefined, now: Date): RestartStatus | undefined {
  const record = jsonAnnotation(recordSchema, restart, RUN_RECORD);
  if (record?.of !== identityOf(restart)) return status;
  const { restartedAt, end } = record;
  if (!end || (status?.completionTime && status.workloads)) return { ...status, restartedAt };
  const { time: completionTime, phase, progress, reason, message } = end;
  const ready = { type: "Ready", status: phase === "Succeeded" ? "True" : "False", reason, message } as const;
  return { restartedAt, completionTime, phase, progress, conditions: withCondition(status?.conditions, ready, now) };
}

export function isInHistory(restart: Live): boolean {
  const record = jsonAnnotation(recordSchema, restart, RUN_RECORD);
  return record?.of === identityOf(restart) && record.end?.isInHistory === true;
}

/** `status` must already be stored. The record then never says more than a write with a version check has confirmed. */
export async function saveRecord(
  cluster: Cluster,
  restart: Live,
  status: RestartStatus,
  isInHistory?: boolean,
): Promise<void> {
  const { restartedAt, completionTime, phase, progress = "" } = status;
  const { reason = "", message = "" } = findCondition(status, "Ready") ?? {};
  const end = completionTime
    ? { time: completionTime, phase, progress, reason, message: shorten(message, 2048), isInHistory }
    : undefined;
  await annotate(cluster, restart, { [RUN_RECORD]: stringify({ of: identityOf(restart), restartedAt, end }) });
}
