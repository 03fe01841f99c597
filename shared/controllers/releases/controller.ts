import { findCondition } from "../../core/objects/conditions.ts";
import { describe, keyFor, type Live } from "../../core/objects/object.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { isGenerationObserved } from "../../core/objects/workload.ts";
import { at, equal } from "../../core/values/json.ts";
import { check } from "../../core/values/validation.ts";
import type { Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { conditionReporting, isObserved } from "../../sdk/reporting.ts";
import { completed, type Ending, finish } from "./finish.ts";
import { BATCH_RELEASE, claimOf, RELEASE_FINALIZER, templateDigest } from "./names.ts";
import { isRolledBack, NEW_STATUS, observe, stableOf, startedOver, UNOBSERVED } from "./observe.ts";
import { DEAD_ENDS } from "./readiness.ts";
import { isInCharge, type Release, readRelease, workloadRefOf } from "./release.ts";
import { report } from "./report.ts";
import { batchRelease, type ReleaseSpec, type ReleaseStatus, statusSchema } from "./schema.ts";
import { copyStatus, recordedStable, recordedTraffic, restoredEnding, withPrunedFields } from "./status-copy.ts";
import { prepare, progress, type Situation } from "./steps.ts";
import { shiftForEnding } from "./traffic/goals.ts";
import { dropTraffic } from "./traffic/shift.ts";
import { readWorkload, targetOf } from "./workloads/read.ts";
import { patchLive, type Workload } from "./workloads/workload.ts";

/** Whether a newer template may have arrived after the last batch. It has passed no batch, and must not be promoted. */
function isOvertaken({ pace }: Release, status: ReleaseStatus, { live, updateRevision }: Workload): boolean {
  return pace !== undefined && (!isGenerationObserved(live) || updateRevision !== status.updateRevision);
}

/** How the release ends, or `undefined` if it does not end yet. */
function endingOf(release: Release, status: ReleaseStatus, workload: Workload | undefined): Ending | undefined {
  if (status.ending) return status.ending;
  const promotes = release.allowed === undefined;
  const isClosing = release.live.metadata.deletionTimestamp !== undefined || status.phase === "Finalizing";
  if (!workload) {
    const isAwaited = status.phase === "Preparing" && !promotes && !isClosing && !release.pace;
    return isAwaited ? undefined : "Abandoned";
  }
  if (release.isAborted) return "Aborted";
  if (release.pace && isGenerationObserved(workload.live)) {
    if (isRolledBack(status, workload)) return "Aborted";
    // There is nothing to release: the template did not really change, or the last old pod was gone before the hold.
    if (status.phase === "Preparing" && workload.updateRevision === stableOf(workload, status.stableRevision))
      return "Promoted";
  }
  if (promotes && !isOvertaken(release, status, workload)) return "Promoted";
  const hasLostHold = release.pace && !isInCharge(release.live, workload.live);
  // An earlier reconcile may have lifted the hold for an abort, and crashed before saving that. It must still count as
  // an abort, since only an abort replaces a broken pod.
  if (hasLostHold && isRolledBack(status, workload)) return "Aborted";
  return isClosing || hasLostHold ? "Abandoned" : undefined;
}

async function liveRival({ release, workload, pass }: Situation): Promise<Live | undefined> {
  const claim = claimOf(workload.live);
  if (!claim || claim.uid === release.live.metadata.uid) return undefined;
  const rival = await pass.inputs.get(keyFor(BATCH_RELEASE, release.live.metadata.namespace, claim.name));
  return rival?.metadata.uid === claim.uid && at(rival, "status", "phase") !== "Completed" ? rival : undefined;
}

/**
 * Restarts at the first batch. The spec is written first, so a crash cannot leave the old `batchPartition` in force.
 */
async function startOver({ release, status, workload, pass }: Situation): Promise<Outcome> {
  await patchLive(pass.cluster, release.live, { spec: { releasePlan: { batchPartition: 0 } } });
  return { status: startedOver(status, workload.updateRevision), again: true };
}

async function advance(situation: Situation): Promise<Outcome> {
  const { release, workload, pass } = situation;
  const { status, wait, isNewRevision } = observe(release, situation.status, workload);
  if (release.pace && (isNewRevision || release.allowed === undefined)) {
    return isGenerationObserved(workload.live) ? startOver(situation) : report(situation.status, UNOBSERVED, pass.now);
  }
  if (wait) return report(status, wait, pass.now);
  // Save what was observed before touching the workload.
  if (!equal(status, situation.status)) return { status, again: true };
  const rival = await liveRival(situation);
  if (rival)
    return report(
      status,
      { reason: "WorkloadClaimed", message: `${describe(rival)} is releasing the workload` },
      pass.now,
    );
  if (await workload.claim(release.live)) return { status, again: true };
  return status.phase === "Preparing" ? prepare(situation) : progress(situation);
}

async function step(
  release: Release,
  status: ReleaseStatus,
  workload: Workload | undefined,
  pass: Pass,
): Promise<Outcome> {
  if (workload && isPaused(workload.live) && !status.ending) {
    return report(status, { reason: "WorkloadPaused", message: `${describe(workload.live)} is paused` }, pass.now);
  }
  const ending = endingOf(release, status, workload);
  if (ending) {
    const moving = !status.ending && (await shiftForEnding({ release, status, workload, pass }, ending === "Promoted"));
    if (moving) return moving;
    // Someone who deletes a labelled workload's release wants to be rid of it, so it does not wait for the rollout.
    const isDismissed = release.pace !== undefined && release.live.metadata.deletionTimestamp !== undefined;
    const waits = !isDismissed && (ending === "Aborted" || release.plan.finalizingPolicy === "WaitResume");
    return finish({ release: release.live, status, workload, ending, waits }, pass);
  }
  if (workload) return advance({ release, status, workload, pass });
  return report(status, { reason: "WorkloadNotFound", message: "the workload does not exist yet" }, pass.now);
}

const placeOf = ({ phase, canaryStatus }: ReleaseStatus): string =>
  [phase, canaryStatus?.currentBatch, canaryStatus?.batchState].join();

/**
 * The stable revision, from the release's annotation. The status is not trusted: whoever may write it must not choose
 * what an abort returns to, or which pods are deleted as strays.
 */
function trustedStable(release: Live, stored: ReleaseStatus, workload: Workload | undefined): string | undefined {
  const recorded = recordedStable(release);
  if (recorded || !workload || !stored.stableRevision || stored.phase === "Preparing") return recorded;
  // The release was started by a version of wakeline that did not write the annotation.
  return stableOf(workload, stored.stableRevision);
}

/** Takes one step. If more follow, `Ready` says so: the status is saved in between, and must not show the old state. */
async function run(release: Release, stored: ReleaseStatus | undefined, pass: Pass): Promise<Outcome> {
  const found = stored?.phase
    ? withPrunedFields(release.live, stored)
    : { ...NEW_STATUS, conditions: stored?.conditions, traffic: recordedTraffic(release.live) };
  const ending = stored?.phase ? undefined : restoredEnding(release.live);
  // A finished release that was restored from backup gave up its workload long ago, and must not touch it again.
  const workload = ending ? undefined : await readWorkload(release.live, release.plan, pass);
  const before = { ...found, stableRevision: trustedStable(release.live, found, workload) };
  const outcome = ending
    ? await finish(
        { release: release.live, status: { ...before, ending }, workload: undefined, ending, waits: false },
        pass,
      )
    : await step(release, before, workload, pass);
  const status: ReleaseStatus = outcome.status ?? before;
  const hasStopped =
    !status.ending && (outcome.failure?.terminal || DEAD_ENDS.includes(findCondition(status, "Ready")?.reason ?? ""));
  await copyStatus(
    pass.cluster,
    release.live,
    status,
    workload && hasStopped && !outcome.again ? templateDigest(workload.live) : undefined,
  );
  const hasMoved = placeOf(status) !== placeOf(before) || !isObserved(release.live, conditionReporting);
  if (!outcome.again || !hasMoved || status.phase === "Completed") return outcome;
  return { ...outcome, ...report(status, { reason: "Progressing", message: "taking the next step" }, pass.now) };
}

async function reconcile({ live, spec, status }: Subject<ReleaseSpec, ReleaseStatus>, pass: Pass): Promise<Outcome> {
  if (status?.phase === "Completed") {
    if (recordedTraffic(live) && (await dropTraffic(live, pass))) return { again: true };
    const { ending, ...rest } = withPrunedFields(live, status);
    await copyStatus(pass.cluster, live, { ...rest, ending, stableRevision: recordedStable(live) });
    // Restore the final result in `Ready`, if a transient failure has replaced it since the release ended.
    return ending && findCondition(status, "Ready")?.reason !== ending ? completed(status, ending, pass.now) : {};
  }
  if (!targetOf(live)) {
    const { apiVersion, kind } = workloadRefOf(live) ?? {};
    const message = `${kind} of ${apiVersion} cannot be released in batches`;
    return { failure: { reason: "UnsupportedWorkload", message, terminal: true } };
  }
  return run(readRelease(await setFinalizer(pass.cluster, live, RELEASE_FINALIZER, true), spec), status, pass);
}

async function finalize(live: Live, pass: Pass): Promise<Outcome> {
  const status = check(statusSchema, live.status ?? {}).value ?? {};
  const spec = check(batchRelease.spec, live.spec).value;
  if (spec && status.phase !== "Completed") return run(readRelease(live, spec), status, pass);
  if (recordedTraffic(live) && (await dropTraffic(live, pass))) return { again: true };
  if (status.phase === "Completed") {
    await setFinalizer(pass.cluster, live, RELEASE_FINALIZER, false);
    return {};
  }
  const workload = await readWorkload(live, undefined, pass);
  if (workload && isPaused(workload.live)) return {};
  const known = { ...withPrunedFields(live, status), stableRevision: recordedStable(live) };
  const outcome = await finish({ release: live, status: known, workload, ending: "Abandoned", waits: false }, pass);
  await copyStatus(pass.cluster, live, outcome.status ?? known);
  return outcome;
}

export const releaseController = defineController(batchRelease, { reconcile, finalize });
