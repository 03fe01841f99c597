import { type Key, keyFor, type Labels, type Manifest } from "../../core/objects/object.ts";
import type { Selector } from "../../core/objects/selector.ts";
import { isOneOf, KEPT_KINDS, STACK } from "./names.ts";

// Children name their Stack in labels. An owner reference would let the garbage collector take them with it.

export const STACK_LABEL = "wakeline.dev/stack";
const STACK_NAMESPACE_LABEL = "wakeline.dev/stack-namespace";
const PRUNE = "wakeline.dev/prune";
const FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune";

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

/** Whether the object asks not to be deleted, in our words or those of Helm, Argo CD or Flux. */
export function isKept(object: Manifest): boolean {
  const { labels, annotations = {} } = object.metadata;
  return (
    [annotations[PRUNE], annotations[FLUX_PRUNE], labels?.[FLUX_PRUNE]].some(
      (word) => word?.toLowerCase() === "disabled",
    ) ||
    annotations["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep" ||
    /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/.test(annotations["argocd.argoproj.io/sync-options"] ?? "") ||
    isOneOf(object, KEPT_KINDS)
  );
}

export const selectorOf = (stack: Manifest): Selector => ({ matchLabels: ownerLabels(stack) });
