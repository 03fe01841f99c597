import type { Publish, Receive } from "../../engine/delivery.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { ClusterQueue } from "./cluster-queue.ts";

/** For each cluster. A forwarder waits for room, and loses nothing by it. */
const MOST_KEYS = 10_000;

/** Passes at once: for one cluster, and shared evenly among all that have work. */
const MOST_PASSES = { cluster: 32, shared: 64 };

/**
 * Pub/Sub's part, within one process. Each cluster with work gets an equal share of the passes and at least one, so a
 * cluster that hangs or floods holds up no other.
 */
export class Queue {
  private readonly clusters = new Map<string, ClusterQueue>();
  private settled = (): void => {};

  constructor(
    private readonly receive: Receive,
    private readonly clock: Clock,
    private readonly mostKeys = MOST_KEYS,
  ) {}

  readonly publish: Publish = async (cluster, key, sender) => {
    const queue = this.queueOf(cluster);
    while (!queue.offer({ cluster, key, sender })) {
      // A notice comes from a pass, and passes that waited for room would never make any.
      if (sender) throw new Error(`the queue of ${cluster} is full`);
      await queue.room();
    }
  };

  depthOf(cluster: string): number {
    return this.clusters.get(cluster)?.depth ?? 0;
  }

  /** Works off what is due for up to `queuedMs`, and then gives the passes in flight up to `inFlightMs` to end. */
  async drain(queuedMs: number, inFlightMs: number): Promise<void> {
    await this.rested(queuedMs);
    for (const queue of this.clusters.values()) queue.stop();
    await this.rested(inFlightMs);
  }

  private rested(limitMs: number): Promise<void> {
    const done = new AbortController();
    this.settled = () => {
      if (this.busyClusters() === 0) done.abort();
    };
    this.settled();
    return delay(this.clock, limitMs, done.signal);
  }

  private busyClusters(): number {
    return [...this.clusters.values()].filter(({ isBusy }) => isBusy).length;
  }

  private queueOf(cluster: string): ClusterQueue {
    const queue =
      this.clusters.get(cluster) ??
      new ClusterQueue({
        receive: this.receive,
        clock: this.clock,
        mostKeys: this.mostKeys,
        share: () => Math.min(MOST_PASSES.cluster, Math.ceil(MOST_PASSES.shared / this.busyClusters())),
        settled: () => this.settled(),
      });
    this.clusters.set(cluster, queue);
    return queue;
  }
}
