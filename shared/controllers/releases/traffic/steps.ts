import type { Flow, Move } from "./port.ts";

// The order in which pods and traffic move. Nothing here touches the cluster, and nothing is remembered: each step follows
// from what is there, so a crash, an edit or a change of goal at any point is one more place to start from.
//
// The stable revision keeps its full size until a promotion's last step. So its pods are enough for any share, and all
// traffic can return to them in one write, ours or anyone's.

/** With `isHeld`, the new pods get no more than they have. */
export type BatchGoal = { to: "batch"; pods: number; share: number; isHeld: boolean };

/** `return` ends with the stable pods alone. `leave` only undoes what was done to routes and Services. */
export type Goal = BatchGoal | { to: "promote" | "return" | "leave" };

/** `living` counts the pods that have not been told to stop. */
export type RevisionSize = { name: string; replicas: number; available: number; living: number };

export type Snapshot = {
  flow: Flow;
  /** Why the last change of traffic cannot be relied on yet. */
  unsettled: string | undefined;
  replicas: number;
  /** The available pods that the workload's strategy asks for at least. */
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

/** Pods go only once the traffic that left them has settled. */
function removed(snapshot: Snapshot, revisions: RevisionSize[]): Step | undefined {
  const sizes = Object.fromEntries(revisions.map(({ name }) => [name, 0]));
  return revisions.length > 0 ? (waitFor(snapshot.unsettled) ?? { do: "size", sizes }) : undefined;
}

function lacking(snapshot: Snapshot, name: string, wanted: number): Step | undefined {
  const { available } = sizeOf(snapshot, name);
  const whose = name === snapshot.stable ? "stable" : "updated";
  return waitFor(available < wanted && `${available} of ${wanted} ${whose} pods are ready`);
}

/** A Service moves to a revision once that has enough pods, or as many as the Service would lose. */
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
  // The canaries have the pods of an earlier template, or have lost all theirs.
  const canServe = flow.canaries.every((revision) => revision === update) && flow.endpoints > 0;
  if (flow.share !== undefined && !canServe) return { do: "route", share: undefined };
  const kept = flow.share === undefined ? undefined : Math.min(flow.share, share);
  const present = sizeOf(snapshot, update).replicas;
  // A held batch still follows the workload's size for the share that it carries.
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

/** Leaves one revision with all the pods and all the traffic. `beforeRouting` may keep the routes from going back. */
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
    // Without its pin, a Service would take them in again.
    waitFor(living > 0 && `${living} other pods are still running`) ??
    cleared(snapshot)
  );
}

/** The owner's Services change pods while the routes send them nothing, since a load balancer takes time to follow. */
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
