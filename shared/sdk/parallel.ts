const CONCURRENT_REQUESTS = 16;

/** For applying many objects. etcd commits concurrent writes together, so each costs less when more are in flight. */
export const CONCURRENT_WRITES = 32;

/** High enough that unreachable clusters time out in parallel, not one after another. */
export const CONCURRENT_CLUSTERS = 128;

/**
 * Like `Promise.all` over `items`, with at most `limit` running at a time. After a failure it starts nothing new, and
 * waits for what is running. It must wait, because a cloud function may get no CPU after it has responded.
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

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** Like `Promise.all`, but waits for the rest after a failure, so that no request outlives its reconcile. */
export async function allOf<T extends unknown[]>(work: { [K in keyof T]: Promise<T[K]> }): Promise<T> {
  await Promise.allSettled(work);
  return Promise.all(work) as Promise<T>;
}
