import { type Delivery, formatWakeup, type Receive } from "../delivery.ts";

const SLOW_MS = 1000;
const MEMORY_MS = 120_000;
const MOST_KEYS = 1000;

/** The servers of a broker may not agree exactly on the time. */
const MARGIN_MS = 100;

/** What is known of a key that has lately had a slow pass. */
type Lane = {
  /** The least by which the broker's clock can be ahead of our steady one. */
  leadMs: number;
  /** When the latest pass that ended well began, on the steady clock and on our wall clock. */
  passBegan: { steadyMs: number; wallMs: number };
};

export type Clocks = { now: () => Date; steadyMs: () => number };

/**
 * Recognises the messages that queued behind a slow pass. One that was published before a pass began, which then ended
 * well, has nothing more to say.
 *
 * Our clock is never trusted against the broker's. A message cannot arrive before it is published, so each one shows
 * that the broker's clock had reached its publish time, and a steady clock carries that forward. Forgetting any of
 * this only costs passes.
 */
export class Backlog {
  private readonly lanes = new Map<string, Lane>();

  constructor(private readonly clocks: Clocks) {}

  /** Runs `pass` unless an earlier one has covered the delivery. */
  async run(delivery: Delivery, pass: () => ReturnType<Receive>): Promise<"ack" | "nack" | "covered"> {
    const published = delivery.publishedAt?.getTime();
    if (published === undefined) return pass();
    const id = `${delivery.cluster} ${formatWakeup(delivery.key)} ${delivery.sender ?? ""}`;
    const began = { steadyMs: this.clocks.steadyMs(), wallMs: this.clocks.now().getTime() };
    const known = this.lanes.get(id);
    const lane = known && began.steadyMs - known.passBegan.steadyMs < MEMORY_MS ? known : undefined;
    // The wall clock must agree, in case the broker's has been set back.
    const coveredUntil = lane && Math.min(lane.passBegan.steadyMs + lane.leadMs, lane.passBegan.wallMs) - MARGIN_MS;
    if (coveredUntil !== undefined && published < coveredUntil) return "covered";
    const answer = await pass();
    this.lanes.delete(id);
    if (answer === "ack" && (lane || this.clocks.steadyMs() - began.steadyMs >= SLOW_MS)) {
      const leadMs = Math.max(published - began.steadyMs, lane?.leadMs ?? Number.NEGATIVE_INFINITY);
      this.lanes.set(id, { leadMs, passBegan: began });
      if (this.lanes.size > MOST_KEYS) this.lanes.delete(this.lanes.keys().next().value ?? "");
    }
    return answer;
  }
}
