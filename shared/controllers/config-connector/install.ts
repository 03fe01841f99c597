import { autoscalerOf, REPLICAS } from "../../core/objects/autoscaled.ts";
import {
  annotationOf,
  describe,
  type GroupKind,
  isKind,
  keyFor,
  type Labels,
  type Live,
  type Manifest,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { summarize } from "../../core/values/text.ts";
import { type Child, readChildren } from "../../sdk/children.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { OutOfTime } from "../../sdk/failures.ts";
import { type Applied, applyOne, applySet, deleteSet } from "../../sdk/object-set.ts";
import { DOMAIN, MANAGER_LABELS, WORKLOAD_NAMESPACE } from "./names.ts";
import { notYet } from "./outcome.ts";

// The reads and writes that a ConfigConnector and its contexts share.

const IGNORE = "addons.k8s.io/ignore";
const SYSTEM_CRDS = hasLabel(`${DOMAIN}/system`);
const NEVER_UNINSTALLED = [`servicemappings.core.${DOMAIN}`, `gameservicesrealms.gameservices.${DOMAIN}`];

/** Applies the objects. `label` is a label that they all carry, so that they can be read with lists. */
export async function install(
  cluster: Cluster,
  objects: readonly Manifest[],
  label: string,
): Promise<Applied<Child>["results"]> {
  const isCrd = (object: Manifest): boolean => isKind(object, kinds.CustomResourceDefinition);
  // List the CRDs, of which there are hundreds, by their own label. That also finds any that were installed another
  // way.
  const read = await Promise.all([
    readChildren(cluster, objects.filter(isCrd), { selector: SYSTEM_CRDS }),
    readChildren(
      cluster,
      objects.filter((object) => !isCrd(object)),
      { selector: hasLabel(label) },
    ),
  ]);
  // Skip an object that is being deleted. Its deletion triggers another reconcile, which creates it again.
  const isSkipped = (live: Live): boolean =>
    annotationOf(live, IGNORE) !== undefined || live.metadata.deletionTimestamp !== undefined;
  const targets = read.flat().filter(({ live }) => !live || !isSkipped(live));
  const { results, refusals, unfinished } = await applySet(targets, (child) =>
    applyOne(cluster, { ...child, leave: autoscalerOf(child.object, objects) && [REPLICAS] }),
  );
  if (refusals.length > 0) throw notYet(summarize(refusals.map(({ refusal }) => refusal.message)));
  if (unfinished)
    throw new OutOfTime(`${results.length} of ${targets.length} objects are applied, and the rest follow`);
  return results;
}

/** Deletes an object. Throws if a pause prevents that, since the next step is safe only once the object is gone. */
export async function remove(cluster: Cluster, live: Live | undefined): Promise<void> {
  if (live && (await deleteSet(cluster, [live])).length > 0)
    throw notYet(`${describe(live)} must be deleted, and is paused`);
}

export function getInstalled(reader: Reader, type: GroupKind, name: string): Promise<Live | undefined> {
  return reader.get(keyFor(type, WORKLOAD_NAMESPACE, name), { metadataOnly: true });
}

export async function removeInstalled(cluster: Cluster, name: string, ...types: GroupKind[]): Promise<void> {
  for (const type of types) await remove(cluster, await getInstalled(cluster, type, name));
}

export function getWorkloadNamespace(reader: Reader): Promise<Live | undefined> {
  return reader.get(keyFor(kinds.Namespace, undefined, WORKLOAD_NAMESPACE));
}

export async function managerPodNames(reader: Reader, labels: Labels = {}): Promise<string[]> {
  const selector = { matchLabels: { ...MANAGER_LABELS, ...labels } };
  const pods = await reader.list({ ...kinds.Pod, namespace: WORKLOAD_NAMESPACE, selector, metadataOnly: true });
  return pods.map(({ metadata }) => metadata.name);
}

export async function installedCrds(reader: Reader, options: { metadataOnly: boolean }): Promise<Live[]> {
  const crds = await reader.list({ ...kinds.CustomResourceDefinition, selector: SYSTEM_CRDS, ...options });
  return crds.filter(({ metadata }) => !NEVER_UNINSTALLED.includes(metadata.name));
}
