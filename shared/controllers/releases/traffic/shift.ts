import type { Live } from "../../../core/objects/object.ts";
import { templateLabels } from "../../../core/objects/workload.ts";
import { equal, objectAt } from "../../../core/values/json.ts";
import { after, parseTime } from "../../../core/values/time.ts";
import type { Failure, Outcome, Pass } from "../../../sdk/contract.ts";
import { isStaying } from "../pod-labels.ts";
import type { Release } from "../release.ts";
import type { ReleaseStatus, TrafficStatus } from "../schema.ts";
import type { Workload } from "../workloads/workload.ts";
import { type Asking, readGateway } from "./gateway.ts";
import type { Traffic } from "./port.ts";
import { type Goal, nextStep, type Snapshot } from "./steps.ts";
import { DEFAULT_SETTLE_MS } from "./wishes.ts";

// Moves a release's traffic: reads the gateway and the pods, tracks when traffic last moved, and takes the next step.

export type Shifting = { release: Release; status: ReleaseStatus; workload: Workload | undefined; pass: Pass };

/**
 * With `outcome`, something was written, and another reconcile follows. Otherwise no `unmet` means the goal is reached.
 */
export type Shift = { outcome?: Outcome; unmet?: string; fault?: Failure; wakeAt?: Date };

const settleMsOf = ({ traffic }: Release): number => traffic?.settleMs ?? DEFAULT_SETTLE_MS;

/** The timeout for a batch or an ending. It is extended by four settling times, since traffic may move that often. */
export const allowanceMs = (release: Release): number =>
  (release.pace?.timeoutMs ?? 0) + (release.traffic ? 4 * settleMsOf(release) : 0);

export const deadlineOf = (release: Release, { goalTime }: TrafficStatus = {}): Date | undefined => {
  const began = parseTime(goalTime);
  return began && after(began, allowanceMs(release));
};

const stableOf = ({ status, workload }: Shifting): string => status.stableRevision ?? workload?.currentRevision ?? "";

const askingNothing = (release: Live): Asking => ({ release, routes: [], templates: [], sets: [], pods: [] });

function askingOf(shifting: Shifting, { to }: Goal): Asking {
  const { release, workload } = shifting;
  if (to === "leave" || !workload?.sideBySide || !release.traffic) return askingNothing(release.live);
  const { revisions } = workload.sideBySide;
  const stable = revisions.filter(({ name }) => name === stableOf(shifting));
  return {
    ...release.traffic,
    release: release.live,
    templates: [workload.live, ...stable.map(({ set }) => set)].map(templateLabels),
    sets: revisions.map(({ set }) => set),
    pods: workload.pods,
    update: workload.updateRevision,
  };
}

function snapshotOf(shifting: Shifting, { flow }: Traffic, unsettled: string | undefined): Snapshot {
  const { replicas = 0, updateRevision: update = "", sideBySide } = shifting.workload ?? {};
  const { revisions = [], leastAvailable = 0, isExposed = false } = sideBySide ?? {};
  const sizes = revisions.map(({ pods, ...size }) => ({ ...size, living: pods.filter(isStaying).length }));
  return { flow, unsettled, replicas, leastAvailable, stable: stableOf(shifting), update, revisions: sizes, isExposed };
}

/**
 * Updates the time from which traffic is settling. That starts when a change is first seen confirmed, and restarts when
 * the canaries get their first endpoints. Edits of a route that leave our share alone do not restart it.
 */
function clocked(
  before: TrafficStatus,
  { flow, fingerprint, services }: Traffic,
  { to }: Goal,
  now: Date,
): TrafficStatus {
  const hasEndpoints = flow.endpoints > 0;
  const standing =
    before.of === fingerprint && (before.hasEndpoints || !hasEndpoints) ? before.confirmedTime : undefined;
  const ending = to === "batch" ? {} : { goal: to, goalTime: before.goal === to ? before.goalTime : now.toISOString() };
  const confirmedTime = standing ?? (flow.unconfirmed ? undefined : now.toISOString());
  return { share: before.share, services, of: fingerprint, hasEndpoints, confirmedTime, ...ending };
}

function shareInForce({ flow, carried }: Traffic, { workload }: Shifting, { to }: Goal): number | undefined {
  if (to === "promote" && flow.pins.includes(workload?.updateRevision)) return 100;
  return flow.pins.some(Boolean) ? carried : undefined;
}

export async function shift(shifting: Shifting, asked: Goal): Promise<Shift> {
  const { release, status, workload, pass } = shifting;
  const traffic = await readGateway(askingOf(shifting, asked), pass.cluster);
  const { flow, fault } = traffic;
  // A promotion that no route can carry is left to the workload's own rolling update.
  const isUnrouted = asked.to === "promote" && fault && (!flow.isBorrowed || flow.pins.length === 0);
  const goal: Goal = isUnrouted ? { to: "leave" } : asked.to === "batch" && fault ? { ...asked, isHeld: true } : asked;
  const record = clocked(status.traffic ?? {}, traffic, goal, pass.now);
  const confirmedAt = parseTime(record.confirmedTime);
  const settledAt = confirmedAt && after(confirmedAt, settleMsOf(release));
  const hasGivenUp = goal.to === "leave" && (!workload || (deadlineOf(release, record) ?? pass.now) <= pass.now);
  const isSettled = hasGivenUp || (settledAt !== undefined && settledAt <= pass.now);
  const unsettled = isSettled
    ? undefined
    : settledAt
      ? `traffic settles until ${settledAt.toISOString()}`
      : flow.unconfirmed;
  const inForce = isSettled ? shareInForce(traffic, shifting, goal) : undefined;
  const share = goal.to === "leave" ? undefined : (inForce ?? record.share ?? 0);
  const next = { ...status, traffic: { ...record, share } };
  // Save the traffic status before the first write. Otherwise a crash could leave a change that the release never
  // undoes.
  if (!equal(objectAt(status.traffic), next.traffic)) return { outcome: { status: next, again: true } };
  const step = nextStep(goal, snapshotOf(shifting, traffic, unsettled));
  const waiting = { fault: goal.to === "leave" ? undefined : fault, wakeAt: isSettled ? undefined : settledAt };
  if (step.do === "rest") return waiting;
  if (step.do === "wait") return { ...waiting, unmet: step.for };
  await (step.do === "size" ? workload?.sideBySide?.resize(step.sizes) : traffic.make(step));
  return { outcome: { status, again: true } };
}

/**
 * Undoes leftover traffic changes without waiting, such as a stalled instance's late write. Returns whether it wrote.
 */
export async function dropTraffic(release: Live, { cluster }: Pass): Promise<boolean> {
  const traffic = await readGateway(askingNothing(release), cluster);
  const empty = { replicas: 0, leastAvailable: 0, stable: "", update: "", revisions: [], isExposed: false };
  const step = nextStep({ to: "leave" }, { ...empty, flow: traffic.flow, unsettled: undefined });
  if (step.do === "rest" || step.do === "wait" || step.do === "size") return false;
  await traffic.make(step);
  return true;
}
