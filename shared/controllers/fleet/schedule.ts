import { earliest, nextTick, parseTime } from "../../core/values/time.ts";
import {
  deadlineOf,
  hasArrived,
  isOnTrial,
  isOverdue,
  isUnchecked,
  isUnsettled,
  nextVisit,
  type Progress,
  sinceOf,
  targetOf,
} from "./clusters.ts";
import { degradedClusters, isSoakOver } from "./progress.ts";
import type { ClusterEntry, RolloutStatus } from "./schema.ts";
import type { Pacing } from "./waves.ts";

// Pure functions that choose which clusters a reconcile visits, and when to requeue. A visit writes the revision to a
// cluster and reads back its state. A notice is a member's message that something has changed there.

/** The backoff for polling a cluster. Visits normally follow notices, so polling only makes up for a lost one. */
const VISIT_UNPROMPTED = { firstMs: 30_000, longestMs: 300_000 };

export const areGatesSkipped = ({ wave = 1 }: ClusterEntry, { gatesSkippedThrough = 0 }: Progress): boolean =>
  wave <= gatesSkippedThrough;

const isFollowed = (entry: ClusterEntry, progress: Progress): boolean =>
  (hasArrived(entry) || isUnsettled(entry)) && targetOf(progress) !== undefined;

/**
 * The clusters to visit now. With `senders`, these are only the senders and the clusters that cannot wait, since every
 * cluster sends its own notices. Otherwise a ready cluster is visited only with `rechecks`, and during a soak only if
 * it is in the soaking wave.
 */
export function dueClusters(
  progress: Progress,
  pacing: Pacing,
  { senders, rechecks = isSoakOver(progress, pacing.now) }: { senders?: readonly string[]; rechecks?: boolean } = {},
): string[] {
  const heard = new Set(senders);
  const isDue = (entry: ClusterEntry): boolean => {
    if (!isFollowed(entry, progress)) return false;
    if (isUnchecked(entry)) return true;
    // An Updating cluster with no message has not had its first visit yet.
    const cannotWait = entry.state === "Updating" && (entry.message === undefined || isOverdue(entry, pacing));
    // Visit a sender even before its `retryAt`: a notice shows that an unreachable cluster is back.
    if (senders) return heard.has(entry.name) || cannotWait;
    if (entry.state === "Ready") return rechecks && (progress.soakUntil === undefined || isOnTrial(entry, progress));
    if (entry.state === "Measuring" && areGatesSkipped(entry, progress)) return true;
    return (parseTime(entry.retryAt) ?? pacing.now) <= pacing.now;
  };
  return progress.clusters.filter(isDue).map(({ name }) => name);
}

/**
 * What caused the reconcile. `isUnprompted`: a refresh or a possible resync did, and not a notice or the requeue time.
 */
export type Prompt = { senders: string[]; isUnprompted: boolean };

/**
 * `urgent` clusters are visited in every reconcile. `swept` clusters are visited once in a sweep, which goes through
 * them in order of name and may take several reconciles.
 */
export type VisitPlan = { urgent: string[]; swept: string[]; sweep: RolloutStatus["sweep"] };

/** `earlier` is how far the last reconcile's sweep got before it ran out of time. */
export function planVisits(
  progress: Progress,
  pacing: Pacing,
  prompt: Prompt,
  earlier: RolloutStatus["sweep"],
): VisitPlan {
  const { senders, isUnprompted } = prompt;
  const isAtRest = progress.phase === "Complete" || progress.phase === "RolledBack";
  const rechecks = isSoakOver(progress, pacing.now) || (isAtRest && (isUnprompted || earlier?.rechecks === true));
  const due = new Set(dueClusters(progress, pacing, { senders }));
  const urgent = new Set([...senders.filter((name) => due.has(name)), ...due]);
  if (senders.length > 0 && !earlier && !rechecks && !isUnprompted)
    return { urgent: [...urgent], swept: [], sweep: undefined };
  const sweep = earlier?.rechecks === rechecks ? earlier : { through: "", rechecks };
  const swept = dueClusters(progress, pacing, { rechecks }).filter((name) => name > sweep.through && !urgent.has(name));
  return { urgent: [...urgent], swept, sweep };
}

/**
 * When to requeue. `isAwaiting`: the soak is over, but some members have yet to answer, and will send a notice then.
 */
export function wakeTime(progress: Progress, pacing: Pacing, isAwaiting = false): Date | undefined {
  const { now } = pacing;
  const degraded = new Set(degradedClusters(progress, pacing));
  const times = progress.clusters.flatMap((entry) => {
    if (!isFollowed(entry, progress)) return entry.isHeld ? [parseTime(entry.retryAt)] : [];
    const isTimed = isUnsettled(entry)
      ? entry.state !== "Failed"
      : entry.graceUntil || degraded.has(entry) || (entry.state === "Degraded" && isOnTrial(entry, progress));
    return [
      parseTime(entry.retryAt) ??
        (isUnsettled(entry) ? nextVisit(sinceOf(entry, now), now, VISIT_UNPROMPTED) : undefined),
      isTimed && !isOverdue(entry, pacing) ? deadlineOf(entry, pacing) : undefined,
    ];
  });
  const recheckAt = isAwaiting ? nextTick(now, VISIT_UNPROMPTED.firstMs) : now;
  const soakEnd = isSoakOver(progress, now) ? recheckAt : parseTime(progress.soakUntil);
  // While the spec's waves cannot be used, no soak can end.
  return earliest(pacing.plan === undefined ? undefined : soakEnd, ...times);
}
