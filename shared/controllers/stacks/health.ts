import { findCondition, isTrue } from "../../core/objects/conditions.ts";
import { isKind, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isRollingWorkload, type Rollout, rolloutOf } from "../../core/objects/workload.ts";
import { textAt } from "../../core/values/json.ts";
import { isOnAbortedTemplate } from "../../sdk/applied.ts";
import { isHeldByRelease } from "../releases/hold.ts";
import { RESTART } from "../restarts/module.ts";

const COMPLETE: Rollout = { state: "complete" };
const UNFINISHED: Rollout = { state: "progressing", message: "it has not finished" };

/** With every pod up, a release may still wait for its promotion, or have put an earlier template back. */
function workloadHealth(workload: Manifest): Rollout {
  if (isOnAbortedTemplate(workload))
    return { state: "failed", message: "the release of this template was aborted; change or revert its source" };
  const rollout = rolloutOf(workload);
  if (!isHeldByRelease(workload)) return rollout;
  const progress = rollout.state === "complete" ? "its release has not ended" : rollout.message;
  const target = `${workload.kind.toLowerCase()}/${workload.metadata.name}`;
  return { state: "progressing", message: `${progress} (see wakeline release status ${target})` };
}

function jobHealth({ status }: Manifest): Rollout {
  if (isTrue(status, "Complete")) return COMPLETE;
  if (!isTrue(status, "Failed")) return UNFINISHED;
  return { state: "failed", message: `it failed: ${findCondition(status, "Failed")?.reason ?? "no reason given"}` };
}

function restartHealth({ status }: Manifest): Rollout {
  if (textAt(status, "phase") === "Succeeded") return COMPLETE;
  return textAt(status, "phase") === "Failed" ? { state: "failed", message: "it failed" } : UNFINISHED;
}

/** Whether a child does what its present spec asks. Kinds that run nothing do so once they exist. */
export function healthOf(object: Manifest): Rollout {
  if (object.metadata.deletionTimestamp) return { state: "progressing", message: "it is being deleted" };
  if (isRollingWorkload(object)) return workloadHealth(object);
  if (isKind(object, kinds.Job)) return jobHealth(object);
  return isKind(object, RESTART) ? restartHealth(object) : COMPLETE;
}
