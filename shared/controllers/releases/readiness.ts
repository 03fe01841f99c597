import type { Manifest } from "../../core/objects/object.ts";
import { failed, progressing, type Readiness } from "../../core/objects/readiness.ts";
import { isRollingWorkload, podsReadiness } from "../../core/objects/workload.ts";
import { diagnosedReporting, type Reporting } from "../../sdk/reporting.ts";
import { isOnAbortedTemplate } from "./hold.ts";
import { BATCH_RELEASE, claimOf, holderOf, isHeldByRelease } from "./names.ts";

/** The reasons with which a release has stopped without promoting, although its reconcile did not fail. */
export const DEAD_ENDS = ["Aborted", "Abandoned", "RolledBack", "WorkloadPaused"];

export const releaseReporting: Reporting = {
  ...diagnosedReporting,
  readiness(release) {
    const readiness = diagnosedReporting.readiness(release);
    return DEAD_ENDS.includes(readiness.reason) ? { ...readiness, state: "failed" } : readiness;
  },
};

/**
 * A workload's readiness under a release. Even with all pods up, the release may await promotion or have been aborted.
 */
export function releasedWorkloadReadiness(workload: Manifest): Readiness | undefined {
  if (!isRollingWorkload(workload)) return undefined;
  if (isOnAbortedTemplate(workload))
    return failed("ReleaseAborted", "the release of this template was aborted; change or revert its source");
  if (!isHeldByRelease(workload)) return undefined;
  const pods = podsReadiness(workload);
  const progress = pods.state === "ready" ? "its release has not ended" : pods.message;
  const { namespace } = workload.metadata;
  const release = claimOf(workload)?.name ?? holderOf(workload);
  return {
    ...progressing("Releasing", progress),
    see: release === undefined ? undefined : { ...BATCH_RELEASE, namespace, name: release },
  };
}
