import { annotationOf, idOf, type Live } from "../../core/objects/object.ts";
import { ready, worstOf } from "../../core/objects/readiness.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { firstFew, shorten } from "../../core/values/text.ts";
import type { Pass, Reader } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Module } from "../../sdk/module.ts";
import { type Announcer, type Commit, failureNews, isGitHost, type News } from "../../sdk/news.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { recordedFailure } from "../../sdk/recorded-failures.ts";
import type { FleetFile } from "../fleet-file/parse.ts";
import type { Log } from "../log.ts";
import { isSpokenFor, receiversFor } from "./audience.ts";
import { MOST_COMMITS, NEWS_RECORD, newsAnnotation, newsRecordOf } from "./record.ts";
import { isAlarm, transitionsOf, withTransitions } from "./transitions.ts";

/** A failure that is being retried is notified only after it has lasted this long. */
const LASTING_MS = 5 * 60_000;

export type Announcing = {
  /** The subject as it is stored, and as it will be once the reconcile's outcome is saved. */
  before: Live;
  after: Live;
  failingSince: Date | undefined;
  announcer: Announcer;
  member: Member;
  fleet: FleetFile;
  modules: readonly Module[];
  readinessOf: Pass["readinessOf"];
  reader: Reader;
  /** The objects that the reconcile read as inputs. */
  inputs: readonly Live[];
  now: Date;
};

export type Announcement = {
  /** Store these before the status. Otherwise a crash between the two writes would lose the notification. */
  annotations: JsonObject;
  log: (log: Log) => void;
};

const SILENCE: Announcement = { annotations: {}, log() {} };

/**
 * Finds what to notify by comparing a subject before and after a reconcile. It sends nothing itself: it queues the
 * messages in an annotation of the subject, and the notifier sends them.
 */
export async function announce(announcing: Announcing): Promise<Announcement> {
  const { before, after, failingSince, announcer, member, fleet, readinessOf, now } = announcing;
  const newsOf = (object: Live): News[] => [
    ...(announcer.news?.(object, readinessOf(object)) ?? failureNews(readinessOf(object))),
    ...failureNews(recordedFailure(object, announcing.modules) ?? ready()),
  ];
  const recorded = recordedFailure(after, announcing.modules);
  const readiness = recorded ? worstOf([recorded, readinessOf(after)]) : readinessOf(after);
  const said = newsOf(after);
  const hasLasted = failingSince && now.getTime() - failingSince.getTime() >= LASTING_MS && !said.some(isAlarm);
  const news = hasLasted ? [...said, ...failureNews({ ...readiness, state: "failed" })] : said;
  const record = newsRecordOf(before);
  const change = { before: newsOf(before), after: news };
  const found = transitionsOf(record, { ...change, isReady: readiness.state === "ready" });
  if (found.length === 0) return SILENCE;

  const receivers = fleet.settings?.notifications ?? [];
  const isQuiet = receivers.length > 0 && (await isSpokenFor(after, announcing.modules, announcing.reader));
  const failsAlone = recorded !== undefined || announcer.failsAlone?.(after);
  const place = { subject: after, announcer, member, members: fleet.members };
  const commitsOf = async (revision: string | undefined): Promise<Commit[] | undefined> => {
    if (!receivers.some(({ type }) => isGitHost(type))) return undefined;
    const question = { subject: after, revision, inputs: announcing.inputs, reader: announcing.reader };
    const lists = await inParallel(announcing.modules, async (module) => (await module.commitsOf?.(question)) ?? []);
    return [...new Map(lists.flat().map((commit) => [commit.hash, commit])).values()].slice(0, MOST_COMMITS);
  };
  const transitions = await inParallel(found, async (transition) => {
    // A subject stays quiet if its owner in another cluster notifies for it. The exceptions are what that owner cannot
    // report: a request for approval, an event about one workload, and a failure that the owner does not see.
    const isSent =
      !isQuiet ||
      transition.event === "AwaitingApproval" ||
      transition.workload ||
      (failsAlone && transition.event === "Failed");
    return {
      ...transition,
      commits: isSent && !transition.workload ? await commitsOf(transition.revision) : undefined,
      scope: isSent ? receiversFor(receivers, place, transition.clusters).map(({ name }) => name) : [],
    };
  });
  const seed = [member.name, before.metadata.uid, before.metadata.resourceVersion].join();
  const next = withTransitions(record, { ...change, transitions, readiness, receivers, seed, now: now.getTime() });
  // Skip the write if there is no alarm to remember, no message to send and no earlier record to update.
  const isWorthKeeping =
    next.alarm !== undefined || (next.outbox?.length ?? 0) > 0 || annotationOf(before, NEWS_RECORD) !== undefined;
  return {
    annotations: isWorthKeeping ? newsAnnotation(next) : {},
    log(log) {
      for (const { event, revision, clusters, workload, message = readiness.message } of transitions) {
        const fields = {
          event,
          cluster: member.name,
          key: idOf(after),
          revision,
          workload,
          clusters: clusters && firstFew(clusters, 10),
        };
        const severity = isAlarm({ event }) || event === "RolledBack" ? "WARNING" : "INFO";
        log(severity, "transition", { ...fields, reason: readiness.reason, detail: shorten(message, 1024) });
      }
    },
  };
}
