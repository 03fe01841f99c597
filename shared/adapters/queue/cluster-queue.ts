import { backoffMs } from "../../core/values/time.ts";
import { type Delivery, orderingKeyOf, type Receive } from "../../engine/delivery.ts";
import type { Clock } from "../../sdk/clock.ts";

export type ClusterQueueOptions = {
  receive: Receive;
  clock: Clock;
  mostKeys: number;
  /** How many deliveries this cluster may have in flight just now. */
  share: () => number;
  /** Called whenever a delivery has ended. */
  settled: () => void;
};

/** A lane holds the deliveries of one ordering key, which are processed one at a time. */
type Lane = { id: string; waiting: Delivery[]; nacks: number };

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 15_000;

/** After this many nacks in a row the cluster counts as down, and gets one delivery a second until one is acked. */
const NACKS_WHEN_DOWN = 8;

const isSame = (a: Delivery, b: Delivery): boolean => a.key.controller === b.key.controller && a.sender === b.sender;

/**
 * The queue of one cluster. Each key has at most one delivery in flight, and duplicates that are waiting are merged.
 */
export class ClusterQueue {
  private readonly lanes = new Map<string, Lane>();
  private readonly ready = new Set<Lane>();
  private readonly awaitingRoom: (() => void)[] = [];
  private readonly timers = new Set<() => void>();
  private nacksInARow = 0;
  private resting = false;
  private stopped = false;
  inFlight = 0;

  constructor(private readonly options: ClusterQueueOptions) {}

  /** Keys that wait, are in flight or will be tried again. */
  get depth(): number {
    return this.lanes.size;
  }

  /** Whether there is work to do now. A key that is waiting for its retry does not count. */
  get isBusy(): boolean {
    return this.inFlight > 0 || (this.ready.size > 0 && !this.resting);
  }

  /** Returns false if the queue is full. */
  offer(delivery: Delivery): boolean {
    if (this.stopped) return true;
    const id = orderingKeyOf(delivery.key);
    const { isOrder } = delivery.key;
    const existing = this.lanes.get(id);
    if (!existing && !isOrder && this.lanes.size >= this.options.mostKeys) return false;
    const lane = existing ?? { id, waiting: [], nacks: 0 };
    this.lanes.set(id, lane);
    if (isOrder) lane.waiting = [delivery, ...lane.waiting.filter((other) => !isSame(other, delivery))];
    else if (!lane.waiting.some((other) => isSame(other, delivery))) lane.waiting.push(delivery);
    if (!existing || this.ready.has(lane)) this.release(lane);
    this.pump();
    return true;
  }

  /** Resolves when a key leaves the queue. */
  room(): Promise<void> {
    return new Promise((resolve) => this.awaitingRoom.push(resolve));
  }

  /** Starts nothing more, and forgets what waits. */
  stop(): void {
    this.stopped = true;
    this.ready.clear();
    for (const cancel of this.timers) cancel();
    for (const resolve of this.awaitingRoom.splice(0)) resolve();
  }

  /** Makes a lane ready. A user's order starts at once, without waiting for the concurrency limit. */
  private release(lane: Lane): void {
    if (!lane.waiting[0]?.key.isOrder || this.resting || this.stopped) return void this.ready.add(lane);
    this.ready.delete(lane);
    void this.deliver(lane, lane.waiting.shift() as Delivery);
  }

  private pump(): void {
    for (const lane of this.ready) {
      const limit = this.nacksInARow >= NACKS_WHEN_DOWN ? 1 : this.options.share();
      if (this.resting || this.inFlight >= limit) return;
      this.ready.delete(lane);
      void this.deliver(lane, lane.waiting.shift() as Delivery);
    }
  }

  private async deliver(lane: Lane, delivery: Delivery): Promise<void> {
    this.inFlight++;
    const answer = await this.options.receive(delivery).catch(() => "nack");
    this.inFlight--;
    if (!this.stopped) {
      if (answer === "ack") this.acked(lane);
      else this.nacked(lane, delivery);
      this.pump();
    }
    this.options.settled();
  }

  private acked(lane: Lane): void {
    this.nacksInARow = lane.nacks = 0;
    // Send the lane to the back of the queue, so that a busy key does not starve the others.
    if (lane.waiting.length > 0) this.release(lane);
    else {
      this.lanes.delete(lane.id);
      for (const resolve of this.awaitingRoom.splice(0)) resolve();
    }
  }

  private nacked(lane: Lane, delivery: Delivery): void {
    // Retry after the object's other controllers, so that one that keeps failing does not block them.
    if (!lane.waiting.some((other) => isSame(other, delivery))) lane.waiting.push(delivery);
    this.later(backoffMs(lane.nacks++, FIRST_RETRY_MS, LONGEST_RETRY_MS), () => this.ready.add(lane));
    if (++this.nacksInARow < NACKS_WHEN_DOWN || this.resting) return;
    this.resting = true;
    this.later(FIRST_RETRY_MS, () => {
      this.resting = false;
    });
  }

  private later(delayMs: number, change: () => void): void {
    const cancel = this.options.clock.after(delayMs, () => {
      this.timers.delete(cancel);
      change();
      this.pump();
    });
    this.timers.add(cancel);
  }
}
