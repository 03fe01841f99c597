import type { Flow, Move } from "./port.ts";

// Decides the order in which pods and traffic move. Nothing here touches the cluster or keeps state. Each step follows
// from the current snapshot, so the release can go on after a crash, an edit or a change of goal.
//
// The stable revision keeps its full size until a promotion's last step. So it has enough pods for any share, and one
// write, ours or anyone's, can send all traffic back to it.

/** With `isHeld`, the new revision gets no more pods or traffic than it has. */
export type BatchGoal = { to: "batch"; pods: number; share: number; isHeld: boolean };

/** `return` ends with only the stable pods. `leave` only undoes the changes to routes and Services. */
export type Goal = BatchGoal | { to: "promote" | "return" | "leave" };

/** `living` counts the pods that have not been told to stop. */
export type RevisionSize = { name: string; replicas: number; available: number; living: number };

export type Snapshot = {
  flow: Flow;
  /** Why the last change of traffic cannot be relied on yet. */
  unsettled: string | undefined;
  replicas: number;
  /** The minimum of available pods that the workload's strategy allows. */
  leastAvailable: number;
  stable: string;
  update: string;
  revisions: readonly RevisionSize[];
  /** The workload's own controller could take pods away, until the revisions are sized again. */
  isExposed: boolean;
};

export type Step = Move | { do: "size"; sizes: Record<string, number> } | { do: "wait"; for: string } | { do: "rest" };

const REST: Step = { do: "rest" };

const waitFor = (reason: string | false | undefined): Step | undefined =>
  reason ? { do: "wait", for: reason } : undefined;

const sizeOf = ({ revisions }: Snapshot, name: string): RevisionSize =>
  revisions.find((revision) => revision.name === name) ?? { name, replicas: 0, available: 0, living: 0 };

const activeBeside = ({ revisions }: Snapshot, ...kept: string[]): RevisionSize[] =>
  revisions.filter(({ name, replicas }) => replicas > 0 && !kept.includes(name));

const sized = (snapshot: Snapshot, name: string, replicas: number): Step | undefined =>
  sizeOf(snapshot, name).replicas !== replicas || snapshot.isExposed
    ? { do: "size", sizes: { [name]: replicas } }
    : undefined;

/** Scales revisions to zero, but only after the traffic that was moved away from them has settled. */
function removed(snapshot: Snapshot, revisions: RevisionSize[]): Step | undefined {
  const sizes = Object.fromEntries(revisions.map(({ name }) => [name, 0]));
  return revisions.length > 0 ? (waitFor(snapshot.unsettled) ?? { do: "size", sizes }) : undefined;
}

function lacking(snapshot: Snapshot, name: string, wanted: number): Step | undefined {
  const { available } = sizeOf(snapshot, name);
  const whose = name === snapshot.stable ? "stable" : "updated";
  return waitFor(available < wanted && `${available} of ${wanted} ${whose} pods are ready`);
}

/** Pins the Services to a revision, once that has the minimum of available pods or as many as they would lose. */
function pinned(snapshot: Snapshot, revision: string): Step | undefined {
  const { pins } = snapshot.flow;
  if (pins.every((pin) => pin === revision)) return undefined;
  const serving = snapshot.revisions
    .filter(({ name }) => name !== revision && pins.some((pin) => (pin ?? name) === name))
    .reduce((sum, { available }) => sum + available, 0);
  return lacking(snapshot, revision, Math.min(snapshot.leastAvailable, serving)) ?? { do: "pin", revision };
}

function aimed({ flow, update, unsettled }: Snapshot): Step | undefined {
  if (flow.canaries.every((revision) => revision === update) && flow.areCanariesCurrent) return undefined;
  const turnsAway = flow.canaries.some((revision) => (revision ?? update) !== update);
  return waitFor(turnsAway && unsettled) ?? { do: "aim", revision: update };
}

function routed({ flow }: Snapshot, share: number | undefined, repairs: boolean): Step | undefined {
  return flow.hasRoutes && (share !== flow.share || (repairs && !flow.isIntact)) ? { do: "route", share } : undefined;
}

