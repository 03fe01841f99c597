import { backoffMs } from "../../core/values/time.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";

export type OutboxOptions = {
  publish: (key: Wakeup) => Promise<void>;
  clock: Clock;
  signal: AbortSignal;
  onFailure: (key: Wakeup, error: unknown) => void;
};

const FIRST_QUIET_MS = 200;
const LONGEST_QUIET_MS = 1000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;
const MOST_IN_FLIGHT = 64;

/**
 * Publishes each key at once, then at growing intervals for as long as it keeps being added. The last addition is
 * always followed by a publish, and a key has one entry however long Pub/Sub is down.
 */
export class Outbox {
  private readonly entries = new Map<string, { owed: boolean }>();
  private readonly waiting: (() => void)[] = [];
  private inFlight = 0;
  published = 0;
  /** Whether the latest publish went through. */
  healthy = true;

  constructor(private readonly options: OutboxOptions) {}

  add(key: Wakeup): void {
    const id = formatWakeup(key);
    const existing = this.entries.get(id);
    if (existing) existing.owed = true;
    else {
      const entry = { owed: true };
      this.entries.set(id, entry);
      void this.drain(key, entry);
    }
  }

  get pending(): number {
    return [...this.entries.values()].filter(({ owed }) => owed).length;
  }

  private async drain(key: Wakeup, entry: { owed: boolean }): Promise<void> {
    const { clock, signal } = this.options;
    // One event may add a key several times over.
    await Promise.resolve();
    for (let sent = 0; entry.owed && !signal.aborted; sent++) {
      for (let failures = 0; !(await this.send(key, entry)) && !signal.aborted; failures++) {
        await delay(clock, backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      }
      await delay(clock, backoffMs(sent, FIRST_QUIET_MS, LONGEST_QUIET_MS));
    }
    this.entries.delete(formatWakeup(key));
  }

  private async send(key: Wakeup, entry: { owed: boolean }): Promise<boolean> {
    if (this.inFlight >= MOST_IN_FLIGHT) await new Promise<void>((resolve) => this.waiting.push(resolve));
    else this.inFlight++;
    entry.owed = false;
    try {
      if (!this.options.signal.aborted) await this.options.publish(key);
      this.published++;
      this.healthy = true;
      return true;
    } catch (error) {
      entry.owed = true;
      this.healthy = false;
      this.options.onFailure(key, error);
      return false;
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.inFlight--;
    }
  }
}
