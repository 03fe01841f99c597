import { backoffMs } from "../../core/values/time.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";

export type OutboxOptions = {
  publish: (key: Wakeup) => Promise<void>;
  clock: Clock;
  signal: AbortSignal;
  onFailure: (key: Wakeup, error: unknown) => void;
};

type Entry = { owed: boolean; isOrder?: true; isReplaced?: true };

const FIRST_QUIET_MS = 200;
const LONGEST_QUIET_MS = 1000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;
const MOST_IN_FLIGHT = 64;

/**
 * Publishes keys, merging repeats. A key is published at once, and then at growing intervals while it keeps being
 * added. A publish always follows the last `add`. Each key has only one entry, however long Pub/Sub is down.
 */
export class Outbox {
  private readonly entries = new Map<string, Entry>();
  private readonly waiting: (() => void)[] = [];
  private inFlight = 0;
  published = 0;
  /** Whether the latest publish went through. */
  healthy = true;

  constructor(private readonly options: OutboxOptions) {}

  add(key: Wakeup): void {
    const existing = this.entries.get(formatWakeup(key));
    if (existing) existing.owed = true;
    else this.begin(key, { owed: true });
  }

  /** Publishes the key immediately, ahead of the queue and however recently it was last published. */
  addOrder(key: Wakeup): void {
    const earlier = this.entries.get(formatWakeup(key));
    if (earlier) earlier.isReplaced = true;
    this.begin(key, { owed: true, isOrder: true });
  }

  private begin(key: Wakeup, entry: Entry): void {
    this.entries.set(formatWakeup(key), entry);
    void this.drain(key, entry);
  }

  get pending(): number {
    return [...this.entries.values()].filter(({ owed }) => owed).length;
  }

  private async drain(key: Wakeup, entry: Entry): Promise<void> {
    const { clock, signal } = this.options;
    // Yield first, so that a key that one event adds several times is published once.
    await Promise.resolve();
    const isOver = (): boolean => signal.aborted || entry.isReplaced === true;
    for (let sent = 0; entry.owed && !isOver(); sent++) {
      const wakeup = entry.isOrder && sent === 0 ? { ...key, isOrder: entry.isOrder } : key;
      for (let failures = 0; !(await this.send(wakeup, entry)) && !isOver(); failures++) {
        await delay(clock, backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      }
      await delay(clock, backoffMs(sent, FIRST_QUIET_MS, LONGEST_QUIET_MS));
    }
    if (!entry.isReplaced) this.entries.delete(formatWakeup(key));
  }

  private async send(key: Wakeup, entry: Entry): Promise<boolean> {
    if (this.inFlight >= MOST_IN_FLIGHT && !key.isOrder)
      await new Promise<void>((resolve) => this.waiting.push(resolve));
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
      const next = this.inFlight > MOST_IN_FLIGHT ? undefined : this.waiting.shift();
      if (next) next();
      else this.inFlight--;
    }
  }
}
