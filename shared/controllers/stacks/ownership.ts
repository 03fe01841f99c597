import { annotationOf, isKind, type Key, keyFor, type Labels, type Manifest } from "../../core/objects/object.ts";
import { KEPT_KINDS, STACK } from "./names.ts";

// Children name their Stack in labels. An owner reference would let the garbage collector take them with it.

export const STACK_LABEL = "wakeline.dev/stack";
const STACK_NAMESPACE_LABEL = "wakeline.dev/stack-namespace";
const PRUNE = "wakeline.dev/prune";

export function ownerLabels({ metadata: { name = "", namespace = "" } }: Manifest): Labels {
  return { [STACK_LABEL]: name, [STACK_NAMESPACE_LABEL]: namespace };
}

export function ownerOf({ metadata: { labels = {} } }: Manifest): Key | undefined {
  const [name, namespace] = [labels[STACK_LABEL], labels[STACK_NAMESPACE_LABEL]];
  return name && namespace ? keyFor(STACK, namespace, name) : undefined;
}

export function belongsTo(object: Manifest, { metadata }: Manifest): boolean {
  const owner = ownerOf(object);
  return owner !== undefined && owner.name === metadata.name && owner.namespace === metadata.namespace;
}

export function isKept(object: Manifest): boolean {
  return annotationOf(object, PRUNE) === "disabled" || KEPT_KINDS.some((type) => isKind(object, type));
}
