import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { type JsonObject, stringify } from "../../core/values/json.ts";
import { commitSchema, NEWS_EVENTS } from "../../sdk/news.ts";

/** On a subject: what has been told of it, and the messages that have not reached every receiver. */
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
  /** It repeats a recent alarm, and is sent only if it is still true at this time. */
  heldUntil: moment.optional(),
});

export type Outgoing = z.infer<typeof messageSchema>;

const recordSchema = z.object({
  /** Alarms that no recovery has followed, and the receivers whose clusters and namespaces they were in. */
  open: z.object({ keys: z.array(z.string()), scope: names, isUntold: z.boolean().optional() }).optional(),
  /** The other news that has been told. */
  told: z.array(z.string()).optional(),
  /** Digests of the news of single workloads that was told last. The status that says it may not have been stored. */
  ahead: z.array(z.string()).optional(),
  /** When the last alarm was sent or is to be, for which revision, and how many came in close succession before it. */
  alarm: z.object({ at: z.int(), revision: z.string(), repeats: z.int().min(0).max(20) }).optional(),
  outbox: z.array(messageSchema).max(200).optional(),
  /** An instance is sending, and no other may before this time. */
  claimedUntil: moment.optional(),
  /** For each receiver that failed, when to try again. */
  retryAt: z.record(z.string(), moment).optional(),
});

/** Times are in milliseconds since 1970. */
export type NewsRecord = z.infer<typeof recordSchema>;

export const newsRecordOf = (subject: Manifest): NewsRecord => jsonAnnotation(recordSchema, subject, NEWS_RECORD) ?? {};

/** A merge patch for the annotations. */
export function newsAnnotation(record: NewsRecord): JsonObject {
  const text = stringify(recordSchema.parse({ ...record, outbox: record.outbox?.length ? record.outbox : undefined }));
  return { [NEWS_RECORD]: text === "{}" ? null : text };
}
