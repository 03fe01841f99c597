import { resultOf } from "../../core/metrics/measurements.ts";
import type { Condition } from "../../core/objects/conditions.ts";
import { placedInClusters } from "../../core/objects/diagnosis.ts";
import { stringify } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { isDown, type Progress } from "./clusters.ts";
import { degradedClusters, failedClusters, waveOf } from "./progress.ts";
import type { ClusterEntry, RolloutStatus } from "./schema.ts";
import { withVersions } from "./versions.ts";
import type { Pacing } from "./waves.ts";

const LAPSES = ["Drifted", "Degraded"] as const;

/**
 * The budget for all clusters' messages together, and again for their lists of objects. etcd stores at most 1.5 MiB.
 */
const ROOM_CHARACTERS = 250_000;
const MESSAGE_LIMIT = 512;
const MORE = "and more";

const WORST_FIRST = ["Failed", "Degraded", "Drifted", "Refused", "Unreachable", "Paused"];
const rankOf = ({ state }: ClusterEntry): number =>
  WORST_FIRST.includes(state) ? WORST_FIRST.indexOf(state) : WORST_FIRST.length;

/** A message that gives the clusters' own messages first, and then the `effect` on the rollout. */
const causedBy = (entries: ClusterEntry[], effect: string): string =>
  [placedInClusters(entries.toSorted((left, right) => rankOf(left) - rankOf(right))), effect]
    .filter(Boolean)
    .join("; ");

export function readyCondition(progress: Progress, pacing: Pacing): Condition {
  const { phase, revision, completedRevision, abandoned, clusters } = progress;
  const [latest, safe] = [revision, completedRevision].map((name) => withVersions(progress, name));
  const open = clusters.filter(({ state, isHeld }) => isHeld || !["Pending", "Ready", "Left"].includes(state));
  const not = (message: string, reason: string = phase): Condition => ({
    type: "Ready",
    status: "False",
    reason,
    message,
  });
  const position = `wave ${waveOf(progress, pacing)} of ${pacing.waves.length}`;
  const givenUp = `${abandoned}; revision ${latest} was given up`;
  const others = open.length > 0 ? `; ${causedBy(open, "")}` : "";
  switch (phase) {
    case "Progressing":
      return not(causedBy(open, `${position} is under way`));
    case "Soaking":
      return not(`${position} soaks until ${progress.soakUntil}`);
    case "AwaitingApproval":
      return not(`${position} of revision ${latest} waits for \`wakeline rollout promote\``);
    case "Halted":
      if (abandoned) return not(`${givenUp}, and no revision has completed, so there is none to return to`);
      return not(
        causedBy([...failedClusters(progress, pacing), ...degradedClusters(progress, pacing)], `${position} is halted`),
      );
    case "RollingBack":
      // If the rollback has failed too, lead with that failure, since it is now what a person must fix.
      return hasStalled(progress, pacing)
        ? not(causedBy(open, `the return from revision ${latest} to ${safe} is held up`))
        : not(`${givenUp}, and the return to ${safe} is under way${others}`);
    case "RolledBack":
      return not(`${givenUp}, and the fleet is back at ${safe}${others && ", but not every cluster is well"}${others}`);
    case "Complete": {
      const isTolerated = open.every(isDown) && open.length <= pacing.failureThreshold;
      const message = causedBy(open, `revision ${latest} passed every wave`);
      const lapse = LAPSES.find((state) => open.some((entry) => entry.state === state));
      return isTolerated
        ? { type: "Ready", status: "True", reason: phase, message }
        : not(message, lapse ?? "CatchingUp");
    }
  }
}

/** Whether the rollout is stuck, so that waiting will not make it ready. */
export function hasStalled(progress: Progress, pacing: Pacing): boolean {
  const { phase, clusters } = progress;
  const failed = failedClusters(progress, pacing).length;
  const has = (state: ClusterEntry["state"]): boolean => clusters.some((entry) => entry.state === state);
  if (phase === "RollingBack") return failed > 0 && !has("Updating");
  const hasLapsed = clusters.some(({ state, graceUntil }) => LAPSES.some((lapse) => lapse === state) && !graceUntil);
  if (phase === "Complete") return hasLapsed || failed > pacing.failureThreshold;
  return phase === "Halted" || phase === "RolledBack";
}

function withinRoom(objects: string[], room: number): string[] {
  let used = 0;
  const shown = objects.filter((object) => {
    used += object.length;
    return used <= room;
  });
  return shown.length === objects.length || objects.at(-1) === MORE ? objects : [...shown, MORE];
}

/** Shrinks a cluster's gate results to fit `room`. A ready cluster's are dropped. Any other keeps its counts. */
function fittedGates({ state, gates }: ClusterEntry, room: number): ClusterEntry["gates"] {
  if (!gates || stringify(gates).length <= room) return gates;
  if (state === "Ready") return undefined;
  return gates.map(({ checks, ...run }) => {
    const worst = checks?.find(({ result }) => result === resultOf(checks));
    return { ...run, checks: worst && [{ ...worst, message: worst.message && shorten(worst.message, room) }] };
  });
}

/** Shortens the entries so that the status fits in etcd. The larger the fleet, the shorter each entry. */
export function fitted(clusters: ClusterEntry[]): ClusterEntry[] {
  const room = Math.ceil(ROOM_CHARACTERS / clusters.length);
  return clusters.map((entry) => ({
    ...entry,
    message: entry.message && shorten(entry.message, Math.min(room, MESSAGE_LIMIT)),
    gates: fittedGates(entry, room),
    driftedStacks: entry.driftedStacks && withinRoom(entry.driftedStacks, room),
    leftBehind: entry.leftBehind && withinRoom(entry.leftBehind, room),
  }));
}

/** The record and the clusters' entries, as the status shows them. */
export function statusOf(progress: Progress, pacing: Pacing): RolloutStatus {
  const { phase, revision, completedRevision, soakUntil, abandoned, abandonReason, plan, history, orders } = progress;
  return {
    ...{ phase, revision, completedRevision, soakUntil, abandoned, abandonReason, plan, history },
    wave: waveOf(progress, pacing),
    orders: orders.length > 0 ? orders : undefined,
    clusters: fitted(progress.clusters),
  };
}
