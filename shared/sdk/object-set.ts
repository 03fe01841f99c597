import { keyOf, type Live } from "../core/objects/object.ts";
import { inApplyOrder, isFoundation } from "../core/render/apply-order.ts";
import type { Child } from "./children.ts";
import type { Cluster, Refusal, Written } from "./contract.ts";
import { accepted, failureOf, OutOfTime } from "./failures.ts";
import { CONCURRENT_WRITES, inParallel } from "./parallel.ts";

export type Applied<T> = {
  /** The children that were not refused, each with the object as the cluster now has it. */
  results: { child: T; live: Live | undefined; paused: boolean }[];
  refusals: { child: T; refusal: Refusal }[];
  /** The deadline passed before every child was applied. */
  unfinished: boolean;
};

export function applyOne(cluster: Cluster, child: Child, dryRun?: true): Promise<Written> {
  const { object, live, leave, takeOver, confidential } = child;
  return cluster.write({ do: "apply", object, live, leave, takeOver, confidential, dryRun });
}

/** Turns an error into a refusal, so that one object's failure does not hide the results of the others. */
function refusalFrom(error: unknown): Refusal {
  return { result: "refused", code: 500, cause: "other", message: failureOf(error).message };
}

/**
 * Applies a set of objects in dependency order.
 *
 * If a step that later steps depend on has a refusal, the rest is skipped: a workload must not roll out without its new
 * configuration. Other refusals do not stop the apply, because the object may be waiting for a webhook that a later
 * step repairs.
 */
export async function applySet<T extends Child>(
  children: readonly T[],
  write: (child: T) => Promise<Written>,
): Promise<Applied<T>> {
  const applied: Applied<T> = { results: [], refusals: [], unfinished: false };
  const attempt = async (child: T): Promise<{ child: T; written: Written }[]> => {
    try {
      return [{ child, written: await write(child) }];
    } catch (error) {
      if (!(error instanceof OutOfTime)) return [{ child, written: refusalFrom(error) }];
      applied.unfinished = true;
      return [];
    }
  };
  for (const step of inApplyOrder(children, ({ object }) => keyOf(object))) {
    for (const { child, written } of (await inParallel(step, attempt, CONCURRENT_WRITES)).flat()) {
      if (written.result === "refused") applied.refusals.push({ child, refusal: written });
      else applied.results.push({ child, live: written.live, paused: written.result === "paused" });
    }
    const isUnsound = applied.refusals.length > 0 && step.some(({ object }) => isFoundation(keyOf(object)));
    if (isUnsound || applied.unfinished) break;
  }
  return applied;
}

/** Deletes objects in reverse dependency order. Returns those that a pause kept. Throws if a delete is refused. */
export async function deleteSet(
  cluster: Cluster,
  objects: readonly Live[],
  propagation?: "Background",
): Promise<Live[]> {
  const kept: Live[] = [];
  for (const step of inApplyOrder(objects, keyOf).reverse()) {
    const results = await inParallel(step, async (live) =>
      accepted(await cluster.write({ do: "delete", live, propagation })),
    );
    kept.push(...step.filter((_, index) => results[index]?.result === "paused"));
  }
  return kept;
}
