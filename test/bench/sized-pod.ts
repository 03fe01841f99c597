import { kinds } from "../../shared/core/objects/resources.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { recommendation, vpa, workload } from "../support/sizing.ts";
import { pathOf } from "./objects.ts";

export const RECOMMENDED_CPU = "250m";

/** Sets up a Deployment with a recommendation, and gives a pod as its ReplicaSet would create it. */
export async function podWithRecommendation(rig, namespace) {
  await rig.create(namespace, workload(namespace, { replicas: 0 }));
  const autoscaler = await rig.create(namespace, vpa(namespace));
  const advice = recommendation({ target: { cpu: RECOMMENDED_CPU, memory: "200Mi" } });
  await rig.send("PATCH", pathOf(autoscaler, namespace, "web", "status"), advice);
  const { apiVersion, kind, metadata, spec } = await waitFor(
    "the ReplicaSet",
    async () => (await rig.store.list({ ...kinds.ReplicaSet, namespace }))[0],
  );
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { generateName: "web-", namespace, labels: spec.template.metadata.labels, ownerReferences },
    spec: spec.template.spec,
  };
}
