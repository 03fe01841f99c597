import type { BundleRef } from "../../core/objects/bundle.ts";
import { conditionSchema, findCondition, withCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Live } from "../../core/objects/object.ts";
import { PENDING } from "../../core/objects/readiness.ts";
import { SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/well-known.ts";
import { firstFew } from "../../core/values/text.ts";
import { earliest, parseTime } from "../../core/values/time.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { Failure, Outcome, Pass } from "../../sdk/contract.ts";
import type { Run } from "../../sdk/controller.ts";
import { validate } from "../../sdk/definition.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import type { Module } from "../../sdk/module.ts";
import { isRefreshed, REFRESH } from "../../sdk/refresh.ts";
import { placementOf } from "../stacks/rollout/placement.ts";
import { align, type Progress, withNewDeadlines } from "./clusters.ts";
import { takeIn, type Work } from "./intake.ts";
import { withdraw } from "./mailbox/post.ts";
import { storedProgress } from "./migration.ts";
import { HOLD_UNTIL, holdEnd, REVISIONS_FINALIZER } from "./names.ts";
import { readUpTo, takeNotices } from "./notices.ts";
import { advance, awaitsRecheck } from "./progress.ts";
import { recordAnnotations } from "./record.ts";
import { rivalsOf } from "./resolve.ts";
import { RevisionStore } from "./revisions.ts";
import { planVisits, wakeTime } from "./schedule.ts";
import { DEFAULT_HISTORY_LIMIT, fleetRollout, type RolloutStatus } from "./schema.ts";
import { entryOf, replan, withOutcome } from "./steering.ts";
import { hasStalled, readyCondition, statusOf } from "./summary.ts";
import { type VisitOptions, visitClusters } from "./visits.ts";
import { type Pacing, pacingOf, standingStill, termsOf } from "./waves.ts";

// Reconciles a FleetRollout. It reads changes to the spec, sources and orders, and visits the clusters that are due. A
// visit writes the revision to a cluster and reads back its state. The rollout then advances as far as those states
// allow.

const MOST_WARNINGS = 50;

const refusal = (reason: string, message: string): Failure => ({ reason, message, terminal: true });

async function shipmentsFor(
  progress: Progress,
  { live, spec, store, pass }: Work,
): Promise<VisitOptions["shipmentOf"]> {
  const rollout = live.metadata.name;
  const terms = {
    rollout,
    bundle: (ref: BundleRef) => store.bundle(ref),
    kept: store.digests(),
    skipsWindows: progress.skipsWindows,
    prunes: spec?.prune ?? false,
    repairs: spec?.onDrift === "Repair",
    rivals: spec?.adopt ? await rivalsOf(rollout, pass.cluster) : undefined,
    refresh: isRefreshed(live) ? undefined : annotationOf(live, REFRESH),
    readinessOf: pass.readinessOf,
  };
  return async (revision, labels) => {
    const content = await store.revision(entryOf(progress, revision));
    const placement = spec && placementOf(labels, spec);
    return { ...terms, revision, content, placement, isRollback: revision !== progress.revision };
  };
}

/** Withdraws the Assignment of each cluster that has left. A member that dials out would otherwise keep repairing. */
async function withdrawFromLeavers(
  stored: Progress | undefined,
  progress: Progress,
  { live, pass }: Work,
): Promise<void> {
  const leavers = (one: Progress | undefined): string[] =>
    one?.clusters.flatMap(({ name, state }) => (state === "Left" ? name : [])) ?? [];
  const known = new Set(leavers(stored));
  const leaving = leavers(progress).filter((name) => !known.has(name));
  if (leaving.length > 0) await withdraw(pass.cluster, { kind: "FleetRollout", name: live.metadata.name }, leaving);
}

/** Whether `progress` starts a revision in a cluster for which the stored status does not show that start yet. */
function beginsMore(stored: Progress | undefined, progress: Progress): boolean {
  const entries = new Map(stored?.clusters.map((entry) => [entry.name, entry]));
  return progress.clusters.some(({ name, wantedRevision, state }) => {
    const before = entries.get(name);
    return (
      state === "Updating" &&
      (before?.wantedRevision !== wantedRevision || ["Pending", "Left"].includes(before?.state ?? ""))
    );
  });
}

/**
 * Works out the Ready condition, the failure and the event. `obstacle` is the reason, if any, why no revision can be
 * made from the current spec and sources.
 */
function verdictOn(progress: Progress, pacing: Pacing, stored: RolloutStatus, obstacle: Failure | undefined): Outcome {
  const { reason = progress.phase, message = "", ...ready } = readyCondition(progress, pacing);
  const isStalled = hasStalled(progress, pacing);
  const status = statusOf(progress, pacing);
  const isChanged =
    (["phase", "wave", "revision"] as const).some((field) => status[field] !== stored[field]) ||
    reason !== findCondition(stored, "Ready")?.reason;
  const condition = obstacle ? { ...ready, status: "False" as const, ...obstacle } : { ...ready, reason, message };
  const conditions = withCondition(stored.conditions, conditionSchema.parse(condition), pacing.now);
  if (obstacle)
    return { status: { ...status, conditions }, failure: obstacle.reason === PENDING ? undefined : obstacle };
  return {
    status: { ...status, conditions },
    failure: isStalled ? { reason, message, terminal: true, isResult: true } : undefined,
    events: isChanged ? [{ type: isStalled || progress.abandoned ? "Warning" : "Normal", reason, message }] : [],
  };
}

async function reconcile(subject: Live, pass: Pass, modules: readonly Module[]): Promise<Outcome> {
  const { now, cluster: hub } = pass;
  if (!pass.member.hub || subject.metadata.namespace !== SYSTEM_NAMESPACE)
    return { failure: refusal("NotInHub", `a FleetRollout is honoured only in ${SYSTEM_NAMESPACE} of the hub`) };
  if (subject.metadata.deletionTimestamp) return {};
  const live = await setFinalizer(hub, subject, REVISIONS_FINALIZER, true);
  const status = fleetRollout.status.safeParse(live.status ?? {}).data ?? {};
  const { heard, gatherUntil } = await takeNotices(live, status, pass);
  if (gatherUntil) return { postponeTo: gatherUntil };
  const { value: spec, errors = [] } = validate(fleetRollout, {
    object: live,
    oldObject: live,
    settings: pass.settings,
  });
  const stored = storedProgress(live, status);
  const work = { live, spec, store: await RevisionStore.open(hub, live), modules, pass };
  const { warnings, ...planned } = pacingOf(spec, pass.fleet.members, now, pass.fleet.settings.windows);
  const flaw = !spec
    ? refusal("InvalidSpec", formatFieldErrors(errors))
    : planned.plan === undefined
      ? refusal("NoClusters", `no wave has a cluster: ${warnings.join("; ")}`)
      : undefined;
  const { progress: offered, obstacle } = await takeIn(stored, flaw, work);
  const heldUntil = holdEnd(annotationOf(live, HOLD_UNTIL), now);
  if (!offered) return obstacle?.reason === PENDING ? { postponeTo: heldUntil } : { failure: obstacle };
  // Use the spec's waves only if its content was resolved too. Otherwise waves meant for new content could speed up the
  // previous revision.
  const isPaced = spec && !flaw && (offered.terms ?? termsOf(spec)) === termsOf(spec);
  const pacing = isPaced ? planned : standingStill(planned, status.clusters ?? []);

  const steered = replan(offered, pacing.plan);
  const resumed = align(isRefreshed(live) ? steered : withNewDeadlines(steered, now), pacing);
  // Save the status before writing to a new cluster. A rollback must know of that cluster even if this instance dies.
  const mustSave = beginsMore(stored, resumed) || resumed.revision !== stored?.revision;
  // Delete only revisions that an earlier reconcile dropped from the history, so that the record is saved first.
  if (heard.length === 0) await work.store.keepOnly(resumed.history);
  await withdrawFromLeavers(stored, resumed, work);
  const isWoken = heard.length > 0 || (parseTime(annotationOf(live, WAKE_AT)) ?? Number.NaN) <= now;
  const isUnprompted = !isWoken || !isRefreshed(live);
  const prompt = { senders: heard.map(({ name }) => name), isUnprompted };
  const plan = mustSave
    ? { urgent: [], swept: [], sweep: undefined }
    : planVisits(resumed, pacing, prompt, status.sweep);
  const visitOptions = { progress: resumed, pacing, shipmentOf: await shipmentsFor(resumed, work), pass };
  const { reports, unvisited, sweep } = await visitClusters(plan, visitOptions);
  const advanced = advance(resumed, reports, pacing, { hasRechecked: !mustSave && unvisited.size === 0 });
  const progress = withOutcome(
    advanced,
    spec ? (spec.revisionHistoryLimit ?? DEFAULT_HISTORY_LIMIT) : Number.POSITIVE_INFINITY,
  );
  const isTrimmed = progress.history.length < advanced.history.length;

  const verdict = verdictOn(progress, pacing, status, obstacle);
  const wasCutShort = [...reports.values()].some(({ state, message }) => state === "Updating" && !message);
  return {
    ...verdict,
    annotations: recordAnnotations(live, progress),
    status: {
      ...verdict.status,
      kinds: (await work.store.revision(entryOf(progress, progress.revision)))?.kinds,
      sweep,
      noticesRead: mustSave ? status.noticesRead : readUpTo(heard, unvisited, status.noticesRead),
      warnings: warnings.length > 0 ? firstFew(warnings, MOST_WARNINGS) : undefined,
    },
    wakeAt: earliest(wakeTime(progress, pacing, awaitsRecheck(reports)), heldUntil, isTrimmed ? now : undefined),
    unfinished: unvisited.size > 0 || wasCutShort,
    again: mustSave || beginsMore(stored, progress),
  };
}

/** The controller for FleetRollouts. `modules` are the modules whose kinds a rollout may hold. */
export const rolloutController =
  (modules: readonly Module[]): Run =>
  (live, pass) =>
    reconcile(live, pass, modules);
