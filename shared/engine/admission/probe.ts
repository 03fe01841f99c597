import { annotationOf, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import type { Webhook } from "../../sdk/module.ts";

const PROBE = "wakeline.dev/probe";

/**
 * Tests that the API server can reach `admit`, by annotating a probe Event. The API server silently ignores an
 * unreachable webhook, so a changed object is the only proof.
 */
export const probeWebhook: Webhook = {
  name: "probe",
  resources: [kinds.Event],
  operations: ["CREATE"],
  objectSelector: hasLabel(PROBE),
  load: async () => async (review) => ({
    object: patched(review.object, { metadata: { annotations: { [PROBE]: "answered" } } }),
  }),
};

/** Whether the cluster's API server reaches `admit`. It stores nothing, and takes only the right to create Events. */
export async function reachesAdmit(cluster: Cluster): Promise<boolean> {
  const object = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { generateName: "wakeline-probe-", namespace: SYSTEM_NAMESPACE, labels: { [PROBE]: "true" } },
    involvedObject: { namespace: SYSTEM_NAMESPACE },
  };
  const { live } = accepted(await cluster.write({ do: "create", object, dryRun: true }));
  return live !== undefined && annotationOf(live, PROBE) !== undefined;
}
