import { autoscalerOf, keepingScale } from "../core/objects/autoscaled.ts";
import { isKind, keyOf, type Live, type Manifest } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { inStages, isFoundation } from "../core/render/apply-order.ts";
import type { Child } from "./children.ts";
import type { Cluster, Written } from "./contract.ts";
import { failureOf } from "./failures.ts";
import { inParallel } from "./parallel.ts";

export type Target = Child & { confidential?: boolean };

export type Applied<T> = {
  /** The targets that were not refused, each with the object as the cluster now has it. */
  results: { target: T; live: Live | undefined; paused: boolean }[];
  refusals: string[];
};

export type ApplyOptions<T> = {
  /** Autoscalers outside the set, whose workloads keep their size as well. */
  autoscalers?: readonly Manifest[];
  /** For targets that need more than an apply. */
  write?: (target: T) => Promise<Written>;
};

export function applyTarget(cluster: Cluster, { object, live, confidential }: Target): Promise<Written> {
  return cluster.write({ do: "apply", object, live, confidential });
}

/**
 * Applies a set of objects in the order of their needs.
 *
 * Nothing is built on a refused foundation: a workload must not roll without its new configuration. Other refusals do
 * not stop the rest, since an object may be waiting for a webhook whose Service comes later.
 */
export async function applySet<T extends Target>(
  cluster: Cluster,
  targets: readonly T[],
  { autoscalers = [], write = (target) => applyTarget(cluster, target) }: ApplyOptions<T> = {},
): Promise<Applied<T>> {
  const own = targets.map(({ object }) => object).filter((object) => isKind(object, kinds.HorizontalPodAutoscaler));
  const scalers = [...own, ...autoscalers];
  const attempt = async (target: T): Promise<{ target: T; written: Written }> => {
    const object = keepingScale(target.object, target.live, autoscalerOf(target.object, scalers));
    const written = await write({ ...target, object }).catch(
      (error): Written => ({ result: "refused", code: 500, message: failureOf(error).message }),
    );
    return { target, written };
  };
  const applied: Applied<T> = { results: [], refusals: [] };
  for (const stage of inStages(targets, ({ object }) => keyOf(object))) {
    for (const { target, written } of await inParallel(stage, attempt)) {
      if (written.result === "refused") applied.refusals.push(written.message);
      else applied.results.push({ target, live: written.live, paused: written.result === "paused" });
    }
    if (applied.refusals.length > 0 && stage.some(({ object }) => isFoundation(keyOf(object)))) break;
  }
  return applied;
}
