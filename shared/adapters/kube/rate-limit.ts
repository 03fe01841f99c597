import { type Clock, delay } from "../../sdk/clock.ts";

/** Lets a second's worth of requests go at once, and spaces out the rest. */
export function rateLimit(perSecond: number, clock: Clock): () => Promise<void> {
  let nextSlot = 0;
  return async () => {
    // Use a monotonic clock. If the wall clock were set back, every request would be delayed by that much.
    const now = performance.now();
    nextSlot = Math.max(nextSlot, now - 1000) + 1000 / perSecond;
    if (nextSlot > now) await delay(clock, nextSlot - now);
  };
}
