import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import {
  annotationOf,
  controllerOf,
  type Key,
  keyFor,
  type Live,
  parseApiVersion,
  sameKind,
} from "../../core/objects/object.ts";
import { kinds, WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { isGenerationObserved, isPodReady } from "../../core/objects/workload.ts";
import { at, type Json, listAt, textAt } from "../../core/values/json.ts";
import type { Controller, Interest, Module, Webhook } from "../../sdk/module.ts";
import { GATE } from "../gates/names.ts";
import { releaseAnnouncer } from "./announcer.ts";
import { carryHold, respectRelease } from "./hold.ts";
import {
  ABORT,
  BATCH_GATES,
  BATCH_ON_FAILURE,
  BATCH_RELEASE,
  BATCH_SOAK,
  BATCH_TIMEOUT,
  BATCHED,
  BATCHES,
  holderOf,
  PARKED,
  RELEASE_CONTROL,
  RELEASE_FINALIZER,
  RELEASE_HOLD,
  RELEASED_TEMPLATE,
  RELEASES_MODULE,
  ROLLOUT_ID,
  TEMPLATE_HASH,
  TRAFFIC_ANNOTATIONS,
  templateDigest,
} from "./names.ts";
import { releasedWorkloadReadiness, releaseReporting } from "./readiness.ts";
import { TRAFFIC_PERMISSIONS, trafficInterests } from "./traffic/watches.ts";
import { ADVANCED_STATEFUL_SET, CONTROLLER_REVISION, RELEASED_KINDS } from "./workloads/fields.ts";

/**
 * A made-up key for the pods, ReplicaSets and releases of the workloads with this name. With the workload's own key,
 * every change of a pod would also wake the controller for labelled workloads.
 */
const partsOf = (namespace: string | undefined, name: string): Key =>
  keyFor({ group: WAKELINE_GROUP, kind: "PartsOf" }, namespace, name);

/** Finds the workload of a pod or ReplicaSet without a read: a ReplicaSet's name is its Deployment's plus a hash. */
function partOfWorkload(part: Live): Key[] {
  const { namespace, labels } = part.metadata;
  const { kind, name } = controllerOf(part) ?? {};
  const suffix = `-${labels?.[TEMPLATE_HASH]}`;
  return name
    ? [partsOf(namespace, kind === "ReplicaSet" && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name)]
    : [];
}

/** The workload of a release that has not completed. */
function activeTarget(release: Live): Key | undefined {
  const ref = at(release, "spec", "workloadRef") ?? at(release, "spec", "targetReference", "workloadRef");
  const [apiVersion, kind, name] = ["apiVersion", "kind", "name"].map((field) => textAt(ref, field));
  if (!apiVersion || !kind || !name || at(release, "status", "phase") === "Completed") return undefined;
  return keyFor({ group: parseApiVersion(apiVersion).group, kind }, release.metadata.namespace, name);
}

const withStatus = (object: Live): Json => [
  withoutStatus(object),
  object.metadata.generation ?? 0,
  at(object, "status") ?? null,
];

const podReads = (pod: Live): Json => ({
  ready: isPodReady(pod),
  leaving: pod.metadata.deletionTimestamp !== undefined,
  phase: at(pod, "status", "phase"),
  waiting: listAt(pod, "status", "containerStatuses").map((status) => at(status, "state", "waiting", "reason") ?? null),
});

function canaryOwner(deployment: Live): Key[] {
  const owner = controllerOf(deployment);
  return owner?.kind === BATCH_RELEASE.kind ? [keyFor(BATCH_RELEASE, deployment.metadata.namespace, owner.name)] : [];
}

/** Pods are watched only in a namespace that has a release, and only until that release completes. */
function releaseInterests(release: Live): Interest[] {
  const target = activeTarget(release);
  const resource = target && RELEASED_KINDS.find((candidate) => sameKind(candidate, target));
  if (!target || !resource) return [];
  const { namespace } = release.metadata;
  const parts = partsOf(namespace, target.name);
  const isGated = at(release, "status", "canaryStatus", "gates") !== undefined;
  const sets = { resource: kinds.ReplicaSet, namespace, reads: withStatus, concerns: partOfWorkload };
  return [
    { ...target, watch: { resource, namespace, reads: withStatus, concerns: canaryOwner } },
    { ...parts, watch: { resource: kinds.Pod, namespace, reads: podReads, concerns: partOfWorkload } },
    ...(resource === kinds.Deployment ? [{ ...parts, watch: sets }] : []),
    ...(isGated ? [{ ...GATE, namespace, watch: { resource: GATE, namespace } }] : []),
    ...trafficInterests(release),
  ];
}

function releaseParts(release: Live): Key[] {
  const target = activeTarget(release);
  return target ? [partsOf(target.namespace, target.name)] : [];
}

const releaseController: Controller = {
  name: "batch-release",
  // `concerns` wakes a release that waits for another release of the same workload to end.
  for: { resource: BATCH_RELEASE, concerns: releaseParts },
  interests: releaseInterests,
  orders: (release) => annotationOf(release, ABORT),
  finalizer: {
    name: RELEASE_FINALIZER,
    async letGo(release, cluster) {
      await (await import("./workloads/canary.ts")).dismissCanaries(release, cluster, false);
      return [];
    },
  },
  plainAnnotationNames: true,
  load: async () => (await import("./controller.ts")).releaseController,
};

const READ_ANNOTATIONS = [
  RELEASE_HOLD,
  RELEASE_CONTROL,
  RELEASED_TEMPLATE,
  BATCHES,
  BATCH_SOAK,
  BATCH_TIMEOUT,
  BATCH_GATES,
  BATCH_ON_FAILURE,
  ROLLOUT_ID,
  ...TRAFFIC_ANNOTATIONS,
];

const labelledReads = (workload: Live): Json => [
  templateDigest(workload),
  isPaused(workload),
  READ_ANNOTATIONS.map((name) => annotationOf(workload, name) ?? null),
  annotationOf(workload, RELEASED_TEMPLATE) !== undefined || isGenerationObserved(workload),
];

const labelledControllers = RELEASED_KINDS.map(
  (resource): Controller => ({
    name: `batched-${resource === ADVANCED_STATEFUL_SET ? "advanced-" : ""}${resource.plural}`,
    for: { resource, selector: { matchLabels: BATCHED }, reads: labelledReads },
    watches: [{ resource: BATCH_RELEASE }],
    interests(workload) {
      const holder = holderOf(workload);
      return holder ? [keyFor(BATCH_RELEASE, workload.metadata.namespace, holder)] : [];
    },
    plainAnnotationNames: true,
    load: async () => (await import("./labelled.ts")).labelledController,
  }),
);

const load: Webhook["load"] = async () => (await import("./admit-workload.ts")).admitWorkload;

export const releases: Module = {
  name: RELEASES_MODULE,
  kinds: [
    {
      resource: BATCH_RELEASE,
      roles: { read: "view", write: "edit" },
      reporting: releaseReporting,
      announcer: releaseAnnouncer,
      load: async () => (await import("./schema.ts")).batchRelease,
    },
  ],
  controllers: [releaseController, ...labelledControllers],
  readiness: releasedWorkloadReadiness,
  beforeApply: respectRelease,
  afterRefusal: carryHold,
  policy: async () => (await import("./policy.ts")).holdPolicy,
  permissions: () => [
    { resources: [...RELEASED_KINDS, kinds.ReplicaSet, kinds.Pod], verbs: ["list", "watch"], holder: "forwarder" },
    { resources: [BATCH_RELEASE, kinds.Deployment], verbs: ["create", "delete"] },
    // Setting blockOwnerDeletion needs this right if OwnerReferencesPermissionEnforcement is on.
    { resources: [BATCH_RELEASE, kinds.Deployment], subresource: "finalizers", verbs: ["update"] },
    { resources: [kinds.ReplicaSet], verbs: ["list", "create", "patch"] },
    // `delete` is for a StatefulSet's broken pod of a revision that was aborted or replaced.
    { resources: [kinds.Pod], verbs: ["list", "patch", "delete"] },
    { resources: [CONTROLLER_REVISION], verbs: ["get"] },
    ...TRAFFIC_PERMISSIONS,
  ],
  webhooks: [
    {
      name: "hold-templates",
      resources: RELEASED_KINDS,
      operations: ["CREATE", "UPDATE"],
      objectSelector: { matchLabels: BATCHED },
      isReinvoked: true,
      load,
    },
    // A parked Deployment is paused on `Recreate`, so unpausing it would kill every pod. Guard it even under a release
    // that was written by hand.
    {
      name: "keep-parked",
      resources: [kinds.Deployment],
      operations: ["UPDATE"],
      objectSelector: hasLabel(PARKED),
      isReinvoked: true,
      load,
    },
  ],
};
