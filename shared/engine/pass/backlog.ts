import { type Delivery, formatWakeup, type Receive } from "../delivery.ts";

const SLOW_MS = 1000;
const MEMORY_MS = 120_000;
const MOST_KEYS = 1000;

/** Allows for clock skew between the broker's servers. */
const MARGIN_MS = 100;

/** A lane is the timing record of one key that recently had a slow reconcile. */
type Lane = {
  /** A lower bound on the broker's clock minus our steady (monotonic) clock. */
  leadMs: number;
  /** When the last acked reconcile began, on the steady clock and on our wall clock. */
  passBegan: { steadyMs: number; wallMs: number };
};

export type Clocks = { now: () => Date; steadyMs: () => number };

/**
 * Skips the messages that queued up behind a slow reconcile. A message is redundant if it was published before the
 * start of a reconcile that then succeeded.
 *
 * Our wall clock may differ from the broker's, so that alone cannot decide. But a message arrives only after it is
 * published, so each arrival gives a lower bound on the broker's time. A steady clock carries that bound forward.
 * Losing this state only costs extra reconciles.
 */
export class Backlog {
  private readonly lanes = new Map<string, Lane>();

  constructor(private readonly clocks: Clocks) {}

  /** Runs `pass`, unless an earlier reconcile has made the delivery redundant. */
  async run(delivery: Delivery, pass: () => ReturnType<Receive>): Promise<"ack" | "nack" | "covered"> {
    const published = delivery.publishedAt?.getTime();
    if (published === undefined) return pass();
    const id = `${delivery.cluster} ${formatWakeup(delivery.key)} ${delivery.sender ?? ""}`;
    const began = { steadyMs: this.clocks.steadyMs(), wallMs: this.clocks.now().getTime() };
    const known = this.lanes.get(id);
    const lane = known && began.steadyMs - known.passBegan.steadyMs < MEMORY_MS ? known : undefined;
    // Check the wall clock too, in case the broker's clock was set back.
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
