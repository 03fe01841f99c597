import { type Key, keyFor } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { ROLLING_KINDS } from "../../core/objects/workload.ts";
import { compareText } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { namespacesOf, picks, type RestartSpec, type WorkloadEntry } from "./schema.ts";

export type WorkloadName = Pick<WorkloadEntry, "kind" | "namespace" | "name">;

export const workloadKey = ({ kind, namespace, name }: WorkloadName): Key => keyFor(kinds[kind], namespace, name);
export const describeWorkload = ({ kind, namespace, name }: WorkloadName): string => `${kind} ${namespace}/${name}`;

/** Whether the workload's namespace may be one that the spec acts in, as far as can be told without a read. */
export const isWithinReach = (spec: RestartSpec, ownNamespace: string, { namespace }: WorkloadName): boolean =>
  namespacesOf(spec) !== undefined || namespace === ownNamespace;

async function selectNamespaces(reader: Reader, spec: RestartSpec, ownNamespace: string): Promise<string[]> {
  const selector = namespacesOf(spec);
  if (!selector) return [ownNamespace];
  const found = await reader.list({ ...kinds.Namespace, selector, metadataOnly: true });
  return found.map(({ metadata }) => metadata.name);
}

export async function namespaceTest(
  reader: Reader,
  spec: RestartSpec,
  ownNamespace: string,
): Promise<(namespace: string) => boolean> {
  if (spec.allNamespaces) return () => true;
  const selected = new Set(await selectNamespaces(reader, spec, ownNamespace));
  return (namespace) => selected.has(namespace);
}

/** The workloads that a spec picks, in the order in which they restart. A named one is listed even if it is missing. */
export async function selectWorkloads(
  reader: Reader,
  spec: RestartSpec,
  ownNamespace: string,
): Promise<WorkloadName[]> {
  const { workloads } = spec;
  if (workloads) {
    const namespaces = await selectNamespaces(reader, spec, ownNamespace);
    const named = namespaces.flatMap((namespace) => workloads.map((workload) => ({ ...workload, namespace })));
    return [...new Map(named.map((target) => [describeWorkload(target), target])).values()];
  }
  const lists = await inParallel(ROLLING_KINDS, (type) =>
    reader.list({ ...type, namespace: namespacesOf(spec) ? undefined : ownNamespace }),
  );
  const isSelected = await namespaceTest(reader, spec, ownNamespace);
  return lists
    .flat()
    .filter((live) => picks(spec, live))
    .map(
      ({ kind, metadata: { namespace = "", name } }): WorkloadName => ({
        kind: kind as WorkloadName["kind"],
        namespace,
        name,
      }),
    )
    .filter(({ namespace }) => isSelected(namespace))
    .sort((left, right) => compareText(left.namespace, right.namespace) || compareText(left.name, right.name));
}
