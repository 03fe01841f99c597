import type { Live } from "../../../core/objects/object.ts";
import { kinds, type Resource } from "../../../core/objects/resources.ts";
import { isPaused } from "../../../core/objects/well-known.ts";
import { at, type Json, listAt } from "../../../core/values/json.ts";
import type { Controller, Interest, Permission, Watch } from "../../../sdk/module.ts";
import { VPA } from "../names.ts";
import { keyOfReference, wellKnown } from "../owners.ts";
import { specSchema } from "../schema.ts";
import { killsIn } from "./kills.ts";
import { recordOf } from "./record.ts";
import { containerNames, podTemplateOf, scaledBy } from "./target.ts";

/** The kinds of workloads that `wakeline recommend` covers. */
export const RECOMMENDED_KINDS = [kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.CronJob, kinds.CloneSet];

function killTimes(pod: Live): Json | undefined {
  const kills = killsIn(pod);
  return kills.length > 0 ? kills.map((kill) => kill.at) : undefined;
}

function requestsIn(object: Live): Json {
  const containers = listAt(podTemplateOf(object) ?? object, "spec", "containers");
  return [object.metadata.deletionTimestamp ?? null, containers.map((one) => at(one, "resources", "requests") ?? null)];
}

const AUTOSCALERS: Watch = {
  resource: kinds.HorizontalPodAutoscaler,
  reads: (autoscaler) => [at(autoscaler, "spec", "scaleTargetRef") ?? null, scaledBy(autoscaler)],
};

/** Watches nothing for an autoscaler without a record, since the recommender does not serve it. */
function interests(vpa: Live): Interest[] {
  const record = recordOf(vpa);
  const target = specSchema.shape.targetRef.safeParse(at(vpa, "spec", "targetRef")).data;
  if (!record || !target) return [];
  const { namespace } = vpa.metadata;
  const resource = wellKnown(target);
  const watch = resource && { resource, reads: (workload: Live) => containerNames(podTemplateOf(workload)) };
  const requests = (resource: Resource): Watch => ({ resource, namespace, variant: "requests", reads: requestsIn });
  const handover = [
    { ...keyOfReference(target, namespace), watch: resource && requests(resource) },
    { ...kinds.Pod, namespace, selector: record.selector, watch: requests(kinds.Pod) },
  ];
  return [
    { ...keyOfReference(target, namespace), watch },
    { ...kinds.HorizontalPodAutoscaler, namespace, watch: AUTOSCALERS },
    ...(record.selector ? [{ ...kinds.Pod, namespace, selector: record.selector }] : []),
    ...(record.isHandingOver ? handover : []),
  ];
}

export const recommender: Controller = {
  name: "recommender",
  for: { resource: VPA, reads: (vpa) => [at(vpa, "spec") ?? null, isPaused(vpa)] },
  watches: [{ resource: kinds.Pod, reads: killTimes }],
  interests,
  load: async () => (await import("./controller.ts")).recommenderController,
};

export const RECOMMENDER_PERMISSIONS: Permission[] = [
  { resources: [kinds.HorizontalPodAutoscaler], verbs: ["list", "watch"], holder: "forwarder" },
  { resources: [kinds.HorizontalPodAutoscaler, ...RECOMMENDED_KINDS], verbs: ["list"] },
  { resources: [VPA], subresource: "status", verbs: ["patch"] },
];
