import type { ApiStore } from "../../adapters/kube/api-store.ts";
import { whoAmI } from "../../adapters/kube/impersonation.ts";
import { readError } from "../../adapters/kube/wire.ts";
import { accountUser } from "../../core/objects/names.ts";
import { describe } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { at, type JsonObject, parseJson, stringify } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { listSubjects, type Module, type Permission } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import { recordedFailure } from "../../sdk/recorded-failures.ts";
import { runsStandalone } from "../installed.ts";
import { type Identity, identitiesOf, STANDALONE_IDENTITY } from "../manifests/identities.ts";
import {
  admitPermissions,
  FORWARDER_BASE,
  FUNCTIONS_BASE,
  forwarderPermissions,
  functionPermissions,
} from "../manifests/rbac.ts";

type Right = { verb: string; group: string; resource: string; subresource?: string; namespace?: string; name?: string };

function rightsOf(permissions: Permission[]): Right[] {
  const rights = permissions.flatMap(({ resources, verbs, subresource, namespace, names = [undefined] }) =>
    resources.flatMap(({ group, plural }) =>
      verbs.flatMap((verb) => names.map((name) => ({ verb, group, resource: plural, subresource, namespace, name }))),
    ),
  );
  return [...new Map(rights.map((right) => [JSON.stringify(right), right])).values()];
}

/** Sends an access review. Returns `undefined` if the caller may not create one. */
async function review(store: ApiStore, plural: string, spec: JsonObject): Promise<boolean | undefined> {
  const { status, text } = await store.http.request({
    method: "POST",
    path: `/apis/authorization.k8s.io/v1/${plural}`,
    body: stringify({ spec }),
  });
  if (status === 403) return undefined;
  if (status >= 300) throw new Error(readError(status, text).message);
  return at(parseJson(text), "status", "allowed") === true;
}

/** An account, and the rights that it needs but lacks. */
export type Lack = { user: string; rights: string[] };

/** With no `user`, it asks about the caller. */
async function lacking(store: ApiStore, user: string | undefined, permissions: Permission[]): Promise<Lack[]> {
  const plural = user ? "subjectaccessreviews" : "selfsubjectaccessreviews";
  const wanted = rightsOf(permissions);
  const allowed = await inParallel(wanted, (resourceAttributes) => review(store, plural, { user, resourceAttributes }));
  const rights = wanted
    .filter((_, index) => !allowed[index])
    .map(({ verb, resource, subresource }) => `${verb} ${resource}${subresource ? `/${subresource}` : ""}`);
  if (rights.length === 0) return [];
  return [{ user: user ?? (await whoAmI(store.http)).seenAs ?? "these credentials", rights: [...new Set(rights)] }];
}

/**
 * Also checks who we are, because the standalone account may not read the binding that shows how the cluster joined.
 */
export async function isStandalone(store: ApiStore): Promise<boolean> {
  const ownUser = accountUser(SYSTEM_NAMESPACE, STANDALONE_IDENTITY.account);
  return (await runsStandalone(store)) || (await whoAmI(store.http)).seenAs === ownUser;
}

/**
 * Finds missing rights. An administrator can check every account, but the functions' credentials can check only their
 * own. The heartbeat then covers the forwarder, which stops it while a watch is refused.
 */
export async function missingRights(store: ApiStore, member: Member, modules: Module[]): Promise<Lack[]> {
  const { forwarder, functions, admit } = identitiesOf(member, await isStandalone(store));
  const userOf = ({ account, users: [user] }: Identity): string => user ?? accountUser(SYSTEM_NAMESPACE, account);
  const forFunctions = [...FUNCTIONS_BASE, ...modules.flatMap((module) => functionPermissions(module, member))];
  const probe = { user: userOf(forwarder), resourceAttributes: { verb: "get", resource: "pods" } };
  if ((await review(store, "subjectaccessreviews", probe)) === undefined)
    return lacking(store, undefined, forFunctions);
  return [
    ...(await lacking(store, userOf(functions), forFunctions)),
    ...(await lacking(store, userOf(admit), modules.flatMap(admitPermissions))),
    ...(await lacking(store, userOf(forwarder), [
      ...FORWARDER_BASE,
      ...modules.flatMap((module) => forwarderPermissions(module, member)),
    ])),
  ];
}

/** Matches RBAC's refusal of a request, or of a role or binding that would grant more than its writer has. */
const RBAC_REFUSAL = /cannot \w+ resource|is attempting to grant RBAC permissions/;

/** Finds rights that a project's module needs but does not declare, from the refusals in its subjects' failures. */
export async function undeclaredRights(reader: Reader, modules: Module[]): Promise<string[]> {
  const controllers = modules.flatMap((module) => (module.isFromProject ? module.controllers : []));
  const subjects = await inParallel(controllers, (controller) => unlessForbidden(listSubjects(reader, controller)));
  return subjects
    .flatMap((found) => found ?? [])
    .flatMap((live) => {
      const { state, message } = recordedFailure(live, modules) ?? readinessRegistry(modules)(live);
      return state !== "ready" && RBAC_REFUSAL.test(message) ? `${describe(live)}: ${shorten(message, 300)}` : [];
    });
}
