import { at, listAt, textAt } from "../values/json.ts";
import { findCondition, isTrue } from "./conditions.ts";
import { gatewayClassReadiness, gatewayReadiness, routeReadiness } from "./gateway-readiness.ts";
import { type GroupKind, isOneOf, type Manifest } from "./object.ts";
import { awaitCondition, failed, progressing, type Readiness, ready, UNSEEN, wordsOf, worstOf } from "./readiness.ts";
import { kinds } from "./resources.ts";
import { isPodReady, podTrouble } from "./workload.ts";
import {
  argoRolloutReadiness,
  daemonSetReadiness,
  deploymentReadiness,
  nodeJobReadiness,
  replicaSetReadiness,
  sidecarSetReadiness,
  statefulSetReadiness,
  unitedDeploymentReadiness,
} from "./workload-readiness.ts";

// The readiness rules for kinds that no module defines.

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
  if (isPodReady(pod)) return progressing("NotReady", "it has not finished");
  const trouble = podTrouble(pod);
  return trouble === "CrashLoopBackOff" && !runsToItsEnd ? failed(trouble, trouble) : progressing("NotReady", trouble);
}

function crdReadiness({ status }: Manifest): Readiness {
  const [names, established] = ["NamesAccepted", "Established"].map((type) => findCondition(status, type));
  if (names?.status === "False") return failed("NamesRefused", wordsOf(names));
  const isRefused = established?.status === "False" && established.reason !== "Installing";
  return isRefused ? failed("NotEstablished", wordsOf(established)) : awaitCondition(status, "Established");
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

/** Whether the status or its Ready condition describes another generation. Argo Rollouts stores that as a string. */
export function isStatusBehind({ status, metadata: { generation } }: Manifest): boolean {
  if (generation === undefined) return false;
  const readyCondition = listAt(status, "conditions").find((condition) => at(condition, "type") === "Ready");
  const [ofStatus = generation, ofCondition = generation] = [status, readyCondition].map((part) => {
    const observed = String(at(part, "observedGeneration"));
    return /^\d+$/.test(observed) ? Number(observed) : undefined;
  });
  return ofStatus !== generation || ofCondition < generation;
}

/** The conditions that any kind may use to say that it is stuck, or still at work. */
function conventionalReadiness({ status }: Manifest): Readiness {
  const [stalled, reconciling] = ["Stalled", "Reconciling"].map((type) => findCondition(status, type));
  if (stalled?.status === "True") return failed(stalled.reason ?? "Stalled", wordsOf(stalled));
  return reconciling?.status === "True"
    ? progressing(reconciling.reason ?? "Reconciling", wordsOf(reconciling))
    : ready();
}

/** For kinds with no rule of their own. An object without a Ready condition counts as ready. */
const otherReadiness = ({ status }: Manifest): Readiness =>
  findCondition(status, "Ready") ? awaitCondition(status, "Ready") : ready();

const inGroup =
  (group: string) =>
  (...names: string[]): GroupKind[] =>
    names.map((kind) => ({ group, kind }));

const kruise = inGroup("apps.kruise.io");
const gatewayApi = inGroup("gateway.networking.k8s.io");

const RULES: [GroupKind[], (object: Manifest) => Readiness][] = [
  [[kinds.Deployment], deploymentReadiness],
  [[kinds.StatefulSet, ...kruise("StatefulSet", "CloneSet")], statefulSetReadiness],
  [[kinds.DaemonSet, ...kruise("DaemonSet")], daemonSetReadiness],
  [[kinds.ReplicaSet, kinds.ReplicationController], replicaSetReadiness],
  [[kinds.Job], jobReadiness],
  [[kinds.Pod], podReadiness],
  [[kinds.CustomResourceDefinition], crdReadiness],
  [[kinds.APIService], ({ status }) => awaitCondition(status, "Available")],
  [[kinds.PersistentVolumeClaim], claimReadiness],
  [[kinds.Service], serviceReadiness],
  [kruise("SidecarSet"), sidecarSetReadiness],
  [kruise("UnitedDeployment"), unitedDeploymentReadiness],
  [kruise("BroadcastJob", "ImagePullJob"), nodeJobReadiness],
  [inGroup("argoproj.io")("Rollout"), argoRolloutReadiness],
  [gatewayApi("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"), routeReadiness],
  [gatewayApi("Gateway", "ListenerSet"), gatewayReadiness],
  [gatewayApi("GatewayClass"), gatewayClassReadiness],
];

export function kindReadiness(object: Manifest): Readiness {
  if (isStatusBehind(object)) return UNSEEN;
  const [, rule = otherReadiness] = RULES.find(([types]) => isOneOf(object, types)) ?? [];
  return worstOf([rule(object), conventionalReadiness(object)]);
}
