import { handsOffOption, hasFluxOption } from "./foreign-options.ts";
import { isOneOf, type Manifest } from "./object.ts";
import { kinds, type Resource } from "./resources.ts";

export const PRUNE = "wakeline.dev/prune";

/** Whether the object is protected from pruning by our annotation, or by that of Helm, Argo CD or Flux. */
export function asksToBeKept(object: Manifest): boolean {
  const { annotations = {} } = object.metadata;
  return (
    annotations[PRUNE]?.toLowerCase() === "disabled" ||
    hasFluxOption(object, "prune", "disabled") ||
    handsOffOption(object) !== undefined ||
    annotations["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep" ||
    /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/.test(annotations["argocd.argoproj.io/sync-options"] ?? "")
  );
}

/** Deleting one of these deletes data, so wakeline never does. */
export const KEPT_KINDS: readonly Resource[] = [
  kinds.Namespace,
  kinds.CustomResourceDefinition,
  kinds.PersistentVolumeClaim,
];

export const isKept = (object: Manifest): boolean => asksToBeKept(object) || isOneOf(object, KEPT_KINDS);
