import type { Manifest } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { addedRoles, type UserRole } from "../../core/objects/user-roles.ts";
import {
  ADMIT_ACCOUNT,
  FORWARDER_ACCOUNT,
  FUNCTIONS_ACCOUNT,
  HEARTBEAT_NAME,
  SYSTEM_NAMESPACE,
} from "../../core/objects/well-known.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { type Binding, bindingsOf } from "../../engine/catalog.ts";
import type { Member } from "../../sdk/member.ts";
import { type Module, ownUserOf, type Permission, policyName, type Verb, watchesOf } from "../../sdk/module.ts";
import { noReporting } from "../../sdk/reporting.ts";
import { crdName, upstreamKinds } from "./crds.ts";
import { type Identity, identitiesOf } from "./identities.ts";
import { POLICY_KINDS } from "./policies.ts";

const RBAC = "rbac.authorization.k8s.io";

const heartbeat = { resources: [kinds.Lease], namespace: SYSTEM_NAMESPACE };

/** The Lease is the only thing that the forwarder writes. RBAC cannot limit `create` to a name. */
export const FORWARDER_BASE: Permission[] = [
  { ...heartbeat, verbs: ["list", "watch", "create"] },
  { ...heartbeat, verbs: ["get", "patch"], names: [HEARTBEAT_NAME] },
];

/** The Lease is for the commands that read the heartbeat and ask for a resync. */
export const FUNCTIONS_BASE: Permission[] = [
  { resources: [kinds.Event], verbs: ["create"] },
  { ...heartbeat, verbs: ["get", "patch"], names: [HEARTBEAT_NAME] },
  // Other Leases hold the unsent notifications of objects that may be deleted.
  { ...heartbeat, verbs: ["get", "create", "patch", "delete"] },
];

/** The engine must be able to see a namespace being deleted, because it then removes the module's finalizers. */
function namespaceRights({ controllers }: Module, verbs: Verb[]): Permission[] {
  return controllers.some(({ finalizer }) => finalizer) ? [{ resources: [kinds.Namespace], verbs }] : [];
}

export function forwarderPermissions(module: Module, member: Member): Permission[] {
  const verbs = ["list", "watch"] as const;
  return [
    ...module.controllers
      .flatMap(watchesOf)
      .map(({ resource, namespace }) => ({ resources: [resource], verbs, namespace })),
    ...module.permissions(member).filter(({ holder }) => holder === "forwarder"),
    ...namespaceRights(module, [...verbs]),
  ];
}

export function functionPermissions(module: Module, member: Member): Permission[] {
  const bindings = bindingsOf([module]);
  const subjects = (some: Binding[]): Resource[] => some.map(({ controller }) => controller.for.resource);
  const reporting = bindings.filter((binding) => binding.reporting !== noReporting);
  return [
    ...bindings.map(
      ({
        controller: {
          for: { resource, namespace },
        },
      }): Permission => ({ resources: [resource], namespace, verbs: ["get", "list", "patch"] }),
    ),
    { resources: subjects(reporting), subresource: "status", verbs: ["patch"] },
    // For `doctor`, which checks who installed these CRDs, and whether the policy exists.
    { resources: [kinds.CustomResourceDefinition], verbs: ["get"], names: upstreamKinds([module]).map(crdName) },
    { resources: POLICY_KINDS, verbs: ["get"], names: module.policy ? [policyName(module.name)] : [] },
    ...module.permissions(member).filter(({ holder }) => holder === undefined),
    ...namespaceRights(module, ["get"]),
  ];
}

export function admitPermissions({ webhooks = [], publicPermissions = [] }: Module): Permission[] {
  return [...webhooks.flatMap(({ permissions = [] }) => permissions), ...publicPermissions];
}

/** One rule for each group, set of verbs and set of names. */
export function rulesFor(permissions: Permission[]): JsonObject[] {
  const rules = new Map<
    string,
    { apiGroups: string[]; resources: string[]; resourceNames?: string[]; verbs: string[] }
  >();
  for (const { resources, subresource, verbs, names } of permissions) {
    for (const { group, plural } of resources) {
      const id = JSON.stringify([group, verbs, names]);
      const all = [...(rules.get(id)?.resources ?? []), subresource ? `${plural}/${subresource}` : plural];
      rules.set(id, {
        apiGroups: [group],
        resources: [...new Set(all)].sort(),
        resourceNames: names?.slice(),
        verbs: [...verbs],
      });
    }
  }
  return [...rules.values()];
}

