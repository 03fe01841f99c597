import { withoutStatus } from "../../../core/objects/bookkeeping.ts";
import { findCondition } from "../../../core/objects/conditions.ts";
import { placed } from "../../../core/objects/diagnosis.ts";
import { describe, type Live } from "../../../core/objects/object.ts";
import { ready } from "../../../core/objects/readiness.ts";
import type { Resource } from "../../../core/objects/resources.ts";
import { ROLLOUT, stampOf } from "../../../core/objects/rollout-metadata.ts";
import { hasLabel } from "../../../core/objects/selector.ts";
import { at } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Pass } from "../../../sdk/contract.ts";
import type { Watch } from "../../../sdk/module.ts";
import { isRefreshed } from "../../../sdk/refresh.ts";
import { isPastRun } from "../../restarts/names.ts";

/** Why a rollout's objects are not ready. `isAtWork`: nothing has failed, and pods are only being replaced or added. */
export type Wait = { state: "Failed" | "Paused" | "Updating"; message: string; isAtWork: boolean };

const WORST_FIRST = ["Failed", "Paused", "Updating"] as const;

function waitOf(live: Live, readinessOf: Pass["readinessOf"]): Wait[] {
  const own = readinessOf(live);
  const { state, message, reason } = isPastRun(live, own.reason) ? ready() : own;
  // While a refresh is unanswered, the status may be that of the revision before.
  const isCurrent = isRefreshed(live);
  if (state === "ready" && isCurrent) return [];
  // Waiting for a window is reported as a pause, so that it does not time out.
  const isHeld = isCurrent && state === "progressing" && at(live, "status", "heldBy") !== undefined;
  const pause = findCondition(live.status, "Paused")?.message ?? (reason === "Paused" || isHeld ? message : undefined);
  const said = pause ?? (state === "ready" ? "" : message || reason);
  const cause =
    isCurrent || state === "progressing" ? said : `it has not rolled out the change yet${said && ` (${said})`}`;
  return [
    {
      state: pause !== undefined ? "Paused" : state === "failed" && isCurrent ? "Failed" : "Updating",
      message: placed(cause, describe(live)),
      isAtWork: state !== "failed" && at(live, "status", "hasBrokenPods") !== true,
    },
  ];
}

/** Sums up why the objects are not ready, worst first. `undefined` if all of them are ready. */
export function obstacleAmong(objects: readonly Live[], readinessOf: Pass["readinessOf"]): Wait | undefined {
  const waits = objects.flatMap((live) => waitOf(live, readinessOf));
  const ordered = WORST_FIRST.flatMap((state) => waits.filter((wait) => wait.state === state));
  const message = summarize(ordered.map((wait) => wait.message));
  return ordered[0] && { state: ordered[0].state, message, isAtWork: waits.every(({ isAtWork }) => isAtWork) };
}

/** A watch that fires when one of a rollout's objects is edited, is deleted or changes its health. */
export function copyWatch(resource: Resource): Watch {
  if (!resource.group) return { resource, selector: hasLabel(ROLLOUT), metadataOnly: true };
  // With no selector, this shares the watch that the kind's own controller has.
  return {
    resource,
    variant: "copy",
    reads: (live, readinessOf) =>
      stampOf(live) && [
        withoutStatus(live),
        obstacleAmong([live], readinessOf) ?? null,
        at(live, "status", "leftBehind") ?? null,
      ],
  };
}
