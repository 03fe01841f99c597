import { asksToBeKept } from "../../core/objects/kept.ts";
import { type Key, keyFor, type Labels, type Manifest } from "../../core/objects/object.ts";
import type { Selector } from "../../core/objects/selector.ts";
import { isOneOf, KEPT_KINDS, STACK } from "./names.ts";

// Children name their Stack in labels. An owner reference would let the garbage collector take them with it.

export const STACK_LABEL = "wakeline.dev/stack";
const STACK_NAMESPACE_LABEL = "wakeline.dev/stack-namespace";

export function ownerLabels({ metadata: { name = "", namespace = "" } }: Manifest): Labels {
  return { [STACK_LABEL]: name, [STACK_NAMESPACE_LABEL]: namespace };
}

export function owningStack({ metadata: { labels = {} } }: Manifest): Key | undefined {
  const [name, namespace] = [labels[STACK_LABEL], labels[STACK_NAMESPACE_LABEL]];
  return name && namespace ? keyFor(STACK, namespace, name) : undefined;
}

export function belongsTo(object: Manifest, { metadata }: Manifest): boolean {
  const owner = owningStack(object);
  return owner !== undefined && owner.name === metadata.name && owner.namespace === metadata.namespace;
}

export const isKept = (object: Manifest): boolean => asksToBeKept(object) || isOneOf(object, KEPT_KINDS);

export const selectorOf = (stack: Manifest): Selector => ({ matchLabels: ownerLabels(stack) });
