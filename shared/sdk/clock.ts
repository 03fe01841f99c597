/** The source of time. It is passed in, so that tests and simulations can control it. */
export interface Clock {
  now(): Date;
  /** Returns a function that cancels the timer. */
  after(delayMs: number, run: () => void): () => void;
}

/** The longest delay that `setTimeout` supports. Node fires a longer timer immediately. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => new Date(),
  after(delayMs, run) {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      const next = leftMs > LONGEST_TIMER_MS ? () => arm(leftMs - LONGEST_TIMER_MS) : run;
      timer = setTimeout(next, Math.max(0, Math.min(leftMs, LONGEST_TIMER_MS)));
    };
    arm(delayMs);
    return () => clearTimeout(timer);
  },
};

/** Resolves after the delay, or as soon as `signal` aborts. */
export function delay(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(delayMs, finish);
    signal?.addEventListener("abort", finish);
  });
}

/** Waits for `work`, but rejects with `late()` after `limitMs`. The work is not cancelled. */
export function within<T>(
  clock: Pick<Clock, "after">,
  limitMs: number,
  work: Promise<T>,
  late: () => Error,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(limitMs, () => reject(late()));
    work.then(resolve, reject).finally(cancel);
  });
}
