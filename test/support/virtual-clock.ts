import { setImmediate } from "node:timers/promises";

/** A clock that moves only when told to, running timers in order and letting promises settle in between. */
export class VirtualClock {
  timers = new Set();

  constructor(start = "2026-01-01T00:00:00Z") {
    this.time = new Date(start).getTime();
  }

  now = () => new Date(this.time);

  after = (delayMs, run) => {
    const timer = { at: this.time + Math.max(0, delayMs), run };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  };

  async advance(durationMs) {
    const end = this.time + durationMs;
    for (;;) {
      await setImmediate();
      let next;
      for (const timer of this.timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
      if (!next) break;
      this.timers.delete(next);
      this.time = next.at;
      next.run();
    }
    this.time = end;
  }
}
