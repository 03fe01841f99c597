import { conditionsOf, findCondition, isTrue, withCondition } from "../core/objects/conditions.ts";
import { diagnosisLine, type Place } from "../core/objects/diagnosis.ts";
import { annotationOf, type Manifest } from "../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness, ready } from "../core/objects/readiness.ts";
import { OBSERVED_GENERATION } from "../core/objects/well-known.ts";
import { type JsonObject, numberAt } from "../core/values/json.ts";
import type { Failure } from "./contract.ts";

/** How to read a kind's status, and how the engine writes failures, pauses and conflicts into it. */
export type Reporting = {
  /** Where the observed generation is stored. `none` is for kinds that do not record it. */
  generation: "status" | "annotation" | "none";
  /** Called only after the current generation has been observed. */
  readiness(object: Manifest): Readiness;
  /**
   * Writes a failure into the status. `undefined` clears what an earlier one left and the controller does not reset.
   */
  withFailure(status: JsonObject, failure: Failure | undefined, now: Date): JsonObject;
  /** For a lasting failure, the `Ready` message also says where the object is and which command to run. */
  isDiagnosed?: true;
  /** `pause` says what is paused. `undefined` removes that from the status. */
  withPause(status: JsonObject, pause: string | undefined, now: Date): JsonObject;
  /** `contest` says which fields another writer keeps changing. `undefined` removes that from the status. */
  withContest?(status: JsonObject, contest: string | undefined, now: Date): JsonObject;
};

/** Sets a condition that is only ever shown as true, or removes it. */
function withFlagCondition(status: JsonObject, type: string, words: Failure | undefined, now: Date): JsonObject {
  const conditions = conditionsOf(status);
  if (words) {
    const { reason, message } = words;
    return { ...status, conditions: withCondition(conditions, { type, status: "True", reason, message }, now) };
  }
  const rest = conditions.filter((condition) => condition.type !== type);
  return rest.length === conditions.length ? status : { ...status, conditions: rest };
}

/** For kinds with `observedGeneration` and a `Ready` condition. A lasting failure also sets `Stalled`. */
export const conditionReporting: Reporting = {
  generation: "status",
  readiness(object) {
    const { status, reason = PENDING, message = "" } = findCondition(object.status, "Ready") ?? {};
    if (status === "True") return ready(reason, message);
    return (isTrue(object.status, "Stalled") ? failed : progressing)(reason, message);
  },
  withFailure(status, failure, now) {
    const marked = withFlagCondition(
      status,
      "Stalled",
      failure?.terminal || failure?.stalled ? failure : undefined,
      now,
    );
    if (!failure) return marked;
    const { reason, message } = failure;
    const conditions = withCondition(conditionsOf(marked), { type: "Ready", status: "False", reason, message }, now);
    return { ...marked, conditions };
  },
  withPause: (status, message, now) =>
    withFlagCondition(status, "Paused", message === undefined ? undefined : { reason: "Paused", message }, now),
  withContest: (status, message, now) =>
    withFlagCondition(status, "Contested", message === undefined ? undefined : { reason: "Contested", message }, now),
};

/**
 * Like `conditionReporting`, but the `Ready` message of a lasting failure adds a location and a command. Readiness uses
 * the plain cause from `Stalled`, because other objects and the CLI add their own location when they repeat it.
 */
export const diagnosedReporting: Reporting = {
  ...conditionReporting,
  isDiagnosed: true,
  readiness(object) {
    const readiness = conditionReporting.readiness(object);
    const stalled = findCondition(object.status, "Stalled");
    const isSame = readiness.state === "failed" && stalled?.reason === readiness.reason;
    return isSame ? { ...readiness, message: stalled.message ?? readiness.message } : readiness;
  },
};

/** Adds the location and a command to the `Ready` message of a stalled object. Call it after `withFailure`. */
export function withDiagnosis(status: JsonObject, place: Place, now: Date): JsonObject {
  const { reason, message } = findCondition(status, "Stalled") ?? {};
  if (message === undefined) return status;
  const ready = { type: "Ready", status: "False", reason, message: diagnosisLine(message, place) } as const;
  return { ...status, conditions: withCondition(conditionsOf(status), ready, now) };
}

/** For kinds whose status is not ours to write. Failures show as events. */
export const noReporting: Reporting = {
  generation: "none",
  readiness: () => ready(),
  withFailure: (status) => status,
  withPause: (status) => status,
};

export function isObserved(object: Manifest, { generation }: Reporting): boolean {
  if (generation === "none" || object.metadata.generation === undefined) return true;
  const observed =
    generation === "status"
      ? numberAt(object, "status", "observedGeneration")
      : Number(annotationOf(object, OBSERVED_GENERATION));
  return observed === object.metadata.generation;
}
