import { conditionsOf, findCondition, withCondition } from "../core/objects/conditions.ts";
import { OBSERVED_GENERATION } from "../core/objects/marks.ts";
import { annotationOf, type Live } from "../core/objects/object.ts";
import { type JsonObject, numberAt } from "../core/values/json.ts";
import type { Failure } from "./contract.ts";

export type Readiness = { ready: boolean; reason?: string; message?: string };

/** How a kind's status is read, and how the runtime's own findings show in it. */
export type Reporting = {
  /** Where the observed generation is kept. `none` is for kinds whose status belongs to another controller. */
  generation: "status" | "annotation" | "none";
  readiness(live: Live): Readiness;
  withFailure(status: JsonObject, failure: Failure, now: Date): JsonObject;
  /** `pause` says what is paused; `undefined` takes the notice away. */
  withPause(status: JsonObject, pause: string | undefined, now: Date): JsonObject;
};

/** For kinds with `observedGeneration` and a `Ready` condition. */
export const conditionReporting: Reporting = {
  generation: "status",
  readiness(live) {
    const { status, reason, message } = findCondition(live.status, "Ready") ?? {};
    return { ready: status === "True", reason, message };
  },
  withFailure(status, { reason, message }, now) {
    return {
      ...status,
      conditions: withCondition(conditionsOf(status), { type: "Ready", status: "False", reason, message }, now),
    };
  },
  withPause(status, message, now) {
    const conditions = conditionsOf(status);
    if (message !== undefined) {
      return {
        ...status,
        conditions: withCondition(conditions, { type: "Paused", status: "True", reason: "Paused", message }, now),
      };
    }
    const rest = conditions.filter(({ type }) => type !== "Paused");
    return rest.length === conditions.length ? status : { ...status, conditions: rest };
  },
};

/** For kinds whose status is not ours to write. Failures show as events. */
export const noReporting: Reporting = {
  generation: "none",
  readiness: () => ({ ready: true }),
  withFailure: (status) => status,
  withPause: (status) => status,
};

export function isObserved(live: Live, { generation }: Reporting): boolean {
  if (generation === "none" || live.metadata.generation === undefined) return true;
  const observed =
    generation === "status"
      ? numberAt(live, "status", "observedGeneration")
      : Number(annotationOf(live, OBSERVED_GENERATION));
  return observed === live.metadata.generation;
}

/** Readiness of the present spec: a `Ready` left from an earlier generation does not count. */
export function readinessOf(live: Live, reporting: Reporting): Readiness {
  if (isObserved(live, reporting)) return reporting.readiness(live);
  const pause = findCondition(live.status, "Paused");
  return {
    ready: false,
    reason: pause?.reason ?? "Pending",
    message: pause?.message ?? "the latest change has not been handled yet",
  };
}
