import { annotationOf, type Manifest } from "./object.ts";

// Reads the labels and annotations that tell Flux or Argo CD how to apply an object.

/** Flux accepts each option as a label or an annotation, and ignores the case of its value. */
export function hasFluxOption({ metadata: { labels, annotations } }: Manifest, option: string, value: string): boolean {
  const key = `kustomize.toolkit.fluxcd.io/${option}`;
  return [annotations?.[key], labels?.[key]].some((word) => word?.toLowerCase() === value.toLowerCase());
}

/** Names the option, if any, that says the object must be neither applied nor deleted. */
export function handsOffOption(object: Manifest): string | undefined {
  if (hasFluxOption(object, "ssa", "Ignore")) return "Flux's ssa: Ignore";
  if (hasFluxOption(object, "reconcile", "disabled")) return "Flux's reconcile: disabled";
  const local = annotationOf(object, "config.kubernetes.io/local-config");
  return local === undefined || local === "false" ? undefined : "config.kubernetes.io/local-config";
}

/**
 * Whether the object asks to be deleted and recreated. Argo CD's `Replace=true` does not count: it is only an update.
 */
export const asksToBeRecreated = (object: Manifest): boolean =>
  hasFluxOption(object, "force", "enabled") ||
  /(^|,)\s*Force=true\s*(,|$)/.test(annotationOf(object, "argocd.argoproj.io/sync-options") ?? "");
