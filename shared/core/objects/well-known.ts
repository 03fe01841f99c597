import { annotationOf, type Manifest } from "./object.ts";

export const SYSTEM_NAMESPACE = "wakeline-system";
export const FORWARDER_ACCOUNT = "wakeline-forwarder";
export const FUNCTIONS_ACCOUNT = "wakeline-functions";
export const ADMIT_ACCOUNT = "wakeline-admit";

/** Annotations that the engine reads or writes. They are stored in users' clusters: never rename one. */
export const PAUSED = "wakeline.dev/paused";
export const WAKE_AT = "wakeline.dev/wake-at";
export const FAILING_SINCE = "wakeline.dev/failing-since";
export const OBSERVED_GENERATION = "wakeline.dev/observed-generation";
export const APPLIED = "wakeline.dev/applied";
export const FLEET_REVISION = "wakeline.dev/fleet-revision";
export const ROLLED_OUT_REVISION = "wakeline.dev/rolled-out-revision";
/** The prefix of `wakeline.dev/record.<name>`. These hold data that must survive a lost status, and wake no subject. */
export const RECORD = "wakeline.dev/record";
export const RESYNC_REQUESTED_AT = "wakeline.dev/resync-requested-at";

/** Restarts a workload when it is set on the pod template. Its value only ever increases. */
export const RESTARTED_AT = "wakeline.dev/restarted-at";

/** The annotations of a pod template that roll a workload and change nothing else. */
export const RESTART_ANNOTATIONS = [RESTARTED_AT, "kubectl.kubernetes.io/restartedAt"];

export const DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision";
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The forwarder's Lease, in the system namespace. */
export const HEARTBEAT_NAME = "wakeline-forwarder";

export function isPaused(object: Manifest): boolean {
  return annotationOf(object, PAUSED) === "true";
}