function towardsBatch(snapshot: Snapshot, { pods, share, isHeld }: Omit<BatchGoal, "to">): Step {
  const { flow, stable, update, replicas, unsettled } = snapshot;
  const held = waitFor(isHeld && "the release is held");
  const beforeStart = flow.isBorrowed ? undefined : (held ?? waitFor(flow.unconfirmed));
  if (beforeStart) return beforeStart;
  // The canaries cannot serve if they select an earlier template's pods, or have no endpoints left.
  const canServe = flow.canaries.every((revision) => revision === update) && flow.endpoints > 0;
  if (flow.share !== undefined && !canServe) return { do: "route", share: undefined };
  const kept = flow.share === undefined ? undefined : Math.min(flow.share, share);
  const present = sizeOf(snapshot, update).replicas;
  // A held batch does not grow, unless it already has its share: then it still follows the workload's size.
  const grown = isHeld && flow.share !== share ? present : Math.max(present, pods);
  const preparing =
    sized(snapshot, stable, replicas) ??
    pinned(snapshot, stable) ??
    removed(snapshot, activeBeside(snapshot, stable, update)) ??
    aimed(snapshot) ??
    routed(snapshot, kept, !isHeld) ??
    sized(snapshot, update, unsettled ? grown : Math.min(grown, pods));
  if (preparing || replicas === 0) return preparing ?? REST;
  return (
    lacking(snapshot, update, pods) ??
    waitFor(flow.endpoints < pods && `${flow.endpoints} of ${pods} updated pods are endpoints`) ??
    waitFor(unsettled) ??
    held ??
    routed(snapshot, share, true) ??
    REST
  );
}

function cleared({ flow, unsettled }: Snapshot): Step {
  if (flow.hasCanaries) return waitFor(unsettled) ?? { do: "aim", revision: undefined };
  if (flow.pins.some(Boolean)) return { do: "pin", revision: undefined };
  return flow.isBorrowed ? { do: "give back" } : REST;
}

/**
 * Ends with one revision that has all pods and all traffic. `beforeRouting` is a step to take before restoring routes.
 */
function towardsEnd(snapshot: Snapshot, revision: string, beforeRouting?: Step): Step {
  const { flow, replicas } = snapshot;
  const others = activeBeside(snapshot, revision);
  const living = snapshot.revisions.reduce((sum, one) => sum + (one.name === revision ? 0 : one.living), 0);
  const mustPin = others.length > 0 || flow.pins.some((pin) => (pin ?? revision) !== revision);
  return (
    sized(snapshot, revision, replicas) ??
    (mustPin ? pinned(snapshot, revision) : undefined) ??
    (flow.share === undefined ? undefined : (beforeRouting ?? { do: "route", share: undefined })) ??
    removed(snapshot, others) ??
    // Wait until the other pods are gone. A Service that is unpinned would select them again.
    waitFor(living > 0 && `${living} other pods are still running`) ??
    cleared(snapshot)
  );
}

/**
 * Sends all traffic to the canaries before the owner's Services switch pods, since a load balancer is slow to follow.
 */
function towardsPromotion(snapshot: Snapshot): Step {
  const { flow, update, replicas, leastAvailable, unsettled } = snapshot;
  const hasOldPods = activeBeside(snapshot, update).length > 0;
  if (hasOldPods && (!flow.pins.includes(update) || sizeOf(snapshot, update).available === 0)) {
    const step = towardsBatch(snapshot, { pods: replicas, share: 100, isHeld: false });
    return step.do === "rest" ? { do: "pin", revision: update } : step;
  }
  const unready = hasOldPods && (sized(snapshot, update, replicas) ?? lacking(snapshot, update, leastAvailable));
  return unready || towardsEnd(snapshot, update, waitFor(unsettled));
}

export function nextStep(goal: Goal, snapshot: Snapshot): Step {
  const { flow } = snapshot;
  if (flow.hasStrays) return { do: "free strays" };
  switch (goal.to) {
    case "batch":
      return towardsBatch(snapshot, goal);
    case "promote":
      return towardsPromotion(snapshot);
    case "return":
      if (flow.share !== undefined) return { do: "route", share: undefined };
      return flow.isBorrowed ? towardsEnd(snapshot, snapshot.stable) : REST;
    case "leave":
      return cleared(snapshot);
  }
}
