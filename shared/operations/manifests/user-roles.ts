import { apiVersionOf, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { aggregationLabel } from "../../core/objects/user-roles.ts";
import type { Kind, Module } from "../../sdk/module.ts";
import { rulesFor } from "./rbac.ts";

// What people with Kubernetes' own roles may do with a module's kinds. `admin` includes `edit`, and `edit` includes `view`.

const USER_ROLES = ["view", "edit"] as const;

const roleName = (role: string, module: Module): string => `wakeline-${role}-${module.name}`;

export const userRoleNames = (module: Module): string[] => USER_ROLES.map((role) => roleName(role, module));

/** The ClusterRoles that add a module's kinds to `view` and `edit`. Neither may write a status. */
export function userRoles(module: Module): Manifest[] {
  return USER_ROLES.flatMap((role) => {
    const granting = (right: keyof NonNullable<Kind["roles"]>): Kind["resource"][] =>
      (module.kinds ?? []).flatMap(({ resource, roles }) => (roles?.[right] === role ? resource : []));
    const rules = rulesFor([
      { resources: granting("read"), verbs: ["get", "list", "watch"] },
      { resources: granting("write"), verbs: ["create", "update", "patch", "delete", "deletecollection"] },
    ]);
    const metadata = {
      name: roleName(role, module),
      labels: { [aggregationLabel(role)]: "true" },
    };
    return rules.length > 0
      ? { apiVersion: apiVersionOf(kinds.ClusterRole), kind: "ClusterRole", metadata, rules }
      : [];
  });
}
