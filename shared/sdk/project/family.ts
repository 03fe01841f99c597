// Decides which objects are a subject's children. A family is a parent, its controller and the kinds of its children.

import { isKept } from "../../core/objects/kept.ts";
import {
  annotationOf,
  controllerOf,
  controllerReference,
  formatKey,
  type GroupKind,
  idOf,
  isKind,
  type Key,
  keyFor,
  type Live,
  type Manifest,
  type OwnerReference,
  parseApiVersion,
  patched,
  sameKind,
} from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import type { Selector } from "../../core/objects/selector.ts";
import { digest, type JsonObject } from "../../core/values/json.ts";
import { intentOf } from "../applied.ts";
import type { Reader } from "../contract.ts";
import type { Watch } from "../module.ts";
import { inParallel } from "../parallel.ts";

/**
 * Every child has two labels: its controller's name, and a digest of its parent's key. They are stored in clusters, so
 * never rename them.
 */
export const CONTROLLER_LABEL = "wakeline.dev/controller";
const PARENT_LABEL = "wakeline.dev/parent";

/** An annotation with the child's own key. It tells the child from objects that copied its labels and owners. */
const CHILD = "wakeline.dev/child";

/**
 * An annotation with the parent's key, on a child that must outlive its parent. It replaces the owner reference, which
 * would make Kubernetes delete the child.
 */
const KEPT_BY = "wakeline.dev/parent";

export type Family = { controller: string; parent: Live; kinds: readonly Resource[] };

const labelsOf = ({ controller, parent }: Family): Record<string, string> => ({
  [CONTROLLER_LABEL]: controller,
  [PARENT_LABEL]: digest(idOf(parent)),
});

export const selectorOf = (family: Family): Selector => ({ matchLabels: labelsOf(family) });

export function asChild(object: Manifest, family: Family): Manifest {
  const intent = intentOf(object);
  const others = (intent.metadata.ownerReferences ?? []).filter(({ controller }) => !controller);
  const ownerReferences = [...others, controllerReference(family.parent)];
  return patched(intent, {
    metadata: { labels: labelsOf(family), annotations: { [CHILD]: idOf(object) }, ownerReferences },
  });
}

/** Compares names, not uids, because a restore from a backup changes the uid. */
const isParent = (owner: OwnerReference, parent: Live): boolean =>
  owner.name === parent.metadata.name && isKind(parent, { ...parseApiVersion(owner.apiVersion), kind: owner.kind });

/** Whether Kubernetes would delete the child with its parent. */
export const goesWithParent = (child: Manifest, { parent }: Family): boolean =>
  child.metadata.ownerReferences?.some((owner) => isParent(owner, parent)) ?? false;

/** A merge patch that lets a child outlive its parent. */
export function detaching(child: Manifest, { parent }: Family): JsonObject {
  const others = (child.metadata.ownerReferences ?? []).filter((owner) => !isParent(owner, parent));
  return { metadata: { annotations: { [KEPT_BY]: idOf(parent) }, ownerReferences: others.length > 0 ? others : null } };
}

function namesParent(live: Live, { parent }: Family): boolean {
  const owner = controllerOf(live);
  if (owner) return isParent(owner, parent);
  return isKept(live) && annotationOf(live, KEPT_BY) === idOf(parent) && annotationOf(live, CHILD) === idOf(live);
}

function hasOurMetadata(live: Live, family: Family): boolean {
  const hasLabels = Object.entries(labelsOf(family)).every(([name, value]) => live.metadata.labels?.[name] === value);
  return hasLabels && annotationOf(live, CHILD) === idOf(live);
}

/** Only an owned child is ever deleted. If its owner reference was removed, someone has released it on purpose. */
export const isOwned = (live: Live, family: Family): boolean =>
  hasOurMetadata(live, family) && namesParent(live, family);

/** Looser than `isOwned`: a desired child may have lost its labels in an edit, or its owner reference in a restore. */
export function mayWrite(live: Live, family: Family): boolean {
  if (!controllerOf(live) && hasOurMetadata(live, family)) return true;
  return (
    namesParent(live, family) && (live.metadata.labels?.[CONTROLLER_LABEL] ?? family.controller) === family.controller
  );
}

export async function listChildren(
  reader: Reader,
  family: Family,
  types: readonly GroupKind[] = family.kinds,
): Promise<Live[]> {
  const scope = { namespace: family.parent.metadata.namespace, selector: selectorOf(family) };
  const lists = await inParallel(types, (resource) => reader.list({ ...resource, ...scope }));
  return lists.flat().filter((live) => isOwned(live, family));
}

/** Watches children. The controller can read any field of a child, so every change counts and metadata is enough. */
export function childWatch(resource: Resource, controller: string, parent: Resource): Watch {
  const concerns = (child: Live): Key[] => {
    const keyNamed = (name: string): Key =>
      keyFor(parent, parent.namespaced ? child.metadata.namespace : undefined, name);
    const owner = controllerOf(child);
    if (owner)
      return sameKind(parent, { ...parseApiVersion(owner.apiVersion), kind: owner.kind }) ? [keyNamed(owner.name)] : [];
    const keeper = annotationOf(child, KEPT_BY);
    return [keyNamed(keeper?.split("/").at(-1) ?? "")].filter((key) => formatKey(key) === keeper);
  };
  return { resource, selector: { matchLabels: { [CONTROLLER_LABEL]: controller } }, metadataOnly: true, concerns };
}
