import { conditionsOf } from "../../core/objects/conditions.ts";
import { controllerOf, type Key, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { at, type Json, listAt, numberAt } from "../../core/values/json.ts";
import type { Interest, Module, Permission, Watch, Webhook } from "../../sdk/module.ts";
import { noReporting } from "../../sdk/reporting.ts";
import { updatesRunningPods } from "./match.ts";
import { VPA } from "./names.ts";
import { keyOfReference, type Reference, selectorOf, WELL_KNOWN, wellKnown } from "./owners.ts";
import { RECOMMENDER_PERMISSIONS, recommender } from "./recommender/declaration.ts";
import { specSchema, verticalPodAutoscaler } from "./schema.ts";
import { settingsSchema, sizedNamespaces } from "./settings.ts";
import { surveyOf, vpaReads } from "./survey.ts";

const POD_CONDITIONS = ["Ready", "PodResizePending", "PodResizeInProgress"];

function targetOf(vpa: Live): Reference | undefined {
  return specSchema.shape.targetRef.safeParse(at(vpa, "spec", "targetRef")).data;
}

function targetKeys(vpa: Live): Key[] {
  const target = targetOf(vpa);
  return target ? [keyOfReference(target, vpa.metadata.namespace)] : [];
}

function interests(vpa: Live): Interest[] {
  const target = targetOf(vpa);
  if (!target || !updatesRunningPods(vpa)) return [];
  const { namespace } = vpa.metadata;
  const { selector, blocked } = surveyOf(vpa) ?? {};
  return [
    { ...keyOfReference(target, namespace), watch: targetWatch(target) },
    { ...kinds.LimitRange, namespace },
    // A target of a custom kind is not watched, so only its first pod shows that it now exists.
    ...(selector || !wellKnown(target) ? [{ ...kinds.Pod, namespace, selector }] : []),
    ...(blocked ? [{ ...kinds.PodDisruptionBudget, namespace }] : []),
  ];
}

/** Watches only a kind that some autoscaler targets, since ReplicaSets and Jobs are numerous. */
function targetWatch(target: Reference): Watch | undefined {
  const resource = wellKnown(target);
  const reads = (workload: Live): Json => ({
    selector: selectorOf(workload),
    paused: isPaused(workload),
    size: numberAt(workload, "spec", "replicas") ?? numberAt(workload, "status", "numberReady"),
  });
  return resource && { resource, reads };
}

function podReads(pod: Live): Json | undefined {
  if (!controllerOf(pod) || !at(pod, "spec", "nodeName")) return undefined;
  return {
    leaving: pod.metadata.deletionTimestamp !== undefined,
    paused: isPaused(pod),
    phase: at(pod, "status", "phase"),
    startTime: at(pod, "status", "startTime"),
    conditions: conditionsOf(pod.status).filter(({ type }) => POD_CONDITIONS.includes(type)),
    resources: listAt(pod, "spec", "containers").map((container) => at(container, "resources") ?? null),
    statuses: listAt(pod, "status", "containerStatuses").map((status) => ({
      resources: at(status, "resources"),
      oom: at(status, "lastState", "terminated", "reason") === "OOMKilled" && at(status, "lastState"),
    })),
  };
}

/** The rights that are needed to find a pod's autoscaler and its bounds. */
const READS: Permission[] = [
  { resources: [...WELL_KNOWN, kinds.CloneSet], verbs: ["get"] },
  { resources: [{ group: "*", plural: "*" }], subresource: "scale", verbs: ["get"] },
  { resources: [kinds.LimitRange], verbs: ["list"] },
];

const podWebhook: Webhook = {
  name: "size-pods",
  resources: [kinds.Pod],
  // A later edit of a pod must be neither blocked nor resized.
  operations: ["CREATE"],
  namespaces: sizedNamespaces,
  permissions: [...READS, { resources: [VPA], verbs: ["list"] }],
  load: async () => (await import("./admit-pod.ts")).admitPod,
};

export const sizing: Module = {
  name: "sizing",
  kinds: [
    {
      resource: VPA,
      roles: { read: "view", write: "edit" },
      reporting: noReporting,
      load: async () => verticalPodAutoscaler,
    },
  ],
  controllers: [
    {
      name: "vertical-pod-autoscaler",
      // `concerns` wakes the other autoscalers of the same target when one of them changes.
      for: { resource: VPA, reads: vpaReads, concerns: targetKeys },
      watches: [
        { resource: kinds.Pod, reads: podReads },
        { resource: kinds.LimitRange },
        {
          resource: kinds.PodDisruptionBudget,
          reads: (budget) => [at(budget, "spec") ?? null, at(budget, "status") ?? null],
        },
      ],
      interests,
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).vpaController,
    },
    recommender,
  ],
  permissions: () => [
    { resources: WELL_KNOWN, verbs: ["list", "watch"], holder: "forwarder" },
    ...READS,
    ...RECOMMENDER_PERMISSIONS,
    // `create` is for the dry run before an eviction, which RBAC cannot tell from a real one.
    { resources: [kinds.Pod], verbs: ["get", "list", "create", "patch"] },
    { resources: [kinds.Pod], subresource: "resize", verbs: ["patch"] },
    { resources: [kinds.Pod], subresource: "eviction", verbs: ["create"] },
  ],
  webhooks: [
    podWebhook,
    {
      name: "autoscalers",
      resources: [VPA],
      operations: ["CREATE", "UPDATE"],
      onlySpecChanges: true,
      load: async () => (await import("./admit-vpa.ts")).admitVpa,
    },
  ],
  settings: settingsSchema,
};
