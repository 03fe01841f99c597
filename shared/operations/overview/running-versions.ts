import { owningStack, STACK_LABEL } from "../../controllers/stacks/names.ts";
import { containersOf } from "../../core/objects/containers.ts";
import { formatKey, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { isPodFinished, isPodOf, ROLLING_KINDS } from "../../core/objects/workload.ts";
import { groupBy } from "../../core/values/groups.ts";
import { numberAt, textAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";

// Which version a Stack runs, as far as its images say.

/** `isMixed`: some pods still have an earlier template. */
export type Running = { images: string[]; version: string | undefined; isMixed: boolean };

/** `web:1.4` gives `1.4`, and a digest its first digits. */
export function tagOf(image: string): string {
  const [reference = "", hash] = image.split("@");
  return /:([^:/]+)$/.exec(reference)?.[1] ?? hash?.replace(/^\w+:/, "").slice(0, 12) ?? "latest";
}

export const fromTo = (earlier: string[], version: string): string =>
  [[...new Set(earlier)].filter((one) => one !== version).join(", "), version].filter(Boolean).join(" → ");

const imagesOf = (object: Live): string[] =>
  containersOf(object).flatMap((container) => textAt(container, "image") ?? []);

const mainImageOf = (object: Live): string =>
  textAt(object, "spec", "template", "spec", "containers", 0, "image") ??
  textAt(object, "spec", "containers", 0, "image") ??
  "";

const isMixed = ({ status }: Live): boolean =>
  (numberAt(status, "updatedReplicas") ?? numberAt(status, "updatedNumberScheduled") ?? 0) <
  (numberAt(status, "replicas") ?? numberAt(status, "currentNumberScheduled") ?? 0);

/** The version is that of the only workload, or of the one with the Stack's name. Otherwise each workload is listed. */
function versionOf(workloads: Live[], pods: Live[]): string {
  const leading = workloads.filter(
    (workload) => workloads.length === 1 || owningStack(workload)?.name === workload.metadata.name,
  );
  const tagsOf = (workload: Live): string => {
    const own = pods.filter((pod) => pod.metadata.namespace === workload.metadata.namespace && isPodOf(workload, pod));
    const live = isMixed(workload) ? own.filter((pod) => !isPodFinished(pod) && !pod.metadata.deletionTimestamp) : [];
    return fromTo(live.map(mainImageOf).map(tagOf), tagOf(mainImageOf(workload)));
  };
  if (leading[0]) return tagsOf(leading[0]);
  return firstFew(
    workloads.map((workload) => `${workload.metadata.name} ${tagsOf(workload)}`),
    3,
  ).join(", ");
}

/** What each Stack runs, by the Stack's key. Pods are read only in namespaces where a workload is rolling. */
export async function runningByStack(cluster: Reader): Promise<Map<string, Running>> {
  const lists = await inParallel(ROLLING_KINDS, (type) =>
    unlessForbidden(cluster.list({ ...type, selector: hasLabel(STACK_LABEL) })),
  );
  const workloads = lists.flatMap((list) => list ?? []);
  const busy = new Set(workloads.filter(isMixed).map(({ metadata }) => metadata.namespace));
  const pods = (
    await inParallel([...busy], (namespace) => unlessForbidden(cluster.list({ ...kinds.Pod, namespace })))
  ).flatMap((list) => list ?? []);
  const ownerOf = (workload: Live): string => formatKey(owningStack(workload) ?? { ...kinds.Pod, name: "" });
  return new Map(
    groupBy(workloads, ownerOf).map((own) => [
      ownerOf(own[0]),
      { images: [...new Set(own.flatMap(imagesOf))], version: versionOf(own, pods), isMixed: own.some(isMixed) },
    ]),
  );
}
