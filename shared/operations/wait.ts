import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/values/errors.ts";

export type WaitOptions = { timeoutMs?: number; signal?: AbortSignal };

/** Polls until `probe` gives a truthy value. A probe that throws is tried again. */
export async function waitFor<T>(
  what: string,
  probe: () => Promise<T> | T,
  { timeoutMs = 120_000, signal }: WaitOptions = {},
): Promise<NonNullable<T>> {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, 200)) {
    signal?.throwIfAborted();
    let cause = "";
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = `: ${messageOf(error)}`;
    }
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what} after ${timeoutMs / 1000} s${cause}`);
    await sleep(pauseMs);
  }
}
