import { apiVersionOf, controllerReference } from "../../core/objects/object.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { Run } from "../../sdk/controller.ts";
import { accepted } from "../../sdk/failures.ts";
import { RELOAD, reloadKeyOf } from "./names.ts";
import { readRules } from "./rules.ts";

/**
 * Creates the Reload of a workload that asks for reloads. No state is kept on the workload, since a tool may replace
 * it.
 */
export const enrolController: Run = async (workload, { cluster, isRehearsal }) => {
  if (isRehearsal) {
    const warnings = await readRules(workload).then(
      () => [],
      (error) => [messageOf(error)],
    );
    return { warnings };
  }
  const key = reloadKeyOf(workload);
  if (workload.metadata.deletionTimestamp || (await cluster.get(key, { metadataOnly: true }))) return {};
  const object = {
    apiVersion: apiVersionOf(RELOAD),
    kind: RELOAD.kind,
    metadata: { name: key.name, namespace: key.namespace, ownerReferences: [controllerReference(workload)] },
    spec: { workload: { kind: workload.kind, name: workload.metadata.name } },
  };
  accepted(await cluster.write({ do: "create", object }));
  return {};
};
