import { findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { isPodReady, wantedReplicas } from "../../core/objects/workload.ts";
import { numberAt, textAt } from "../../core/values/json.ts";
import { after, earliest, parseTime } from "../../core/values/time.ts";
import { RESIZED_AT } from "./need.ts";

// Works out how many of one controller's pods may be disrupted now. It all comes from the pods, so no state is kept.

const MINUTE_MS = 60_000;
const DEFERRED_PATIENCE_MS = 5 * MINUTE_MS;
const IN_PROGRESS_PATIENCE_MS = 60 * MINUTE_MS;

/** The time that a replacement or a resize gets to show that it works. Upstream's updater runs at this interval. */
const RECOVERY_MS = MINUTE_MS;

export type Resize = { state: "none" } | { state: "underway"; until: Date } | { state: "stuck"; why: string };

export const isPending = (pod: Manifest): boolean => textAt(pod, "status", "phase") === "Pending";

/** The state of a pod's in-place resize. `unreported` says that the node's figures still differ from the spec's. */
export function resizeOf(pod: Manifest, unreported: boolean, now: Date): Resize {
  const [pending, inProgress] = ["PodResizePending", "PodResizeInProgress"].map((type) =>
    findCondition(pod.status, type),
  );
  const condition = [pending, inProgress].find((candidate) => candidate?.status === "True");
  if (!condition) {
    const until = after(parseTime(annotationOf(pod, RESIZED_AT)) ?? new Date(0), RECOVERY_MS);
    return unreported && until > now ? { state: "underway", until } : { state: "none" };
  }
  const isPatient = condition === pending ? condition.reason === "Deferred" : !condition.reason && !condition.message;
  if (!isPatient) return { state: "stuck", why: `its resize is ${condition.reason || "failing"}` };
  const since = parseTime(condition.lastTransitionTime) ?? new Date(0);
  const until = after(since, condition === pending ? DEFERRED_PATIENCE_MS : IN_PROGRESS_PATIENCE_MS);
  return until > now ? { state: "underway", until } : { state: "stuck", why: "its resize has taken too long" };
}

/** Until when a new, unready pod counts as down. That must end, since the pod may be crashing for lack of memory. */
function startingUntil(pod: Manifest, now: Date): Date | undefined {
  const started = parseTime(textAt(pod, "status", "startTime"));
  const until = started && after(started, RECOVERY_MS);
  return !isPodReady(pod) && until && until > now ? until : undefined;
}

function sizeOf(owner: Live, livePods: number): number {
  if (owner.kind === "Job") return livePods;
  if (owner.kind === "DaemonSet") return numberAt(owner, "status", "numberReady") ?? 0;
  // A Scale omits `replicas` when it is 0.
  return owner.kind === "Scale" ? (numberAt(owner, "spec", "replicas") ?? 0) : wantedReplicas(owner);
}

/** `undefined` if the owner wants no pods. `growsAt` is when the count will rise if nothing else happens. */
export function budgetOf(
  owner: Live,
  pods: readonly { pod: Manifest; resize: Resize }[],
  now: Date,
): { count: number; growsAt?: Date } | undefined {
  const size = sizeOf(owner, pods.length);
  if (size === 0) return undefined;
  const running = pods.filter(({ pod }) => !isPending(pod));
  const recovering = running.flatMap(({ pod, resize }) =>
    resize.state === "underway" ? resize.until : (startingUntil(pod, now) ?? []),
  );
  const tolerance = Math.floor(size / 2);
  const spare = running.length - recovering.length - (size - tolerance);
  // A single replica may be disrupted too, or it would never be updated.
  const count = tolerance === 0 && spare === 0 && recovering.length === 0 ? 1 : Math.max(spare, 0);
  return { count, growsAt: earliest(...recovering) };
}
