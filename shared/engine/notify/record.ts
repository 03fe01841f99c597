import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { type JsonObject, stringify } from "../../core/values/json.ts";
import { commitSchema, NEWS_EVENTS } from "../../sdk/news.ts";

/** The annotation that records which notifications a subject has produced, and which are still unsent. */
export const NEWS_RECORD = ownAnnotation(RECORD, "news");

export const MOST_COMMITS = 10;

const moment = z.int().min(0).max(8e15);
const names = z.array(z.string().max(63)).max(500);

const messageSchema = z.object({
  id: z.string().regex(/^\w{1,64}$/),
  event: z.enum(NEWS_EVENTS),
  time: moment,
  revision: z.string().max(256).optional(),
  reason: z.string().max(256),
  message: z.string().max(2048),
  /** A few of the clusters that it is about, if not the subject's own. */
  clusters: names.optional(),
  workload: z.string().max(400).optional(),
  commits: z.array(commitSchema).max(MOST_COMMITS).optional(),
  /** The receivers that do not have it yet. */
  to: names,
  /** The message follows a recent alarm. It is held until this time, and dropped if the subject recovers first. */
  heldUntil: moment.optional(),
});

export type Outgoing = z.infer<typeof messageSchema>;

const recordSchema = z.object({
  /**
   * The alarms (`Failed` or `Drifted`) that have not recovered yet. `scope` names the receivers whose filters matched
   * them. `isUntold` means that they were all held back.
   */
  open: z.object({ keys: z.array(z.string()), scope: names, isUntold: z.boolean().optional() }).optional(),
  /** The ids of the other events that have been notified. */
  told: z.array(z.string()).optional(),
  /**
   * Digests of the latest single-workload events. The status is saved after this record, and that write may fail. These
   * digests then keep the events from being notified twice.
   */
  ahead: z.array(z.string()).optional(),
  /** The last alarm: when it was or will be sent, its revision, and how many alarms closely preceded it. */
  alarm: z.object({ at: z.int(), revision: z.string(), repeats: z.int().min(0).max(20) }).optional(),
  outbox: z.array(messageSchema).max(200).optional(),
  /** An instance is sending these messages. No other instance may send them before this time. */
  claimedUntil: moment.optional(),
  /** For each receiver that failed, when to try again. */
  retryAt: z.record(z.string(), moment).optional(),
});

/** Times are in milliseconds since 1970. */
export type NewsRecord = z.infer<typeof recordSchema>;

export const newsRecordOf = (subject: Manifest): NewsRecord => jsonAnnotation(recordSchema, subject, NEWS_RECORD) ?? {};

/** A merge patch for the subject's annotations, which stores the record, or removes it if it is empty. */
export function newsAnnotation(record: NewsRecord): JsonObject {
  const text = stringify(recordSchema.parse({ ...record, outbox: record.outbox?.length ? record.outbox : undefined }));
  return { [NEWS_RECORD]: text === "{}" ? null : text };
}
