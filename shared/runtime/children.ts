import { type Live, type Manifest, refOf } from "../core/object.ts";
import type { Cluster, Reader, Written } from "./contract.ts";
import { accepted } from "./interrupts.ts";

const CONCURRENT_REQUESTS = 16;

/**
 * Like `Promise.all` over `items`, a bounded number at a time. After a failure nothing new starts, and what has started
 * is awaited: a function may get no CPU once it has answered.
 */
export async function inParallel<T, R>(
  items: readonly T[],
  run: (item: T, index: number) => Promise<R>,
  limit = CONCURRENT_REQUESTS,
): Promise<R[]> {
  const results: R[] = [];
  const errors: unknown[] = [];
  const queue = items.entries();
  const work = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (errors.length > 0) return;
      try {
        results[index] = await run(item, index);
      } catch (error) {
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, work));
  if (errors.length > 0) throw errors[0];
  return results;
}

/** A wanted object beside the live one of that name. */
export type Child = { object: Manifest; live: Live | undefined };

/** Reads all targets before any is written, so that the pass's inputs are confirmed once. */
export function readChildren(reader: Reader, objects: readonly Manifest[]): Promise<Child[]> {
  return inParallel(objects, async (object) => ({ object, live: await reader.get(refOf(object)) }));
}

export async function applyChild(cluster: Cluster, child: Child): Promise<Exclude<Written, { result: "refused" }>> {
  return accepted(await cluster.write({ do: "apply", ...child }));
}

/** Adds or removes a finalizer, and returns the object as it then is. */
export async function setFinalizer(cluster: Cluster, live: Live, finalizer: string, wanted: boolean): Promise<Live> {
  const present = live.metadata.finalizers ?? [];
  if (present.includes(finalizer) === wanted) return live;
  const finalizers = wanted ? [...present, finalizer] : present.filter((name) => name !== finalizer);
  const patch = { metadata: { finalizers: finalizers.length > 0 ? finalizers : null } };
  return accepted(await cluster.write({ do: "patch", live, patch })).live ?? live;
}
