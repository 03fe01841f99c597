import { type Key, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { ADMIT_ACCOUNT, FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { at, listAt, textAt } from "../../core/values/json.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import type { Module } from "../../sdk/module.ts";
import { CERTIFICATE_ROLE } from "../../standalone/names.ts";
import { installedFleet } from "../installed.ts";
import { ACCOUNTS } from "../manifests/identities.ts";
import { addedRoleName } from "../manifests/rbac.ts";
import { userRoleNames } from "../manifests/user-roles.ts";

// Finds what wakeline has installed in a cluster, whether `join` applied it or kubectl did.

export const FORWARDER_KEY = keyFor(kinds.Deployment, SYSTEM_NAMESPACE, FORWARDER_ACCOUNT);

/** This role is installed with the webhook configurations, which may be applied separately from the rest. */
export const ROTATION_ROLE = `${ADMIT_ACCOUNT}-rotation`;

const STACK_BINDING_PREFIX = "wakeline-stack-account:";

/** Throws if the context's cluster joined under another name. The context and `--cluster` are chosen independently. */
export async function refuseOtherCluster(reader: Reader, modules: readonly Module[], name: string): Promise<void> {
  const environment = listAt(await reader.get(FORWARDER_KEY), "spec", "template", "spec", "containers", 0, "env");
  const variable = environment.find((other) => at(other, "name") === "WAKELINE_CLUSTER");
  const joined = (await installedFleet(reader, modules))?.members[0]?.name ?? textAt(variable, "value");
  if (joined !== undefined && joined !== name)
    throw new InputError(
      `this context's cluster has joined as ${joined}, not as ${name}: choose another with --context`,
    );
}

/** Every role and binding of ours, with the bindings first. */
export async function installedRights(reader: Reader, modules: readonly Module[]): Promise<Live[]> {
  const perModule = ACCOUNTS.flatMap((account) =>
    modules.flatMap((module) => [`${account}-${module.name}`, addedRoleName(account, module)]),
  );
  const names = new Set([
    ...ACCOUNTS,
    ...perModule,
    ...modules.flatMap(userRoleNames),
    ROTATION_ROLE,
    CERTIFICATE_ROLE,
  ]);
  const types = [kinds.ClusterRoleBinding, kinds.RoleBinding, kinds.ClusterRole, kinds.Role];
  const lists = await Promise.all(types.map((type) => reader.list({ ...type, metadataOnly: true })));
  return lists.flat().filter(({ metadata: { name } }) => names.has(name) || name.startsWith(STACK_BINDING_PREFIX));
}

/** The namespaces and accounts that Stacks act as. They are the user's, so they are created and never changed. */
export function stackAccountObjects({ stackAccounts }: Member): Manifest[] {
  const accounts = [...new Set(stackAccounts)].map((account) => account.split("/"));
  const namespaces = new Set(accounts.map(([namespace]) => namespace).filter((name) => name !== SYSTEM_NAMESPACE));
  return [
    ...[...namespaces].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    ...accounts.map(([namespace, name]) => ({
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { name, namespace },
    })),
  ];
}

/** A binding cannot change its role, so the role is part of its name. */
export function stackAccountBindings({ stackAccountRoles = {} }: Member): Manifest[] {
  const apiGroup = kinds.ClusterRole.group;
  return Object.entries(stackAccountRoles).map(([account, role]) => {
    const [namespace, name] = account.split("/");
    return {
      apiVersion: `${apiGroup}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: `${STACK_BINDING_PREFIX}${namespace}:${name}:${role}` },
      roleRef: { apiGroup, kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", namespace, name }],
    };
  });
}

export function deleteIfPresent(cluster: Cluster, key: Key): Promise<void> {
  return rerunIfStale(async () => {
    const live = await cluster.get(key, { metadataOnly: true });
    if (live) accepted(await cluster.write({ do: "delete", live }));
  });
}
