import { findCondition, withCondition } from "../../core/objects/conditions.ts";
import { controllerReference, describe, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { textAt } from "../../core/values/json.ts";
import { LOCAL_ZONE, zoneFor } from "../../core/values/schedule.ts";
import { shorten, summarize } from "../../core/values/text.ts";
import { earliest, parseTime, timestamp } from "../../core/values/time.ts";
import { closureOf } from "../../core/values/windows.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { accepted, PassFailure } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { deleteSet } from "../../sdk/object-set.ts";
import { listOwned } from "../../sdk/owned.ts";
import { allOf, inParallel } from "../../sdk/parallel.ts";
import { leadingZone, localStartTimes } from "./fleet/pacing.ts";
import { writeHistory } from "./history.ts";
import { FLEET_RESTART, isFinished, prunableAt, RESTART, RUN_FAILED, RUN_MISSED, SUSPENDED } from "./names.ts";
import { decideTick, runName, type Tick, type Unrun } from "./runs.ts";
import {
  fleetRestartObject,
  restartObject,
  restartSchedule,
  type ScheduleSpec,
  type ScheduleStatus,
} from "./schema.ts";
import { describeWorkload, selectWorkloads } from "./selection.ts";

type Schedule = Subject<ScheduleSpec, ScheduleStatus>;
type Words = { reason: string; message: string };

/** The time zone in which runs are due. Throws if it is unknown, since a guess would restart at the wrong hour. */
function zoneOf({ live, spec }: Schedule, { member, fleet, now }: Pass): string {
  const { clusterSelector, timeZone } = spec;
  if (clusterSelector && (!member.hub || live.metadata.namespace !== SYSTEM_NAMESPACE)) {
    const message = `spec.clusterSelector is honoured only in ${SYSTEM_NAMESPACE} of the hub`;
    throw new PassFailure({ reason: "NotInHub", message, terminal: true });
  }
  const members = clusterSelector ? fleet.members.filter(({ labels }) => selects(clusterSelector, labels)) : [member];
  const zoneless = members.filter((one) => zoneFor(timeZone, one) === undefined).map(({ name }) => name);
  if (zoneless.length > 0) {
    const message = `spec.timeZone is ${LOCAL_ZONE}, and the fleet file gives no timeZone for ${summarize(zoneless)}`;
    throw new PassFailure({ reason: "NoTimeZone", message, stalled: true });
  }
  const isLocal = clusterSelector && timeZone === LOCAL_ZONE;
  return isLocal ? leadingZone({ ...spec, clusterSelector }, members, now) : (zoneFor(timeZone, member) ?? "UTC");
}

function runObject({ live, spec }: Schedule, due: Date, { fleet }: Pass): Manifest {
  const { clusterSelector, namespace, waves, restart, startingDeadline } = spec;
  const name = runName(live.metadata.name, due);
  const metadata = { name, namespace: live.metadata.namespace, ownerReferences: [controllerReference(live)] };
  if (!clusterSelector) return restartObject(metadata, restart);
  const spread = { clusterSelector, waves };
  const startTimes =
    spec.timeZone === LOCAL_ZONE ? localStartTimes(spread, fleet.members, spec.schedule, due) : undefined;
  return fleetRestartObject(metadata, { ...spread, namespace, restart, startTimes, startingDeadline });
}

/** Writes a run that did not start into the history, with the workloads that it would have restarted. */
async function noteUnrun(
  { live, spec }: Schedule,
  { due, result, why }: Unrun,
  pass: Pass,
): Promise<Words & Pick<Outcome, "warnings">> {
  const { name, namespace = "" } = live.metadata;
  const targets = spec.clusterSelector ? [] : await selectWorkloads(pass.cluster, spec.restart, namespace);
  const places = targets.map((one) => ({ namespace: one.namespace, workload: `${one.kind}/${one.name}` }));
  const whole = { namespace: spec.namespace ?? namespace };
  const lines = (places.length > 0 ? places : [whole]).map((place) => ({
    ...place,
    time: timestamp(due),
    result,
    why,
  }));
  const unwritten = await writeHistory({ run: runName(name, due), cause: describe(live), lines }, due, pass);
  const names = targets.length > 0 ? `; not restarted: ${targets.map(describeWorkload).join(", ")}` : "";
  return {
    reason: result === "Missed" ? RUN_MISSED : "RunSkipped",
    message: shorten(`the run of ${timestamp(due)} was ${result.toLowerCase()}: ${why}${names}`, 8000),
    warnings: unwritten ? [unwritten] : [],
  };
}

/** The failure to report. It stays until a later run succeeds, even if the failed run has been deleted. */
function troubleAfter(
  { trouble, lastScheduleTime = "" }: ScheduleStatus,
  latest: Live | undefined,
): ScheduleStatus["trouble"] {
  if (!latest || !isFinished(latest) || (trouble && trouble.time > lastScheduleTime)) return trouble;
  if (textAt(latest, "status", "phase") === "Succeeded") return undefined;
  const message = shorten(`${describe(latest)} failed: ${findCondition(latest.status, "Ready")?.message}`, 8000);
  return { time: lastScheduleTime, reason: RUN_FAILED, message };
}

function restingWords(tick: Tick, spec: ScheduleSpec, status: ScheduleStatus): Words {
  if (spec.suspend) return { reason: "Suspended", message: "no runs start or go on while spec.suspend is true" };
  if (tick.do === "wait") return { reason: "Waiting", message: `the run of ${timestamp(tick.due)} waits: ${tick.why}` };
  if (!status.nextScheduleTime) return { reason: "NeverDue", message: "spec.schedule names no day that exists" };
  const next = `the next run is at ${status.nextScheduleTime}`;
  return status.lastSkipped
    ? { reason: "RunSkipped", message: `${status.lastSkipped}; ${next}` }
    : { reason: "Scheduled", message: next };
}

async function reconcile(schedule: Schedule, pass: Pass): Promise<Outcome> {
  const { live, spec, status: before } = schedule;
  const { cluster, now, member, fleet } = pass;
  const { name, namespace, creationTimestamp } = live.metadata;
  const timeZone = zoneOf(schedule, pass);
  const type = spec.clusterSelector ? FLEET_RESTART : RESTART;
  // List both kinds, since an edit of the schedule may have changed the kind of its runs.
  const types = namespace === SYSTEM_NAMESPACE ? [RESTART, FLEET_RESTART] : [RESTART];
  const runs = (await allOf(types.map((one) => listOwned(cluster, one, live)))).flat();
  const open = runs.filter((run) => !isFinished(run));
  await inParallel(open, (run) => annotate(cluster, run, { [SUSPENDED]: spec.suspend ? "true" : null }));
  const tick = decideTick(spec, {
    created: parseTime(creationTimestamp) ?? now,
    status: before,
    timeZone,
    now,
    isBlocked: (due) => open.some((run) => run.metadata.name !== runName(name, due)),
    // A run across clusters checks each cluster's windows itself.
    closureAt: (time) => (spec.clusterSelector ? undefined : closureOf([fleet.settings.windows], member, time)),
  });
  const next = tick.do === "wait" ? tick.due : tick.next;
  const status: ScheduleStatus = { ...before, nextScheduleTime: next && timestamp(next) };
  const [events, warnings]: [Event[], string[]] = [[], []];
  status.trouble = troubleAfter(
    status,
    runs.find((run) => run.metadata.name === status.lastRestart),
  );

  // A run that exists counts as started, even if the instance that created it crashed before updating the status.
  const due = tick.do === "rest" ? undefined : { name: runName(name, tick.due), time: timestamp(tick.due) };
  let latest: Live | undefined = due && (await cluster.get(keyFor(type, namespace, due.name)));
  const hasRun = ({ due: time }: Unrun): boolean => runs.some((run) => run.metadata.name === runName(name, time));
  for (const unrun of tick.unrun.filter((one) => !hasRun(one))) {
    const { warnings: notes = [], ...words } = await noteUnrun(schedule, unrun, pass);
    const time = timestamp(unrun.due);
    if (unrun.result === "Missed") Object.assign(status, { lastMissedTime: time, trouble: { time, ...words } });
    else status.lastSkipped = shorten(`the run of ${time} was skipped: ${unrun.why}`, 512);
    events.push({
      type: unrun.result === "Missed" ? "Warning" : "Normal",
      ...words,
      message: shorten(words.message, 1000),
    });
    warnings.push(...notes);
  }
  if (tick.do === "run" && !latest) {
    latest = accepted(await cluster.write({ do: "create", object: runObject(schedule, tick.due, pass) })).live;
    events.push({ type: "Normal", reason: "RunStarted", message: `Created ${type.kind} ${due?.name}` });
  }
  if (due && latest)
    Object.assign(status, { lastScheduleTime: due.time, lastRestart: due.name, lastSkipped: undefined });
  latest ??= runs.find((run) => run.metadata.name === status.lastRestart);
  if (latest) status.lastResult = textAt(latest, "status", "phase") ?? "Running";
  status.trouble = troubleAfter(status, latest);

  // Keep the run that is due until the status has moved past it. Its name is what keeps it from being created twice.
  const finished = runs.filter((run) => isFinished(run) && run.metadata.name !== due?.name);
  const surplus = finished.slice(0, Math.max(0, finished.length - (spec.historyLimit ?? 3)));
  await deleteSet(
    cluster,
    surplus.filter((run) => prunableAt(run) <= now),
  );
  const pruneAt = surplus.map(prunableAt).find((time) => time > now);
  const resting = restingWords(tick, spec, status);
  const trouble = spec.suspend ? undefined : status.trouble;
  const failure = trouble && { reason: trouble.reason, message: `${trouble.message}; ${resting.message}` };
  const ready = { type: "Ready", status: failure ? "False" : "True", ...(failure ?? resting) } as const;
  status.conditions = withCondition(before?.conditions, ready, now);
  return {
    status,
    events,
    warnings,
    failure: failure && { ...failure, terminal: true, isResult: true },
    wakeAt: earliest(pruneAt, tick.do === "wait" ? tick.until : undefined, tick.next),
  };
}

export const scheduleController = defineController(restartSchedule, { reconcile, finalize: async () => ({}) });
