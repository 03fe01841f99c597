import type { Publish, Receive } from "../../engine/delivery.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { ClusterQueue } from "./cluster-queue.ts";

/** The limit for each cluster. When it is reached, the forwarder waits for room, so no key is lost. */
const MOST_KEYS = 10_000;

/** Limits on concurrent reconciles: one for each cluster, and a total that the busy clusters share evenly. */
const MOST_PASSES = { cluster: 32, shared: 64 };

/**
 * An in-process replacement for Pub/Sub. Each busy cluster gets an equal share of the concurrent reconciles, and at
 * least one. So a cluster that hangs or floods the queue does not hold up the others.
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
      // A message with a sender comes from a reconcile. If reconciles waited for room, the queue could deadlock.
      if (sender) throw new Error(`the queue of ${cluster} is full`);
      await queue.room();
    }
  };

  depthOf(cluster: string): number {
    return this.clusters.get(cluster)?.depth ?? 0;
  }

  /** Processes the queue for up to `queuedMs`, and then waits up to `inFlightMs` for running reconciles to end. */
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
