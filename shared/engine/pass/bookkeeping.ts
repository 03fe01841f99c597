import { patchBetween } from "../../core/merge/merge-patch.ts";
import { conditionsOf } from "../../core/objects/conditions.ts";
import { FAILING_SINCE, OBSERVED_GENERATION, WAKE_AT } from "../../core/objects/marks.ts";
import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { digest, type JsonObject, objectAt } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { after, earliest, parseTime, timestamp } from "../../core/values/time.ts";
import type { Event, Outcome } from "../../sdk/contract.ts";
import type { Reporting } from "../../sdk/reporting.ts";

// The decisions that turn a pass's outcome into writes on its subject.

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 5 * 60_000;

/** Waits as long again as the failure has lasted, so the age of a failure stands in for an attempt counter. */
function retryTime(live: Live, failingSince: Date, now: Date): Date {
  const planned = parseTime(annotationOf(live, WAKE_AT));
  const delayMs = Math.min(Math.max(now.getTime() - failingSince.getTime(), FIRST_RETRY_MS), LONGEST_RETRY_MS);
  const next = after(now, delayMs);
  return planned && planned > now && planned < next ? planned : next;
}

/** A merge patch for the annotations in which the runtime keeps its place. */
export function wakeMarks(live: Live, outcome: Outcome, now: Date): JsonObject {
  const retries = outcome.failure !== undefined && !outcome.failure.terminal;
  const failingSince = retries ? (parseTime(annotationOf(live, FAILING_SINCE)) ?? now) : undefined;
  const wakeAt = earliest(outcome.wakeAt, failingSince && retryTime(live, failingSince, now));
  return { [WAKE_AT]: wakeAt?.toISOString() ?? null, [FAILING_SINCE]: failingSince?.toISOString() ?? null };
}

export function generationMark(generation: number | undefined, reporting: Reporting): JsonObject {
  return reporting.generation === "annotation" && generation !== undefined
    ? { [OBSERVED_GENERATION]: String(generation) }
    : {};
}

export type Findings = {
  outcome: Outcome;
  /** What is paused, if anything. */
  pause: string | undefined;
  /** The generation that the controller handled; absent if it did not run. */
  generation: number | undefined;
};

/** A merge patch for the subject's status; empty if nothing has changed. */
export function statusPatch(
  live: Live,
  { outcome, pause, generation }: Findings,
  reporting: Reporting,
  now: Date,
): JsonObject {
  const before = objectAt(live, "status");
  let status = outcome.status ?? (outcome.failure ? reporting.withFailure(before, outcome.failure, now) : before);
  // Controllers need not know of the Paused condition, but its transition time must survive their status.
  const notice = conditionsOf(before).find(({ type }) => type === "Paused");
  if (notice && !conditionsOf(status).some(({ type }) => type === "Paused")) {
    status = { ...status, conditions: [...conditionsOf(status), notice] };
  }
  status = reporting.withPause(status, pause, now);
  if (reporting.generation === "status")
    status = { ...status, observedGeneration: generation ?? before.observedGeneration };
  return patchBetween(before, status);
}

/** The name derives from the version that the event is about, so two instances that race record it once. */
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
