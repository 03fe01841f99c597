import type { Readiness } from "../../core/objects/readiness.ts";
import { digest } from "../../core/values/json.ts";
import { firstFew, shorten } from "../../core/values/text.ts";
import { backoffMs } from "../../core/values/time.ts";
import {
  CHAT_EVENTS,
  type Commit,
  isGitHost,
  NEWS_EVENTS,
  type News,
  type NewsEvent,
  type Receiver,
} from "../../sdk/news.ts";
import { commitsFor } from "./commit-status.ts";
import type { NewsRecord, Outgoing } from "./record.ts";

// Decides which facts about a subject are new, and to whom and when each is sent. An alarm is a `Failed` or `Drifted`
// notification. This file does no I/O.

const FIRST_HOLD_MS = 60_000;
const LONGEST_HOLD_MS = 30 * 60_000;
const QUIET_MS = 10 * 60_000;
const MOST_REMEMBERED = 10;
const MOST_UNSENT = 20;
/** Messages about single workloads have their own limit, so that a large run of them cannot push the others out. */
const MOST_UNSENT_OF_WORKLOADS = 150;

/** Each entry takes 11 bytes, and an object's annotations are limited to 256 KiB in total. */
const MOST_AHEAD = 5000;

function trimmed(outbox: Outgoing[]): Outgoing[] {
  const kept = new Set([
    ...outbox.filter(({ workload }) => !workload).slice(-MOST_UNSENT),
    ...outbox.filter(({ workload }) => workload).slice(-MOST_UNSENT_OF_WORKLOADS),
  ]);
  return outbox.filter((message) => kept.has(message));
}

export const isAlarm = ({ event }: { event: NewsEvent }): boolean => event === "Failed" || event === "Drifted";

const idOf = ({ event, revision = "", detail = "" }: News): string =>
  `${shorten(revision, 64)}/${event}/${shorten(detail, 64)}`;

const digestOf = (news: News): string => digest(idOf(news), 8);

export type Transition = Omit<News, "event"> & { event: NewsEvent };

export type Change = {
  /** What the stored status said, and what the new one says. */
  before: News[];
  after: News[];
  isReady: boolean;
};

/**
 * The facts that are new. One that the stored status already showed is not, so a resync or an upgrade sends nothing.
 */
export function transitionsOf(
  { open, told = [], ahead = [] }: NewsRecord,
  { before, after, isReady }: Change,
): Transition[] {
  const known = new Set([...before.map(idOf), ...(open?.keys ?? []), ...told]);
  const fresh = after.filter((news) => !known.has(idOf(news)) && !(news.workload && ahead.includes(digestOf(news))));
  if (!open || !isReady || after.some(isAlarm)) return fresh;
  return [
    { event: "Recovered", revision: after[0]?.revision, clusters: after[0]?.clusters },
    ...fresh.filter(({ isRoutine }) => !isRoutine),
  ];
}

/** Schedules an alarm. One that closely follows another is delayed, and the delay doubles each time. */
function nextAlarm(last: NewsRecord["alarm"], revision: string, now: number): NonNullable<NewsRecord["alarm"]> {
  if (last?.revision !== revision) return { at: now, revision, repeats: 0 };
  if (last.at > now && last.at < now + LONGEST_HOLD_MS) return last;
  const holdMs = backoffMs(last.repeats, FIRST_HOLD_MS, LONGEST_HOLD_MS);
  if (Math.abs(now - last.at) >= Math.max(2 * holdMs, QUIET_MS)) return { at: now, revision, repeats: 0 };
  return { at: Math.max(now, last.at + holdMs), revision, repeats: Math.min(last.repeats + 1, 10) };
}

export type Telling = {
  /** `scope` names the receivers whose cluster and namespace filters match. Their event filters are applied later. */
  transitions: (Transition & { scope: string[]; commits?: Commit[] })[];
  before: News[];
  after: News[];
  readiness: Readiness;
  receivers: readonly Receiver[];
  /** Unique to this version of the subject. */
  seed: string;
  now: number;
};

function withTransition(record: NewsRecord, transition: Telling["transitions"][number], telling: Telling): NewsRecord {
  const { event, revision, clusters, workload, scope, commits } = transition;
  const { readiness, receivers, seed, now } = telling;
  const { open, outbox = [] } = record;
  const among = event === "Recovered" ? (open?.scope ?? []) : scope;
  const to = receivers
    .filter(
      ({ name, type, events = type === "webhook" ? NEWS_EVENTS : CHAT_EVENTS }) =>
        among.includes(name) && events.some((one) => one === event),
    )
    .filter((receiver) => !isGitHost(receiver.type) || (!workload && commitsFor(receiver, commits).length > 0))
    .map(({ name }) => name);
  const isHeld = ({ heldUntil = 0 }: Outgoing): boolean => heldUntil > now;
  const adding = (earlier: Outgoing[], heldUntil?: number): Outgoing[] => {
    const message: Outgoing = {
      id: digest([seed, event, transition.detail ?? null], 32),
      event,
      time: now,
      revision: revision && shorten(revision, 256),
      reason: shorten(readiness.reason, 256),
      message: shorten(transition.message ?? readiness.message, workload ? 300 : 2048),
      workload,
      commits,
      clusters: clusters && firstFew(clusters, 10),
      to,
      heldUntil,
    };
    return trimmed([...earlier, ...(to.length > 0 ? [message] : [])]);
  };
  if (event === "Recovered") {
    // If the alarm is still being held back, drop it and send no recovery either.
    const wasUntold = open?.isUntold && (record.alarm?.at ?? 0) > now;
    const rest = outbox.filter((message) => !isHeld(message));
    return { ...record, open: undefined, outbox: wasUntold ? rest : adding(rest) };
  }
  if (workload) return { ...record, outbox: adding(outbox) };
  if (!isAlarm(transition))
    return {
      ...record,
      outbox: adding(outbox.map((message) => ({ ...message, heldUntil: undefined }))),
      open: open && { ...open, isUntold: undefined },
    };
  const alarm = nextAlarm(record.alarm, revision ?? "", now);
  const heldUntil = alarm.at > now ? alarm.at : undefined;
  const isUntold = heldUntil !== undefined && (!open || (open.isUntold && (record.alarm?.at ?? 0) > now));
  const keys = [...(open?.keys ?? []), idOf(transition as News)].slice(-MOST_REMEMBERED);
  return {
    ...record,
    alarm,
    open: { keys, scope: [...new Set([...(open?.scope ?? []), ...scope])], isUntold: isUntold || undefined },
    outbox: adding(
      outbox.filter((message) => !isHeld(message)),
      heldUntil,
    ),
  };
}

export function withTransitions(record: NewsRecord, telling: Telling): NewsRecord {
  const next = telling.transitions.reduce(
    (current, transition) => withTransition(current, transition, telling),
    record,
  );
  const present = telling.after.filter((news) => !isAlarm(news) && !news.workload);
  // Forget the events of other revisions, so that a return to an earlier revision is notified again.
  const kept = (record.told ?? []).filter((id) =>
    present.every(({ revision = "" }) => id.startsWith(`${shorten(revision, 64)}/`)),
  );
  const told = [...new Set([...kept, ...present.map(idOf)])].slice(-MOST_REMEMBERED);
  const stored = new Set(telling.before.map(idOf));
  const ahead = telling.after.filter((news) => news.workload && !stored.has(idOf(news))).map(digestOf);
  return {
    ...next,
    told: told.length > 0 ? told : undefined,
    ahead: ahead.length > 0 ? ahead.slice(-MOST_AHEAD) : undefined,
  };
}
