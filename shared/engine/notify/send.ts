import { formatKey, isKind, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPaused, SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/well-known.ts";
import { numberAt } from "../../core/values/json.ts";
import { nextTick } from "../../core/values/time.ts";
import { accepted, rerunIfStale, unlessForbidden } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import type { Environment, Report, Task } from "../pass/environment.ts";
import { offline } from "../pass/offline.ts";
import { createCluster, type Write } from "../write/executor.ts";
import { copyKeyOf, envelopeIn, keepCopy } from "./copy.ts";
import { type Envelope, envelopeOf } from "./envelope.ts";
import { POST_TIMEOUT_MS, type Posted, post } from "./post.ts";
import { type NewsRecord, newsAnnotation, newsRecordOf } from "./record.ts";

/** No new message is started after this long, so that the last one ends well before the claim expires. */
const SENDING_MS = 10_000;
const CLAIM_MS = SENDING_MS + 2 * POST_TIMEOUT_MS;
const RETRY = { firstMs: 1000, longestMs: 5 * 60_000 };
const GIVE_UP_MS = 24 * 3_600_000;
const PAUSE_RECHECK_MS = 60_000;

/** For each receiver, when its oldest message is next due. Its later messages wait, so that they stay in order. */
function dueTimes({ outbox = [], retryAt = {} }: NewsRecord): Map<string, number> {
  const times = new Map<string, number>();
  for (const { to, heldUntil = 0 } of outbox)
    for (const name of to) if (!times.has(name)) times.set(name, Math.max(heldUntil, numberAt(retryAt, name) ?? 0));
  return times;
}

/** The result for one receiver. `settled` holds the ids of the messages that were sent or given up. */
type Progress = { name: string; settled: string[]; retryAt?: number };

function withProgress({ outbox = [], retryAt, ...record }: NewsRecord, progress: Progress[]): NewsRecord {
  const isSettled = (name: string, id: string): boolean =>
    progress.some((item) => item.name === name && item.settled.includes(id));
  const rest = outbox
    .map((message) => ({ ...message, to: message.to.filter((name) => !isSettled(name, message.id)) }))
    .filter(({ to }) => to.length > 0);
  const times = Object.entries({
    ...retryAt,
    ...Object.fromEntries(progress.map((item) => [item.name, item.retryAt])),
  });
  const waits = times.flatMap(([name, time]) =>
    time !== undefined && rest.some(({ to }) => to.includes(name)) ? [[name, time]] : [],
  );
  return {
    ...record,
    outbox: rest,
    claimedUntil: undefined,
    retryAt: waits.length > 0 ? Object.fromEntries(waits) : undefined,
  };
}

async function sendTo(
  name: string,
  { outbox = [] }: NewsRecord,
  { subject, audience, commands }: Envelope,
  { member }: Task,
  environment: Environment,
): Promise<Progress> {
  const { fleet, log, outside = offline } = environment;
  const now = (): number => environment.now().getTime();
  const began = now();
  const receiver = fleet.settings?.notifications?.find((known) => known.name === name && audience.includes(name));
  const settled: string[] = [];
  for (const { id, event, time, to, heldUntil = 0, ...words } of outbox) {
    if (!to.includes(name)) continue;
    if (heldUntil > now() || now() - began > SENDING_MS) break;
    const command = commands[id] ?? "";
    const about = { cluster: member.name, kind: subject.kind, namespace: subject.namespace, name: subject.name };
    const notification = { id, time: new Date(time).toISOString(), event, ...about, ...words, command };
    // Retry an unknown receiver for a while, since this instance's fleet file may be slightly out of date.
    const posted: Posted = receiver
      ? await post(receiver, notification, outside)
      : {
          result: now() - time > RETRY.longestMs ? "refused" : "failed",
          cause: "the fleet file has no such receiver for this object",
        };
    const ageMs = Math.abs(now() - Math.max(time, heldUntil));
    const isRetried = posted.result === "failed" && ageMs < GIVE_UP_MS;
    const fields = { cluster: member.name, key: formatKey(subject), receiver: name, event, id };
    if (posted.result === "sent") log?.("INFO", "notification sent", fields);
    else
      log?.(isRetried ? "WARNING" : "ERROR", isRetried ? "notification failed" : "notification given up", {
        ...fields,
        error: posted.cause,
      });
    const backoffMs = Math.min(Math.max(ageMs, RETRY.firstMs), RETRY.longestMs);
    if (isRetried) return { name, settled, retryAt: now() + Math.ceil(Math.max(backoffMs, posted.retryAfterMs ?? 0)) };
    settled.push(id);
  }
  return { name, settled };
}

/**
 * Sends a subject's messages that are due. It first claims them with a conditional write, so that only one instance
 * sends. If that instance dies, the claim expires and the messages are sent again.
 */
export async function sendNews(task: Task, environment: Environment): Promise<Report> {
  const { member, binding, key } = task;
  const writes: Write[] = [];
  const cluster = createCluster(environment.connect(member), {
    manager: binding.manager,
    ignorePause: true,
    record: (write) => writes.push(write),
  });
  const isCopy = (live: Live): boolean =>
    isKind(live, kinds.Lease) && live.metadata.namespace === SYSTEM_NAMESPACE && envelopeIn(live) !== undefined;
  const read = (): Promise<Live | undefined> =>
    cluster.get({ ...key, version: binding.controller.for.resource.version });
  const save = async (holder: Live, record: NewsRecord, notBefore = 0): Promise<Live> => {
    const due = Math.min(...dueTimes(record).values());
    if (isCopy(holder) && !Number.isFinite(due))
      return accepted(await cluster.write({ do: "delete", live: holder })).live ?? holder;
    const wakeAt = Number.isFinite(due)
      ? new Date(Math.max(due, record.claimedUntil ?? 0, notBefore)).toISOString()
      : null;
    return annotate(cluster, holder, { ...newsAnnotation(record), [binding.annotationNameOf(WAKE_AT)]: wakeAt });
  };
  const claimed = await rerunIfStale(async () => {
    const holder = await read();
    const record = holder && newsRecordOf(holder);
    if (!holder || !record?.outbox || isPaused(holder)) return undefined;
    const copied = isCopy(holder) ? envelopeIn(holder) : undefined;
    const original = copied && (await unlessForbidden(cluster.get(copied.subject)));
    if (original && original.metadata.uid === copied?.uid) {
      await keepCopy(cluster, original, task, environment);
      return undefined;
    }
    const now = environment.now();
    const isClaimed = Math.abs((record.claimedUntil ?? 0) - now.getTime() - CLAIM_MS) < CLAIM_MS;
    const due = [...dueTimes(record)].flatMap(([name, time]) => (time <= now.getTime() ? [name] : []));
    const claim = !isClaimed && !member.paused && due.length > 0 ? now.getTime() + CLAIM_MS : undefined;
    const saved = await save(
      holder,
      { ...record, claimedUntil: isClaimed ? record.claimedUntil : claim },
      member.paused ? nextTick(now, PAUSE_RECHECK_MS).getTime() : 0,
    );
    // Copy the claim too. Otherwise, if the subject were deleted now, its copy would send the same messages.
    if (!copied && !isClaimed && !member.paused) await keepCopy(cluster, saved, task, environment);
    return claim ? { due, holder: saved, envelope: copied ?? envelopeOf(saved, task, environment) } : undefined;
  });
  if (!claimed) return { outcome: "waiting", writes };
  const { due, envelope } = claimed;
  const progress = await inParallel(due, (name) =>
    sendTo(name, newsRecordOf(claimed.holder), envelope, task, environment),
  );
  // Retry many times on conflict. If the progress is not saved, the messages are sent again.
  await rerunIfStale(async () => {
    const found = await read();
    const isGone = found?.metadata.uid !== claimed.holder.metadata.uid;
    const holder = isGone ? await unlessForbidden(cluster.get(copyKeyOf(envelope.uid))) : found;
    const saved = holder && (await save(holder, withProgress(newsRecordOf(holder), progress)));
    if (saved && !isCopy(saved)) await keepCopy(cluster, saved, task, environment);
  }, 50);
  return { outcome: progress.some(({ retryAt }) => retryAt) ? "waiting" : "done", writes };
}
