import { at, listAt, numberAt, textAt } from "../values/json.ts";
import { type Condition, findCondition, isTrue } from "./conditions.ts";
import { type GroupKind, isKind, type Manifest } from "./object.ts";
import { failed, PENDING, progressing, type Readiness, ready } from "./readiness.ts";
import { kinds } from "./resources.ts";
import { isPodReady, isRollingWorkload, podsReadiness, podTrouble } from "./workload.ts";

// When an object is ready, for the kinds that no module speaks for.

function jobReadiness({ status }: Manifest): Readiness {
  if (isTrue(status, "Complete")) return ready("Complete");
  if (!isTrue(status, "Failed")) return progressing("Running", "it has not finished");
  const reason = findCondition(status, "Failed")?.reason;
  return failed(reason ?? "Failed", `it failed: ${reason ?? "no reason given"}`);
}

function podReadiness(pod: Manifest): Readiness {
  const phase = textAt(pod, "status", "phase");
  if (phase === "Failed") return failed(phase, "it failed");
  const runsToItsEnd = ["Never", "OnFailure"].includes(textAt(pod, "spec", "restartPolicy") ?? "");
  if (phase === "Succeeded" || (isPodReady(pod) && !runsToItsEnd)) return ready();
  return progressing("NotReady", isPodReady(pod) ? "it has not finished" : podTrouble(pod));
}

const wordsOf = ({ type, status, reason, message }: Condition): string =>
  [reason, message].filter(Boolean).join(": ") || `its condition ${type} is ${status}`;

function awaitCondition({ status }: Manifest, type: string): Readiness {
  const condition = findCondition(status, type);
  if (condition?.status === "True") return ready(type);
  return progressing(condition?.reason ?? PENDING, condition ? wordsOf(condition) : `it is not ${type} yet`);
}

function crdReadiness(crd: Manifest): Readiness {
  const names = findCondition(crd.status, "NamesAccepted");
  return names?.status === "False" ? failed("NamesRefused", wordsOf(names)) : awaitCondition(crd, "Established");
}

function claimReadiness(claim: Manifest): Readiness {
  const phase = textAt(claim, "status", "phase");
  if (phase === "Lost") return failed(phase, "it has lost its volume");
  return phase === "Bound" ? ready(phase) : progressing("Unbound", "it is not bound to a volume");
}

function serviceReadiness(service: Manifest): Readiness {
  const needsAddress = textAt(service, "spec", "type") === "LoadBalancer";
  return needsAddress && listAt(service, "status", "loadBalancer", "ingress").length === 0
    ? progressing("NoAddress", "its load balancer has no address")
    : ready();
}

/** Whether the status, or its Ready condition, says that it describes an earlier generation. */
export function isStatusBehind({ status, metadata: { generation = 0 } }: Manifest): boolean {
  const readyCondition = listAt(status, "conditions").find((condition) => at(condition, "type") === "Ready");
  return [status, readyCondition].some((part) => (numberAt(part, "observedGeneration") ?? generation) < generation);
}

/** The convention that most controllers follow. An object that says nothing counts as ready. */
function conventionalReadiness(object: Manifest): Readiness {
  if (isStatusBehind(object)) return progressing(PENDING, "its controller has not seen the change yet");
  const [stalled, condition] = ["Stalled", "Ready"].map((type) => findCondition(object.status, type));
  if (stalled?.status === "True") return failed(stalled.reason ?? "Stalled", wordsOf(stalled));
  return condition ? awaitCondition(object, "Ready") : ready();
}

const RULES: [GroupKind, (object: Manifest) => Readiness][] = [
  [kinds.Job, jobReadiness],
  [kinds.Pod, podReadiness],
  [kinds.CustomResourceDefinition, crdReadiness],
  [kinds.APIService, (service) => awaitCondition(service, "Available")],
  [kinds.PersistentVolumeClaim, claimReadiness],
  [kinds.Service, serviceReadiness],
  // These raise observedGeneration late or never, and need nothing but to exist.
  [kinds.HorizontalPodAutoscaler, () => ready()],
  [kinds.PodDisruptionBudget, () => ready()],
  [kinds.ValidatingAdmissionPolicy, () => ready()],
];

export function kindReadiness(object: Manifest): Readiness {
  if (isRollingWorkload(object)) return podsReadiness(object);
  const [, rule = conventionalReadiness] = RULES.find(([type]) => isKind(object, type)) ?? [];
  return rule(object);
}
