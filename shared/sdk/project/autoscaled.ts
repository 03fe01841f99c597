import { autoscalerOf, isScalable, REPLICAS } from "../../core/objects/autoscaled.ts";
import { idOf, isKind, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { at } from "../../core/values/json.ts";
import type { Child } from "../children.ts";
import type { Cluster } from "../contract.ts";
import { unlessForbidden } from "../failures.ts";
import { inParallel } from "../parallel.ts";

/** Leaves `spec.replicas` alone on each child that an autoscaler targets. Autoscalers in `unwanted` do not count. */
export async function leavingAutoscaled(cluster: Cluster, children: Child[], unwanted: Live[]): Promise<Child[]> {
  const isSized = ({ object }: Child): boolean => isScalable(object) && at(object, ...REPLICAS) != null;
  const doubtful = children.filter((child) => child.live && isSized(child) && cluster.wouldChange(child));
  const namespaces = new Set(doubtful.flatMap(({ object }) => object.metadata.namespace ?? []));
  const found = await inParallel([...namespaces], (namespace) =>
    unlessForbidden(cluster.list({ ...kinds.HorizontalPodAutoscaler, namespace })),
  );
  const leaving = new Set(unwanted.map(idOf));
  const autoscalers = [
    ...children.map(({ object }) => object).filter((object) => isKind(object, kinds.HorizontalPodAutoscaler)),
    ...found.flatMap((list) => list ?? []).filter((live) => !leaving.has(idOf(live))),
  ];
  return children.map((child) =>
    isSized(child) && autoscalerOf(child.object, autoscalers) ? { ...child, leave: [REPLICAS] } : child,
  );
}
