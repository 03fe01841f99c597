import { describe, type Live } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { at, compareText, listAt, textAt } from "../../core/values/json.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { installedCrds } from "./install.ts";
import { CONTEXT_LABEL, FINALIZER } from "./names.ts";
import { isManager } from "./objects.ts";

// A ConfigConnectorContext must outlast its namespace's Config Connector resources. Without its manager, nothing would
// remove their finalizers.

/** The Config Connector kinds that have objects in the namespace. */
export async function resourcesIn(reader: Reader, namespace: string): Promise<{ kind: string; count: number }[]> {
  const crds = await installedCrds(reader, { metadataOnly: false });
  const namespaced = crds.filter((crd) => textAt(crd, "spec", "scope") !== "Cluster");
  const counts = await inParallel(namespaced, async (crd) => {
    const served = listAt(crd, "spec", "versions").find((version) => at(version, "served") !== false);
    const type = { group: textAt(crd, "spec", "group") ?? "", kind: textAt(crd, "spec", "names", "kind") ?? "" };
    const found = await reader.list({ ...type, version: textAt(served, "name"), namespace, metadataOnly: true });
    return { kind: type.kind, count: found.length };
  });
  return counts.filter(({ count }) => count > 0).sort((left, right) => compareText(left.kind, right.kind));
}

/**
 * Gives up on a context that could not clean up, in a namespace that is being deleted. It removes the finalizer from
 * the context's children there, and returns the children elsewhere, the manager first. Returns `undefined` while the
 * namespace still needs that manager.
 */
export async function abandonContext(
  context: Live,
  childKinds: Resource[],
  cluster: Cluster,
): Promise<string[] | undefined> {
  const { namespace = "" } = context.metadata;
  if ((await resourcesIn(cluster, namespace)).length > 0) return undefined;
  const selector = { matchLabels: { [CONTEXT_LABEL]: namespace } };
  const children = (
    await inParallel(childKinds, (type) => cluster.list({ ...type, selector, metadataOnly: true }))
  ).flat();
  const isInside = ({ metadata }: Live): boolean => metadata.namespace === namespace;
  await inParallel(children.filter(isInside), (child) => setFinalizer(cluster, child, FINALIZER, false));
  const outside = children.filter((child) => !isInside(child));
  return outside.sort((left, right) => Number(isManager(right)) - Number(isManager(left))).map(describe);
}
