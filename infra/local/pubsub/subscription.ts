import { backoffMs } from "../../../shared/core/values/time.ts";
import type { Clock } from "../../../shared/sdk/clock.ts";
import type { Filter } from "./filter.ts";

export type Message = {
  messageId: string;
  data: Buffer;
  attributes: Record<string, string>;
  orderingKey: string;
  publishTime: Date;
};

export type SubscriptionConfig = {
  name: string;
  topic: string;
  filter?: Filter;
  /** Absent for a pull subscription. */
  pushEndpoint?: string;
  ackDeadlineMs: number;
  ordered: boolean;
  retry?: { minimumMs: number; maximumMs: number };
  deadLetter?: { topic: string; maxAttempts: number };
};

export type SubscriptionPorts = {
  clock: Clock;
  /** Posts the body, and gives the HTTP status. */
  push: (endpoint: string, body: object, signal: AbortSignal) => Promise<number>;
  deadLetter: (topic: string, message: Pick<Message, "data" | "attributes" | "orderingKey">) => void;
};

type Pending = { message: Message; attempts: number };

/**
 * A lane holds messages that are delivered in order: all those of one ordering key, or a single one that has no key.
 */
type Lane = { id: string; queue: Pending[] };

const ACKS = new Set([102, 200, 201, 202, 204]);
const PUSH_BACKOFF = { firstMs: 100, longestMs: 60_000 };
/**
 * How many pushes may be unanswered. Google sends thousands, but Cloud Run hands each instance of `reconcile` only 20,
 * and here one process gets them all.
 */
const WINDOW = { first: 8, widest: 20 };

/** One subscription's backlog and delivery. */
export class Subscription {
  private readonly lanes = new Map<string, Lane>();
  private readonly ready = new Set<Lane>();
  private readonly leases = new Map<string, (acked: boolean) => void>();
  private readonly cancels = new Set<() => void>();
  private leaseCount = 0;
  private window = WINDOW.first;
  /**
   * Drives the push backoff: each failure raises it, and each success halves it. Above zero, pushes are sent singly.
   */
  private strain = 0;
  private resting = false;

  constructor(
    readonly config: SubscriptionConfig,
    private readonly ports: SubscriptionPorts,
  ) {}

  get backlog(): number {
    return [...this.lanes.values()].reduce((sum, { queue }) => sum + queue.length, 0);
  }

  add(message: Message): void {
    const id =
      this.config.ordered && message.orderingKey ? `key ${message.orderingKey}` : `message ${message.messageId}`;
    const lane = this.lanes.get(id) ?? { id, queue: [] };
    this.lanes.set(id, lane);
    if (lane.queue.push({ message, attempts: 0 }) === 1) this.release(lane);
  }

  pull(most: number): { ackId: string; message: Message; deliveryAttempt?: number }[] {
    return [...this.ready].slice(0, most).flatMap((lane) => this.lease(lane) ?? []);
  }

  acknowledge(ackId: string): void {
    this.leases.get(ackId)?.(true);
  }

  /** Forgets every message, as an expired or replaced subscription does. */
  purge(): void {
    for (const cancel of this.cancels) cancel();
    for (const collection of [this.cancels, this.lanes, this.ready, this.leases]) collection.clear();
    this.resting = false;
  }

  private later(delayMs: number, run: () => void): () => void {
    const stop = this.ports.clock.after(delayMs, () => {
      this.cancels.delete(cancel);
      run();
    });
    const cancel = (): void => {
      this.cancels.delete(cancel);
      stop();
    };
    this.cancels.add(cancel);
    return cancel;
  }

  private release(lane: Lane): void {
    this.ready.add(lane);
    this.pump();
  }

  private lease(
    lane: Lane,
    onExpiry?: () => void,
  ): { ackId: string; message: Message; deliveryAttempt?: number } | undefined {
    this.ready.delete(lane);
    const [pending] = lane.queue;
    if (!pending) return undefined;
    pending.attempts++;
    const ackId = String(++this.leaseCount);
    const cancelDeadline = this.later(this.config.ackDeadlineMs, () => {
      this.leases.get(ackId)?.(false);
      onExpiry?.();
    });
    this.leases.set(ackId, (acked) => {
      cancelDeadline();
      this.leases.delete(ackId);
      this.adjustPace(acked);
      this.settle(lane, pending, acked);
      this.pump();
    });
    return { ackId, message: pending.message, deliveryAttempt: this.config.deadLetter && pending.attempts };
  }

  private settle(lane: Lane, { message, attempts }: Pending, acked: boolean): void {
    const { name, deadLetter, retry } = this.config;
    if (!acked && !(deadLetter && attempts >= deadLetter.maxAttempts)) {
      this.later(retry ? backoffMs(attempts - 1, retry.minimumMs, retry.maximumMs) : 0, () => this.release(lane));
      return;
    }
    if (!acked && deadLetter) {
      const [, project = "", , id = ""] = name.split("/");
      const source = {
        DeliveryCount: String(attempts),
        Subscription: id,
        SubscriptionProject: project,
        TopicPublishTime: message.publishTime.toISOString(),
      };
      const added = Object.entries(source).map(([suffix, value]) => [`CloudPubSubDeadLetterSource${suffix}`, value]);
      this.ports.deadLetter(deadLetter.topic, {
        ...message,
        attributes: { ...message.attributes, ...Object.fromEntries(added) },
      });
    }
    lane.queue.shift();
    if (lane.queue.length > 0) this.ready.add(lane);
    else this.lanes.delete(lane.id);
  }

  private adjustPace(acked: boolean): void {
    this.window = acked ? Math.min(this.window + 1, WINDOW.widest) : Math.max(1, Math.floor(this.window / 2));
    this.strain = acked ? Math.floor(this.strain / 2) : this.strain + 1;
    if (!acked) this.rest();
  }

  private rest(): void {
    if (this.resting || this.strain === 0) return;
    this.resting = true;
    this.later(backoffMs(this.strain - 1, PUSH_BACKOFF.firstMs, PUSH_BACKOFF.longestMs), () => {
      this.resting = false;
      this.pump();
    });
  }

  private pump(): void {
    const { pushEndpoint, name } = this.config;
    if (!pushEndpoint) return;
    for (const lane of this.ready) {
      if (this.resting || this.leases.size >= this.window) return;
      const abort = new AbortController();
      const leased = this.lease(lane, () => abort.abort());
      if (!leased) continue;
      const finish = (acked: boolean): void => this.leases.get(leased.ackId)?.(acked);
      const body = { message: pushForm(leased.message), subscription: name, deliveryAttempt: leased.deliveryAttempt };
      this.ports.push(pushEndpoint, body, abort.signal).then(
        (status) => finish(ACKS.has(status)),
        () => finish(false),
      );
      // After failures, send one message to test the endpoint before the rest follow.
      if (this.strain > 0) return;
    }
  }
}

function pushForm({ data, attributes, messageId, orderingKey, publishTime }: Message): object {
  const time = publishTime.toISOString();
  return {
    data: data.toString("base64"),
    attributes: Object.keys(attributes).length > 0 ? attributes : undefined,
    orderingKey: orderingKey || undefined,
    messageId,
    message_id: messageId,
    publishTime: time,
    publish_time: time,
  };
}
