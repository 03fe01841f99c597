import { setImmediate } from "node:timers/promises";
import type { Clock } from "../sdk/clock.ts";

type Timer = { at: number; run: () => void };

/** A clock that moves only when told to, running timers in order and letting promises settle in between. */
export class VirtualClock implements Clock {
  readonly timers = new Set<Timer>();
  time: number;

  constructor(start = "2026-01-01T00:00:00Z") {
    this.time = new Date(start).getTime();
  }

  now = (): Date => new Date(this.time);

  after = (delayMs: number, run: () => void): (() => void) => {
    const timer = { at: this.time + Math.max(0, delayMs), run };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  };

  async advance(durationMs: number): Promise<void> {
    const end = this.time + durationMs;
    for (;;) {
      await setImmediate();
      let next: Timer | undefined;
      for (const timer of this.timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
      if (!next) break;
      this.timers.delete(next);
      this.time = next.at;
      next.run();
    }
    this.time = end;
  }
}
