import { createHash } from "node:crypto";
import { findCondition } from "../../../shared/core/objects/conditions.ts";
import { annotationOf, controllerOf, type Live } from "../../../shared/core/objects/object.ts";
import { at, equal, type Json, type JsonObject, listAt, objectAt, textAt } from "../../../shared/core/values/json.ts";
import { after, parseDurationMs, timestamp } from "../../../shared/core/values/time.ts";

/** On a pod: how long it takes to start, as a duration. */
const START_DELAY = "emulator.wakeline.dev/start-delay";

/** On a pod: `Infeasible` or `Deferred` makes the node answer every resize that way. */
const RESIZE_ANSWER = "emulator.wakeline.dev/resize";

/** Readiness is backdated by this much, so that `minReadySeconds` has passed at once. */
const BACKDATE_MS = 3_600_000;

export function startDelayMs(pod: Live): number {
  return parseDurationMs(annotationOf(pod, START_DELAY) ?? "0") ?? 0;
}

/** An address from the range reserved for benchmarks. Nothing ever connects to it. */
export function madeUpAddress(object: Live): string {
  const [high = 0, middle = 0, low = 0] = createHash("sha256").update(object.metadata.uid).digest();
  return `198.${18 + (high % 2)}.${middle}.${1 + (low % 254)}`;
}

const isBroken = (container: Json): boolean => textAt(container, "image")?.endsWith(":broken") ?? false;

/** The status that a kubelet would report. It is stable: given its own result, it returns the same. */
export function podStatus(pod: Live, now: Date): JsonObject {
  const startTime = textAt(pod, "status", "startTime") ?? timestamp(now);
  const containers = listAt(pod, "spec", "containers");
  const broken = containers.some(isBroken);
  const finished = !broken && controllerOf(pod)?.kind === "Job";
  const ready = !broken && !finished;
  const reported = (container: Json): Json | undefined =>
    listAt(pod, "status", "containerStatuses").find((status) => at(status, "name") === at(container, "name"));
  const refusal = annotationOf(pod, RESIZE_ANSWER);
  const resourcesOf = (container: Json): Json | undefined =>
    at((refusal && reported(container)) || container, "resources");
  const resizePending = containers.some(
    (container) => !equal(resourcesOf(container) ?? {}, at(container, "resources") ?? {}),
  );

  const condition = (type: string, holds: boolean, reason?: string, since = after(now, -BACKDATE_MS)): JsonObject => {
    const status = holds ? "True" : "False";
    const previous = findCondition(pod.status, type);
    const lastTransitionTime = (previous?.status === status && previous.lastTransitionTime) || timestamp(since);
    return { type, status, reason, lastProbeTime: null, lastTransitionTime };
  };
  const ours = [
    condition("PodScheduled", true),
    condition("Initialized", true),
    ...["ContainersReady", "Ready"].map((type) =>
      condition(type, ready, ready ? undefined : finished ? "PodCompleted" : "ContainersNotReady"),
    ),
    ...(resizePending ? [condition("PodResizePending", true, refusal, now)] : []),
  ];
  const ourTypes = ["PodResizePending", ...ours.map(({ type }) => type)];
  const stateOf = (container: Json): JsonObject => {
    if (isBroken(container))
      return { waiting: { reason: "CrashLoopBackOff", message: "an image tagged :broken never starts" } };
    if (finished)
      return { terminated: { exitCode: 0, reason: "Completed", startedAt: startTime, finishedAt: startTime } };
    return { running: { startedAt: startTime } };
  };
  return {
    phase: finished ? "Succeeded" : "Running",
    startTime,
    podIP: madeUpAddress(pod),
    podIPs: [{ ip: madeUpAddress(pod) }],
    conditions: [
      ...ours,
      ...listAt(pod, "status", "conditions").filter((other) => !ourTypes.includes(at(other, "type"))),
    ],
    containerStatuses: containers.map((container) => ({
      ...objectAt(reported(container)),
      name: at(container, "name"),
      image: at(container, "image"),
      imageID: "",
      ready: !finished && !isBroken(container),
      started: !finished && !isBroken(container),
      restartCount: at(reported(container), "restartCount") ?? 0,
      state: stateOf(container),
      lastState: at(reported(container), "lastState") ?? {},
      resources: resourcesOf(container),
    })),
  };
}
