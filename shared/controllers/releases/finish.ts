import { patchBetween } from "../../core/merge/merge-patch.ts";
import { gateVerdict } from "../../core/metrics/measurements.ts";
import { annotationOf, describe, type Live, patched } from "../../core/objects/object.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { isGenerationObserved } from "../../core/objects/workload.ts";
import { equal, type JsonObject, objectAt } from "../../core/values/json.ts";
import { appliedTemplateOf } from "../../sdk/applied.ts";
import type { Outcome, Pass } from "../../sdk/contract.ts";
import { PassFailure } from "../../sdk/failures.ts";
import { unfinished, withFailingPods } from "./batch-rules.ts";
import { earlierTemplates, templateBesideRestarts } from "./earlier-templates.ts";
import {
  ABORT,
  ABORTED_TEMPLATE,
  claimOf,
  EARLIER_TEMPLATES,
  holderOf,
  isBatched,
  RELEASE_CONTROL,
  RELEASE_HOLD,
  RELEASED_TEMPLATE,
  templateDigest,
  UNRELEASED,
} from "./names.ts";
import { withCounts } from "./observe.ts";
import { isCanaryStyle, isInCharge } from "./release.ts";
import { report } from "./report.ts";
import type { ReleaseStatus } from "./schema.ts";
import { dismissCanaries } from "./workloads/canary.ts";
import { savedStrategyOf } from "./workloads/fields.ts";
import { patchLive, type Workload } from "./workloads/workload.ts";

export type Ending = NonNullable<ReleaseStatus["ending"]>;

/** `waits` holds back completion until the workload has rolled out. */
export type Finish = {
  release: Live;
  status: ReleaseStatus;
  workload: Workload | undefined;
  ending: Ending;
  waits: boolean;
};

const WORDS: Record<Ending, string> = {
  Promoted: "the new revision is promoted",
  Aborted: "the workload is back on its stable template",
  Abandoned: "the release ended without promoting",
};

/**
 * Whether the release may lift the workload's hold. A release that was created for a hold may lift only that one. A
 * release written by hand may also free a workload that no release has claimed.
 */
function mayLift(release: Live, workload: Live, ending: Ending): boolean {
  const claim = claimOf(workload);
  // Compare names, since a restore from backup gives the release a new uid.
  if (claim) return claim.name === release.metadata.name;
  if (isInCharge(release, workload)) return true;
  const isHeldForAnother = isBatched(workload) && holderOf(workload) !== undefined;
  // Another tool may have removed the claim from a Deployment that is still parked (paused, with its strategy saved).
  return !isBatched(release) && !isHeldForAnother && (ending === "Promoted" || savedStrategyOf(workload) !== undefined);
}

async function stableTemplate(workload: Workload, { stableRevision }: ReleaseStatus): Promise<JsonObject> {
  const revision = stableRevision || workload.currentRevision;
  const template = revision && (await workload.templateAt(revision));
  if (template) return template;
  const message = `cannot abort: ${describe(workload.live)} no longer keeps revision ${revision}; remove the annotation ${ABORT}, and apply the template that you want`;
  throw new PassFailure({ reason: "StableRevisionLost", message, terminal: true });
}

/**
 * Lifts the hold in a single patch. So a Deployment is never unpaused while on `Recreate`, and only the intended
 * template can roll out.
 */
async function lift(workload: Workload, status: ReleaseStatus, ending: Ending, { cluster }: Pass): Promise<void> {
  const { live } = workload;
  const reverts =
    ending === "Aborted" && workload.updateRevision !== (status.stableRevision || workload.currentRevision);
  const template = reverts ? await stableTemplate(workload, status) : objectAt(live, "spec", "template");
  const freed = patched(live, await workload.leave(ending !== "Abandoned"));
  const next = { ...freed, spec: { ...objectAt(freed, "spec"), template } };
  const applied = appliedTemplateOf(live);
  // If the aborted change was only a restart, the source's template is not at fault.
  const rejectsSource = reverts && !equal(templateBesideRestarts(live), templateBesideRestarts(next));
  const isSuperseded = ending === "Promoted" && isBatched(live) && status.stableRevision;
  const isLeftHalfway =
    ending === "Abandoned" && isBatched(live) && workload.updateRevision !== workload.currentRevision;
  const annotations = {
    [EARLIER_TEMPLATES]: isSuperseded
      ? earlierTemplates(live, await workload.templateAt(status.stableRevision ?? ""))
      : undefined,
    [RELEASE_CONTROL]: null,
    [RELEASE_HOLD]: null,
    [RELEASED_TEMPLATE]: isBatched(live) ? templateDigest(next) : null,
    [UNRELEASED]: isLeftHalfway ? "true" : null,
    // Keep the annotation for as long as the aborted template is the last one applied.
    [ABORTED_TEMPLATE]: ((rejectsSource || annotationOf(live, ABORTED_TEMPLATE) === applied) && applied) || null,
  };
  const marked = live.metadata.annotations ? patched(next, { metadata: { annotations } }) : next;
  await patchLive(cluster, live, patchBetween(live, marked));
}

export function completed(status: ReleaseStatus, ending: Ending, now: Date): Outcome {
  const gates = gateVerdict(status.canaryStatus?.gates);
  const cause = ending === "Aborted" && gates.state === "Failed" ? `${gates.message}; ` : "";
  const note = { reason: ending, message: cause + WORDS[ending], ready: ending === "Promoted" };
  return report({ ...status, phase: "Completed" }, note, now);
}

/** Lifts the hold, and then completes the release. The ending is saved in between, so the hold is lifted only once. */
export async function finish({ release, status, workload, ending, waits }: Finish, pass: Pass): Promise<Outcome> {
  if (!status.ending) {
    if (workload && mayLift(release, workload.live, ending)) await lift(workload, status, ending, pass);
    const events = [{ type: "Normal" as const, reason: ending, message: WORDS[ending] }];
    return { status: { ...status, phase: "Finalizing", ending }, events, again: true };
  }
  const counted = workload ? withCounts(status, workload) : status;
  // Once another release has the workload, this one neither changes it nor waits for it.
  const isFree = workload && !claimOf(workload.live) && !holderOf(workload.live);
  const mayTouch = isFree && !isPaused(workload.live);
  if (mayTouch) await workload.tidy?.();
  if (isFree && waits && ending !== "Abandoned") {
    if (mayTouch && ending === "Aborted" && isGenerationObserved(workload.live))
      await workload.unblock?.(status.stableRevision);
    const rest = unfinished(workload, isBatched(release));
    if (rest)
      return report(
        counted,
        { reason: "Resuming", message: withFailingPods(workload, `${WORDS[ending]}, but ${rest}`) },
        pass.now,
      );
  }
  if (isCanaryStyle(release)) await dismissCanaries(release, pass.cluster, ending === "Aborted");
  return {
    ...completed(counted, ending, pass.now),
    again: release.metadata.deletionTimestamp !== undefined,
  };
}
