// When a project's controller stops declaring a kind, it keeps its rights to that kind until those children are pruned.

import { isKind, type Manifest, refOf } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { FUNCTIONS_ACCOUNT } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import { type JsonObject, listAt, stringify } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { listSubjects, type Module } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { recordedKinds } from "../../sdk/project/former-kinds.ts";

type Reading = Pick<Cluster, "get" | "list" | "resolve">;

const mayDelete = (role: Manifest | undefined, { group, plural }: { group: string; plural: string }): boolean =>
  listAt(role, "rules").some((rule) =>
    Object.entries({ apiGroups: group, resources: plural, verbs: "delete" }).every(([field, word]) =>
      listAt(rule, field).includes(word),
    ),
  );

/** The rules to keep from the live role. It never adds one, because anyone who writes a subject can record any kind. */
async function keptRules(wanted: Manifest, module: Module, cluster: Reading): Promise<JsonObject[]> {
  const live = await cluster.get(refOf(wanted));
  const recorded = await inParallel(live ? module.controllers : [], async (controller) =>
    (await listSubjects(cluster, controller)).flatMap((subject) => recordedKinds(subject, controller.name)),
  );
  const resources = await inParallel(groupBy(recorded.flat(), stringify), ([type]) => cluster.resolve(type));
  return resources.flatMap((resource) =>
    resource && mayDelete(live, resource) && !mayDelete(wanted, resource)
      ? { apiGroups: [resource.group], resources: [resource.plural], verbs: ["get", "list", "patch", "delete"] }
      : [],
  );
}

export function withFormerRights(
  objects: readonly Manifest[],
  modules: readonly Module[],
  cluster: Reading,
): Promise<Manifest[]> {
  return inParallel(objects, async (object) => {
    const isItsRole = ({ name, isFromProject }: Module): boolean =>
      isFromProject === true && object.metadata.name === `${FUNCTIONS_ACCOUNT}-${name}`;
    const module = isKind(object, kinds.ClusterRole) ? modules.find(isItsRole) : undefined;
    return module
      ? { ...object, rules: [...listAt(object, "rules"), ...(await keptRules(object, module, cluster))] }
      : object;
  });
}
