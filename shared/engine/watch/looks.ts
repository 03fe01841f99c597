import type { Clock } from "../../sdk/clock.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";

const GAP_MS = 100;

/**
 * Lets through, one at a time, the looks that no event has asked for. In a burst many subjects are unready only because
 * the cluster is busy, and looking at them all would make it busier.
 */
export class Looks {
  private readonly due = new Map<string, Wakeup>();
  private cancelGap: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly look: (key: Wakeup) => void,
  ) {}

  add(key: Wakeup): void {
    this.due.set(formatWakeup(key), key);
    if (!this.cancelGap) this.next();
  }

  drop(key: Wakeup): void {
    this.due.delete(formatWakeup(key));
  }

  stop(): void {
    this.due.clear();
    this.cancelGap?.();
  }

  private next(): void {
    const [key] = this.due.values();
    this.cancelGap = key && this.clock.after(GAP_MS, () => this.next());
    if (!key) return;
    this.drop(key);
    this.look(key);
  }
}
