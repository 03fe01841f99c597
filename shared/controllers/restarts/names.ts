import { isKind, type Manifest } from "../../core/objects/object.ts";
import { wakelineResource } from "../../core/objects/resources.ts";
import { RESTARTED_AT } from "../../core/objects/well-known.ts";
import { type JsonObject, textAt } from "../../core/values/json.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { STRAGGLER_MS } from "../../sdk/contract.ts";

export const RESTARTS_MODULE = "restarts";
export const RESTART = wakelineResource("Restart");

export const RESTART_SCHEDULE = wakelineResource("RestartSchedule");

export const FLEET_RESTART = wakelineResource("FleetRestart");

/** Labels of a cluster's Restart: the FleetRestart that created it, and an id that repeated runs of one job share. */
export const PART_OF = "wakeline.dev/fleet-restart";
export const SERIES = "wakeline.dev/restart-series";

/** On a Restart that has no owner: why it was made, for the history. */
export const CAUSE = "wakeline.dev/restart-cause";

/** On a Restart that has no owner: it was started automatically, so the fleet file's windows apply to it. */
export const KEEPS_WINDOWS = "wakeline.dev/keeps-windows";

/** On a Reload and its Restart, for an abort, an undo or a hotfix: it does not wait for any window. */
export const SKIPS_WINDOWS = "wakeline.dev/skips-windows";

/** On a run whose schedule is suspended: no further workload begins. */
export const SUSPENDED = "wakeline.dev/suspended";
export const SUSPENDED_WORDS = "its schedule is suspended";

export const RUN_FAILED = "RunFailed";
export const RUN_MISSED = "RunMissed";

/** Whether the object is a schedule whose only problem is a past run. Whoever delivers the schedule cannot fix that. */
export const isPastRun = (object: Manifest, reason: string): boolean =>
  isKind(object, RESTART_SCHEDULE) && (reason === RUN_FAILED || reason === RUN_MISSED);

/** On a PodDisruptionBudget: the one workload under it that may roll, and for which Restart. */
export const BUDGET_CLAIM = "wakeline.dev/restart-claim";

/** On a Restart that a Stack has created but not yet recorded. The Restart begins once the Stack removes it. */
export const AWAITS_STACK = "wakeline.dev/awaits-stack";

export function isFinished(restart: Manifest): boolean {
  return textAt(restart, "status", "completionTime") !== undefined;
}

/**
 * When a finished Restart may be deleted. Until then it keeps a stalled instance of wakeline from creating it again.
 */
export function prunableAt(restart: Manifest): Date {
  return after(parseTime(restart.metadata.creationTimestamp) ?? new Date(0), STRAGGLER_MS);
}

export function restartedAtOf(workload: Manifest): string | undefined {
  return textAt(workload, "spec", "template", "metadata", "annotations", RESTARTED_AT);
}

export function restartPatch(restartedAt: string): JsonObject {
  return { spec: { template: { metadata: { annotations: { [RESTARTED_AT]: restartedAt } } } } };
}

/** How long a requested Restart is kept. A week is far longer than any retry of the request. */
export const REQUEST_TTL = "168h";
