import type { Located } from "../../../core/objects/documents.ts";
import type { Sourced } from "../../../core/objects/files.ts";
import { isKind, type Manifest, patched } from "../../../core/objects/object.ts";
import { kinds, type Resource } from "../../../core/objects/resources.ts";
import { intentOf } from "../../../sdk/applied.ts";

/** An object of a rollout's own `sources`, as it is written to a member. Nothing is rendered, and placeholders stay. */
export function asGiven<T extends Located>(item: T, carried: readonly Resource[]): T {
  const isGlobal = carried.some((resource) => isKind(item.object, resource) && !resource.namespaced);
  return {
    ...item,
    object: intentOf(isGlobal ? patched(item.object, { metadata: { namespace: null } }) : item.object),
  };
}

export function isBareNamespace(object: Manifest, names: readonly (string | undefined)[]): boolean {
  const { name, labels, annotations } = object.metadata;
  return (
    isKind(object, kinds.Namespace) && names.includes(name) && Object.keys({ ...labels, ...annotations }).length === 0
  );
}

/**
 * Adjusts the objects that a rollout delivers to a Stack.
 *
 * A bare Namespace object for the Stack's own namespace is dropped: the hub creates it anyway, and a Stack without a
 * service account may not write it. A Namespace with labels or annotations stays, since those can lift a policy and so
 * need an account.
 *
 * Secrets are sorted last. `status.applied` is a digest of the objects in that order, and a different digest would run
 * the upgrade hooks.
 */
export function asDelivered(items: Sourced[], namespace: string | undefined, hasAccount: boolean): Sourced[] {
  const isBare = ({ object }: Sourced): boolean => isBareNamespace(object, [namespace]);
  const kept = hasAccount || items.every(isBare) ? items : items.filter((item) => !isBare(item));
  return kept.toSorted((left, right) => Number(isSecret(left)) - Number(isSecret(right)));
}

export const isSecret = ({ object, confidential }: Sourced): boolean => confidential || isKind(object, kinds.Secret);
