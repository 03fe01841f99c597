import {
  annotationOf,
  controllerOf,
  describe,
  type Labels,
  type Live,
  type Manifest,
} from "../../core/objects/object.ts";
import { at, isObject, type Json, type JsonObject, listAt, objectAt, without } from "../../core/values/json.ts";
import type { Failure, Pass } from "../../sdk/contract.ts";
import { needOf, profileOf } from "./need.ts";
import { type Autoscaler, OBSERVED_CONTAINERS, UPDATES } from "./recommendation.ts";
import type { Ranges } from "./rules/limit-ranges.ts";

/**
 * The pod that `owner` would create in place of `pod`. If the owner has no readable template, the pod serves as one.
 */
function replacementFor(pod: Live, owner: Live): Manifest {
  const template = isObject(at(owner, "spec", "template", "spec")) ? objectAt(owner, "spec", "template") : pod;
  const spec: JsonObject = without(objectAt(template, "spec"), "nodeName", "ephemeralContainers");
  // Copy the volumes of a StatefulSet's claim templates from the pod. Its template mounts them but does not define
  // them.
  const isClaimed = (volume: Json): boolean =>
    listAt(owner, "spec", "volumeClaimTemplates").some((claim) => at(claim, "metadata", "name") === at(volume, "name"));
  const volumes = [
    ...listAt(spec, "volumes").filter((volume) => !isClaimed(volume)),
    ...listAt(pod, "spec", "volumes").filter(isClaimed),
  ];
  const controller = controllerOf(pod);
  const metadata = {
    generateName: `${owner.metadata.name}-`,
    namespace: pod.metadata.namespace,
    labels: { ...pod.metadata.labels, ...(objectAt(template, "metadata", "labels") as Labels) },
    annotations: without(objectAt(template, "metadata", "annotations") as Labels, OBSERVED_CONTAINERS, UPDATES),
    // Setting blockOwnerDeletion may need a right that we lack.
    ownerReferences: controller && [{ ...controller, blockOwnerDeletion: undefined }],
  };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { ...spec, volumes } };
}

/**
 * Why evicting `pod` would not help, if it would not. A dry run goes through the same admission as the replacement
 * will, so a dead webhook, a quota or a LimitRange shows before any pod is lost.
 */
export async function doubtReplacement(
  { pod, owner }: { pod: Live; owner: Live },
  autoscaler: Autoscaler,
  ranges: Ranges,
  { cluster, now }: Pass,
): Promise<Failure | undefined> {
  const doubt = (reason: string, why: string): Failure => ({
    reason,
    message: `the pods of ${describe(owner)} are not evicted: ${why}`,
  });
  const written = await cluster.write({ do: "create", object: replacementFor(pod, owner), dryRun: true });
  if (written.result === "refused")
    return doubt("ReplacementRefused", `a replacement would be refused: ${written.message}`);
  if (!written.live || annotationOf(written.live, UPDATES) === undefined)
    return doubt(
      "ReplacementNotSized",
      "a replacement would not be sized; check that the API server reaches the admit function",
    );
  if (needOf({ ...profileOf(written.live, autoscaler.spec, now), settled: true }, autoscaler, ranges))
    return doubt(
      "ReplacementNotSized",
      "a replacement would need an update too; check whether another webhook sets its resources",
    );
  return undefined;
}
