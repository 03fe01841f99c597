import {
  describe,
  type GroupKind,
  isKind,
  type Key,
  keyOf,
  type Live,
  type Manifest,
  sameKind,
} from "../../core/objects/object.ts";
import { guessPlural, wakelineResource } from "../../core/objects/resources.ts";
import { at } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import type { Cluster, Pass } from "../../sdk/contract.ts";
import { PassFailure } from "../../sdk/failures.ts";
import { LAYERED_CONFIG } from "../configs/names.ts";
import { FLEET_RESTART, RESTART, RESTART_SCHEDULE } from "../restarts/names.ts";
import { addedKinds, mayBeAdded } from "./added-kinds.ts";
import { holdsCopies, ORDINARY_KINDS, STACK } from "./names.ts";

/** Whose rights a Stack has: the named account's, or those of `edit` in its namespace. */
export type Authority = {
  namespace: string;
  account: string | undefined;
  /** Whether the fleet file or the cluster has added the kind to those that need no account. */
  isAdded: (type: GroupKind) => Promise<boolean>;
};

export function authorityOf(
  { metadata: { namespace = "" } }: Live,
  { serviceAccountName: account }: { serviceAccountName?: string },
  { cluster, member }: Pick<Pass, "cluster" | "member">,
): Authority {
  return { namespace, account, isAdded: addedKinds(cluster, member) };
}

export const forbidden = (message: string): PassFailure =>
  new PassFailure({ reason: "Forbidden", message, terminal: true });

/**
 * The client that reads and writes the Stack's objects. It impersonates the Stack's service account, if there is one.
 */
export function clusterFor(
  { namespace, account }: Omit<Authority, "isAdded">,
  { cluster, member }: Pick<Pass, "cluster" | "member">,
): Cluster {
  if (account === undefined) return cluster;
  if (member.stackAccounts.includes(`${namespace}/${account}`)) return cluster.actingAs({ namespace, name: account });
  throw forbidden(
    `spec.serviceAccountName: the fleet file does not list ${namespace}/${account} in stackAccounts of cluster ${member.name}`,
  );
}

/** Why the Stack may not access the object, if it may not. With a service account, the API server decides instead. */
export async function outOfReach(
  key: Key,
  { namespace, account, isAdded }: Authority,
  verb = "write",
): Promise<string | undefined> {
  if (account !== undefined) return undefined;
  if (!ORDINARY_KINDS.some((type) => sameKind(type, key)) && !(key.namespace !== undefined && (await isAdded(key)))) {
    const orList =
      key.namespace !== undefined && mayBeAdded(key)
        ? `, or ${guessPlural(key.kind)}.${key.group} in stackKinds of the fleet file`
        : "";
    return `a Stack needs spec.serviceAccountName to ${verb} a ${key.kind}${orList}`;
  }
  return key.namespace === namespace
    ? undefined
    : `a Stack needs spec.serviceAccountName to ${verb} outside its namespace, ${namespace}`;
}

/** Refuses objects that would make wakeline act with its own rights, which no service account can limit. */
function escalation(object: Manifest): string | undefined {
  if (isKind(object, wakelineResource("FleetRollout"))) return "a Stack may never create a FleetRollout";
  if (isKind(object, STACK) && holdsCopies(object)) return "a Stack may never create one with spec.copies";
  if (
    isKind(object, FLEET_RESTART) ||
    (isKind(object, RESTART_SCHEDULE) && at(object, "spec", "clusterSelector") != null)
  )
    return "a Stack may never create a restart that spans clusters";
  const holdsOne = [RESTART_SCHEDULE, LAYERED_CONFIG].some((type) => isKind(object, type));
  const restart = isKind(object, RESTART) ? object.spec : holdsOne ? at(object, "spec", "restart") : undefined;
  const spans = at(restart, "namespaceSelector") != null || at(restart, "allNamespaces") === true;
  return spans ? "a Stack may never create a restart that spans namespaces" : undefined;
}

export async function checkRights(objects: readonly Manifest[], authority: Authority): Promise<void> {
  const refusals: string[] = [];
  let mayPass = true;
  for (const object of objects) {
    const key = keyOf(object);
    const cause = escalation(object) ?? (await outOfReach(key, authority));
    if (!cause) continue;
    refusals.push(`${describe(object)}: ${cause}`);
    mayPass &&= key.namespace === authority.namespace && mayBeAdded(key) && !escalation(object);
  }
  if (refusals.length === 0) return;
  const message = summarize(refusals);
  // Keep retrying if an add-on could later add these kinds to `edit`. Installing it would not wake the Stack.
  throw mayPass ? new PassFailure({ reason: "Forbidden", message, stalled: true }) : forbidden(message);
}
