import type { Clock } from "../../sdk/clock.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";

const GAP_MS = 100;

/**
 * Rate-limits the wakeups that no event caused, such as polls. During a burst, many subjects are unready only because
 * the cluster is busy. Reconciling them all at once would add to the load.
 */
export class PacedWakes {
  private readonly due = new Map<string, Wakeup>();
  /** For each wakeup that is not due yet, a function that cancels its timer. */
  private readonly planned = new Map<string, () => void>();
  private cancelGap: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly wake: (key: Wakeup) => void,
  ) {}

  add(key: Wakeup): void {
    this.due.set(formatWakeup(key), key);
    if (!this.cancelGap) this.next();
  }

  get size(): number {
    return this.due.size + this.planned.size;
  }

  addAfter(key: Wakeup, delayMs: number): void {
    const id = formatWakeup(key);
    if (this.planned.has(id)) return;
    const cancel = this.clock.after(delayMs, () => {
      this.planned.delete(id);
      this.add(key);
    });
    this.planned.set(id, cancel);
  }

  drop(key: Wakeup): void {
    this.planned.get(formatWakeup(key))?.();
    this.planned.delete(formatWakeup(key));
    this.due.delete(formatWakeup(key));
  }

  stop(): void {
    for (const cancel of this.planned.values()) cancel();
    this.planned.clear();
    this.due.clear();
    this.cancelGap?.();
  }

  private next(): void {
    const [key] = this.due.values();
    this.cancelGap = key && this.clock.after(GAP_MS, () => this.next());
    if (!key) return;
    this.drop(key);
    this.wake(key);
  }
}
