import { backoffMs } from "../../core/values/time.ts";
import type { Clock } from "../../sdk/clock.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";

const LONGEST_REPEAT_MS = 5 * 60_000;

/** One repeating timer per key. It fires at growing intervals until it is cleared or set with another cause. */
export class Timers {
  private readonly timers = new Map<string, { cause: string; cancel: () => void }>();

  constructor(
    private readonly clock: Clock,
    private readonly fire: (key: Wakeup) => void,
    private readonly firstRepeatMs: number,
  ) {}

  /** Setting the same cause again leaves the timer alone. */
  set(key: Wakeup, cause: string, delayMs: number, mostRepeats = Number.POSITIVE_INFINITY): void {
    const id = formatWakeup(key);
    if (this.timers.get(id)?.cause === cause) return;
    this.clear(key);
    const arm = (waitMs: number, repeats: number): void => {
      const cancel = this.clock.after(waitMs, () => {
        if (repeats + 1 < mostRepeats) arm(backoffMs(repeats, this.firstRepeatMs, LONGEST_REPEAT_MS), repeats + 1);
        this.fire(key);
      });
      this.timers.set(id, { cause, cancel });
    };
    arm(Math.max(delayMs, 0), 0);
  }

  /** Returns whether a timer was set. */
  clear(key: Wakeup): boolean {
    const id = formatWakeup(key);
    this.timers.get(id)?.cancel();
    return this.timers.delete(id);
  }

  clearAll(): void {
    for (const { cancel } of this.timers.values()) cancel();
    this.timers.clear();
  }

  get size(): number {
    return this.timers.size;
  }
}
