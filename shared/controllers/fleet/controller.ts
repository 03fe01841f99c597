import { withCondition } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { formatKind, keyOf } from "../../core/objects/object.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController, type Run } from "../../sdk/controller.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../../sdk/parallel.ts";
import type { Carried } from "./carried.ts";
import { type Delivery, visit } from "./delivery.ts";
import { advance, dueClusters, type Progress, resume, type Sighting, targetOf, wakeTime } from "./progress.ts";
import { nameRevision, RevisionStore, readObjects } from "./revisions.ts";
import { fleetRollout, type RolloutSpec, type RolloutStatus } from "./schema.ts";
import { readyCondition } from "./summary.ts";
import { planWaves } from "./waves.ts";

type Sightings = Map<string, Sighting>;

const refused = (reason: string, message: string): Outcome => ({ failure: { reason, message, terminal: true } });

async function visitAll(names: string[], delivery: Delivery, { fleet }: Pass): Promise<Sightings> {
  const due = new Set(names);
  const members = fleet.members.filter(({ name }) => due.has(name));
  const sightings = await inParallel(
    members,
    async (member) => [member.name, await visit(() => fleet.open(member), delivery, fleet)] as const,
    CONCURRENT_CLUSTERS,
  );
  return new Map(sightings);
}

/**
 * Clusters tend to finish together, and each one that is seen now spares a write of the whole status later. The groups
 * double for as long as half of one is ready, so the looks that find nothing grow only with those that do.
 */
async function visitWhileReady(names: string[], delivery: Delivery, pass: Pass, size = 1): Promise<Sightings> {
  const group = await visitAll(names.slice(0, size), delivery, pass);
  const ready = [...group.values()].filter(({ state }) => state === "Ready").length;
  if (2 * ready < size) return group;
  return new Map([...group, ...(await visitWhileReady(names.slice(size), delivery, pass, 2 * size))]);
}

async function look(due: string[], { clusters }: Progress, delivery: Delivery, pass: Pass): Promise<Sightings> {
  const sightings = await visitAll(due, delivery, pass);
  if (pass.sender === undefined || sightings.get(pass.sender)?.state !== "Ready") return sightings;
  const others = clusters
    .filter(
      ({ name, state, revision }) => state === "Updating" && revision === delivery.revision && !sightings.has(name),
    )
    .map(({ name }) => name);
  return new Map([...sightings, ...(await visitWhileReady(others, delivery, pass))]);
}

/** Whether `progress` begins a revision in a cluster where `earlier` had not. */
function beginsMore(earlier: RolloutStatus, progress: Progress): boolean {
  const entries = new Map(earlier.clusters?.map((entry) => [entry.name, entry]));
  return progress.clusters.some(({ name, revision, state }) => {
    const before = entries.get(name);
    return state === "Updating" && (before?.revision !== revision || ["Pending", "Left"].includes(before?.state ?? ""));
  });
}

async function reconcile(
  subject: Subject<RolloutSpec, RolloutStatus>,
  pass: Pass,
  carried: Carried[],
): Promise<Outcome> {
  const { live, spec, status: saved = {} } = subject;
  if (!pass.member.hub || live.metadata.namespace !== SYSTEM_NAMESPACE)
    return refused("NotInHub", `a FleetRollout is honoured only in ${SYSTEM_NAMESPACE} of the hub`);
  const { waves, warnings } = planWaves(spec, pass.fleet.members);
  if (waves.every(({ clusters }) => clusters.length === 0))
    return refused("NoClusters", `no wave has a cluster: ${warnings.join("; ")}`);
  const objects = await readObjects(pass.inputs, spec, carried);
  const revision = nameRevision(saved.revision, spec, objects);
  const store = await RevisionStore.open(pass.cluster, live);
  await store.save(revision, objects);
  await store.keepOnly([revision, saved.revision, saved.completedRevision]);

  const rules = { spec, waves, annotations: live.metadata.annotations ?? {}, now: pass.now };
  const kinds = [...new Set([...(saved.kinds ?? []), ...objects.map((object) => formatKind(keyOf(object)))])].sort();
  const resumed = resume(saved, revision, rules);
  // A cluster is written only once the saved status says so: a rollback must know of it, wherever this instance dies.
  const due = beginsMore(saved, resumed) ? [] : dueClusters(resumed, rules, pass.sender);
  const target = targetOf(resumed) ?? revision;
  const delivery = {
    rollout: live.metadata.name,
    revision: target,
    isRollback: target !== revision,
    objects: target === revision || due.length === 0 ? objects : await store.load(target),
    kinds: carried.filter(({ resource }) => kinds.includes(formatKind(resource))),
    hub: pass.cluster,
    readinessOf: pass.readinessOf,
  };
  const progress = advance(resumed, await look(due, resumed, delivery, pass), rules);

  const condition = readyCondition(progress, rules);
  const isNews = progress.phase !== saved.phase || progress.wave !== saved.wave || revision !== saved.revision;
  const type = progress.phase === "Halted" || progress.abandoned ? "Warning" : "Normal";
  const event: Event = { type, reason: progress.phase, message: condition.message ?? "" };
  const hasFailed = progress.phase === "Halted" || progress.phase === "RolledBack";
  return {
    status: {
      ...progress,
      kinds,
      warnings: warnings.length > 0 ? warnings : undefined,
      conditions: withCondition(saved.conditions, condition, pass.now),
    },
    failure: hasFailed ? { reason: event.reason, message: event.message, terminal: true, isResult: true } : undefined,
    events: isNews ? [event] : [],
    wakeAt: wakeTime(progress, rules),
    again: beginsMore(saved, progress) || progress.completedRevision !== saved.completedRevision,
  };
}

export function rolloutController(carried: Carried[]): Run {
  return defineController(fleetRollout, { reconcile: (subject, pass) => reconcile(subject, pass, carried) });
}
