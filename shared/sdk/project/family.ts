// Which objects are a subject's children.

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

/** Labels of a child: its controller's name, and a digest of its parent's key. They are stored: never rename one. */
export const CONTROLLER_LABEL = "wakeline.dev/controller";
const PARENT_LABEL = "wakeline.dev/parent";

/** A child's own key. Labels and owner references get copied to other objects, which this tells from the original. */
const CHILD = "wakeline.dev/child";

/** On a child that outlives its parent: the parent's key. An owner reference would have Kubernetes delete it. */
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

/** By name and not by uid, which a restore from a backup changes. */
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

/** Only such an object is ever deleted. One whose owner reference was removed has been let go on purpose. */
export const isOwned = (live: Live, family: Family): boolean =>
  hasOurMetadata(live, family) && namesParent(live, family);

/** A wanted child may have lost its labels to an edit, or its owner reference to a restore. */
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

/** The controller sees all of a child, so every change counts, and the forwarder needs none of the content. */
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
