import { patchBetween } from "../../core/merge/merge-patch.ts";
import { conditionsOf, findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { FAILING_SINCE, OBSERVED_GENERATION, WAKE_AT } from "../../core/objects/well-known.ts";
import { digest, type JsonObject, objectAt } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { after, earliest, parseTime, timestamp } from "../../core/values/time.ts";
import type { Event, Outcome } from "../../sdk/contract.ts";
import { type Reporting, withDiagnosis } from "../../sdk/reporting.ts";
import type { Binding } from "../catalog.ts";
import type { Brake } from "../write/brake.ts";

// Pure functions that turn a reconcile's outcome into writes on its subject.

const ENGINE_CONDITIONS = ["Paused", "Stalled", "Contested"];

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 5 * 60_000;

/** When to retry. The delay equals the age of the failure, which gives exponential backoff with no attempt counter. */
function retryTime(planned: Date | undefined, failingSince: Date, now: Date): Date {
  const delayMs = Math.min(Math.max(now.getTime() - failingSince.getTime(), FIRST_RETRY_MS), LONGEST_RETRY_MS);
  const next = after(now, delayMs);
  return planned && planned > now && planned < next ? planned : next;
}

/** A merge patch for the annotations that say when this controller reconciles the subject again. */
export function requeueAnnotations(
  live: Live,
  { failure, wakeAt, unfinished }: Outcome,
  { annotationNameOf }: Binding,
  now: Date,
): JsonObject {
  const stored = (annotation: string): Date | undefined => parseTime(annotationOf(live, annotationNameOf(annotation)));
  const failingSince = failure && !failure.terminal && !unfinished ? (stored(FAILING_SINCE) ?? now) : undefined;
  const next = earliest(
    wakeAt,
    unfinished ? now : undefined,
    failingSince && retryTime(stored(WAKE_AT), failingSince, now),
  );
  return {
    [annotationNameOf(WAKE_AT)]: next?.toISOString() ?? null,
    [annotationNameOf(FAILING_SINCE)]: failingSince?.toISOString() ?? null,
  };
}

/** The outcome for a controller that was stopped at the deadline. Its failure clears an earlier Ready. */
export const OUT_OF_TIME: Outcome = {
  unfinished: true,
  failure: { reason: "Unfinished", message: "the work did not fit in one pass, and goes on in the next" },
};

/**
 * Adds a conflict with another writer to the outcome. A repair that is held back counts as a failure, because the
 * object is not in its desired state.
 */
export function withContest(outcome: Outcome, contest: ReturnType<Brake["contest"]>): Outcome {
  if (!contest) return outcome;
  const wakeAt = earliest(outcome.wakeAt, contest.wakeAt);
  if (!contest.isWaiting) return { ...outcome, wakeAt };
  const { message } = contest;
  const events = [...eventsOf(outcome), { type: "Warning", reason: "Contested", message } as const];
  return { ...outcome, wakeAt, events, failure: outcome.failure ?? { reason: "Contested", message, terminal: true } };
}

export function generationAnnotation(generation: number | undefined, reporting: Reporting): JsonObject {
  return reporting.generation === "annotation" && generation !== undefined
    ? { [OBSERVED_GENERATION]: String(generation) }
    : {};
}

export type Findings = {
  /** Absent if the controller did not run. */
  outcome: Outcome | undefined;
  /** What is paused, if anything. */
  pause: string | undefined;
  /** Which fields another writer keeps changing, if any. */
  contest?: string;
  /** The generation that the controller handled; absent if it did not run. */
  generation: number | undefined;
};

/** A merge patch for the subject's status; empty if nothing has changed. */
export function statusPatch(
  live: Live,
  { outcome, pause, contest, generation }: Findings,
  reporting: Reporting,
  cluster: string,
  now: Date,
): JsonObject {
  const before = objectAt(live, "status");
  let status = outcome?.status ?? before;
  // Carry the engine's own conditions over, to keep their transition times. Controllers need not return them.
  const has = (type: string): boolean => findCondition(status, type) !== undefined;
  const carried = conditionsOf(before).filter(({ type }) => ENGINE_CONDITIONS.includes(type) && !has(type));
  if (carried.length > 0) status = { ...status, conditions: [...conditionsOf(status), ...carried] };
  if (outcome) status = reporting.withFailure(status, outcome.failure, now);
  if (outcome && reporting.isDiagnosed)
    status = withDiagnosis(status, { ...live.metadata, kind: live.kind, cluster }, now);
  if (outcome) status = reporting.withContest?.(status, contest, now) ?? status;
  status = reporting.withPause(status, pause, now);
  if (reporting.generation === "status")
    status = { ...status, observedGeneration: generation ?? before.observedGeneration };
  return patchBetween(before, status);
}

/** The outcome's events, plus a Warning for its failure unless the controller has supplied a Warning itself. */
export function eventsOf({ events = [], failure, unfinished }: Outcome): Event[] {
  if (!failure || unfinished || events.some(({ type }) => type === "Warning")) return events;
  return [...events, { type: "Warning", reason: failure.reason, message: failure.message }];
}

/** Builds an Event. Its name derives from the object's version, so that two racing instances record it only once. */
export function eventObject({ type, reason, message, about }: Event, subject: Live, now: Date): Manifest {
  const { apiVersion, kind, metadata } = about ?? subject;
  const { name, namespace, uid, resourceVersion } = metadata;
  const suffix = digest([uid, resourceVersion, subject.metadata.resourceVersion, reason, message, timestamp(now)], 16);
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${suffix}`, namespace: namespace ?? "default" },
    involvedObject: { apiVersion, kind, name, namespace, uid, resourceVersion },
    type,
    reason,
    message: shorten(message, 1024),
    source: { component: "wakeline" },
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
    count: 1,
  };
}

/** Whether the saved status is the final result for the state that the reconcile read. */
export function isFinal({ again, unfinished, unsettled, failure }: Outcome): boolean {
  return !again && !unfinished && (!unsettled || Boolean(failure?.terminal || failure?.stalled));
}
