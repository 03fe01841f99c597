import { formatKind, type GroupKind, type Live } from "../../core/objects/object.ts";
import { guessPlural, kinds } from "../../core/objects/resources.ts";
import { addedRoles } from "../../core/objects/user-roles.ts";
import { type Json, listAt } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";

// Decides which kinds of add-ons a Stack may write without a service account. They are the kinds in the fleet file's
// `stackKinds`, and those that the cluster has added to its `edit` role.

const VERBS = ["create", "patch", "delete"];

/**
 * Built-in groups without a dot, and RBAC, can never be added. A Stack that wrote a binding could hand out our rights.
 */
export const mayBeAdded = ({ group }: GroupKind): boolean => group.includes(".") && group !== kinds.Role.group;

function allows(roles: Live[], group: string, plural: string): boolean {
  const has = (rule: Json, field: string, value: string): boolean =>
    listAt(rule, field).some((item) => item === value || item === "*");
  const rules = roles
    .flatMap((role) => listAt(role, "rules"))
    .filter(
      (rule) =>
        has(rule, "apiGroups", group) && has(rule, "resources", plural) && listAt(rule, "resourceNames").length === 0,
    );
  return VERBS.every((verb) => rules.some((rule) => has(rule, "verbs", verb)));
}

/** Returns a test for whether a kind was added. It reads the cluster only when called, and caches its answers. */
export function addedKinds(cluster: Cluster, { stackKinds = [] }: Member): (type: GroupKind) => Promise<boolean> {
  const answers = new Map<string, Promise<boolean>>();
  let roles: Promise<Live[] | undefined> | undefined;
  const judge = async ({ group, kind }: GroupKind): Promise<boolean> => {
    const plural = (await cluster.resolve({ group, kind }))?.plural ?? guessPlural(kind);
    if (stackKinds.includes(`${plural}.${group}`)) return true;
    roles ??= unlessForbidden(cluster.list({ ...kinds.ClusterRole, selector: addedRoles("edit") }));
    return mayBeAdded({ group, kind }) && allows((await roles) ?? [], group, plural);
  };
  return (type) => {
    const answer = answers.get(formatKind(type)) ?? judge(type);
    answers.set(formatKind(type), answer);
    return answer;
  };
}