const subjectsOf = ({ account, users }: Identity): JsonObject[] => [
  { kind: "ServiceAccount", name: account, namespace: SYSTEM_NAMESPACE },
  ...users.map((user) => ({ kind: "User", apiGroup: RBAC, name: user })),
];

export const addedRoleName = (account: string, module: Module): string => `${account}-${module.name}-added`;

/** Grants an aggregated ClusterRole. Kubernetes fills in its rules, and updates them as add-ons come and go. */
function grantAdded(name: string, roles: UserRole[], holder: Identity): Manifest[] {
  const [apiVersion, kind, metadata] = [`${RBAC}/v1`, "ClusterRole", { name }];
  return [
    { apiVersion, kind, metadata, aggregationRule: { clusterRoleSelectors: roles.map(addedRoles) } },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: subjectsOf(holder),
    },
  ];
}

export function grant(name: string, permissions: Permission[], holders: Identity[]): Manifest[] {
  const subjects = holders.flatMap(subjectsOf);
  // An empty list of names would grant every name.
  const granted = permissions.filter(({ resources, names }) => resources.length > 0 && names?.length !== 0);
  return [...new Set(granted.map(({ namespace }) => namespace))].flatMap((namespace) => {
    const kind = namespace ? "Role" : "ClusterRole";
    const apiVersion = `${RBAC}/v1`;
    const metadata = { name, namespace };
    const rules = rulesFor(granted.filter((permission) => permission.namespace === namespace));
    return [
      { apiVersion, kind, metadata, rules },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  });
}

/** The namespace, the accounts, and the rights that they need whatever the modules. */
export function baseRbac(member: Member, identities = identitiesOf(member)): Manifest[] {
  const { forwarder, functions } = identities;
  const accounts = [...new Set(Object.values(identities))].map(({ account: name }) => ({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name, namespace: SYSTEM_NAMESPACE },
  }));
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: SYSTEM_NAMESPACE } },
    ...accounts,
    ...grant(FORWARDER_ACCOUNT, FORWARDER_BASE, [forwarder]),
    ...grant(FUNCTIONS_ACCOUNT, FUNCTIONS_BASE, [functions]),
  ];
}

/** Grants a module's rights. With `ownUser`, that user gets them too, and the account may impersonate it. */
function grantAs(name: string, permissions: Permission[], holder: Identity, ownUser: string | undefined): Manifest[] {
  if (!ownUser || permissions.length === 0) return grant(name, permissions, [holder]);
  const acting: Permission = { resources: [{ group: "", plural: "users" }], verbs: ["impersonate"], names: [ownUser] };
  return grant(name, [...permissions, acting], [{ ...holder, users: [...holder.users, ownUser] }]);
}

export function moduleRbac(module: Module, member: Member, identities = identitiesOf(member)): Manifest[] {
  const { forwarder, functions, admit } = identities;
  const user = ownUserOf(module, member, "functions");
  const forFunctions = [...functionPermissions(module, member), ...(user ? FUNCTIONS_BASE : [])];
  return [
    ...grant(`${FORWARDER_ACCOUNT}-${module.name}`, forwarderPermissions(module, member), [forwarder]),
    ...grantAs(`${FUNCTIONS_ACCOUNT}-${module.name}`, forFunctions, functions, user),
    ...grantAs(`${ADMIT_ACCOUNT}-${module.name}`, admitPermissions(module), admit, ownUserOf(module, member, "admit")),
    ...(module.usesAddedRoles ? grantAdded(addedRoleName(FORWARDER_ACCOUNT, module), ["view"], forwarder) : []),
    ...(module.usesAddedRoles ? grantAdded(addedRoleName(FUNCTIONS_ACCOUNT, module), ["view", "edit"], functions) : []),
  ];
}
