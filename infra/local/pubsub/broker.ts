import { status } from "@grpc/grpc-js";
import { type Message, Subscription, type SubscriptionConfig, type SubscriptionPorts } from "./subscription.ts";

export class BrokerError extends Error {
  constructor(
    readonly code: status,
    message: string,
  ) {
    super(message);
  }
}

type Publication = Pick<Message, "data" | "attributes" | "orderingKey">;

const MOST_DATA_BYTES = 10_000_000;
const MOST_KEY_BYTES = 1024;

function checkPublications(messages: Publication[]): void {
  const refuse = (why: string): never => {
    throw new BrokerError(status.INVALID_ARGUMENT, why);
  };
  if (new Set(messages.map(({ orderingKey }) => orderingKey)).size > 1)
    refuse("all messages of a request must have the same ordering key");
  for (const { data, attributes, orderingKey } of messages) {
    if (data.length === 0 && Object.keys(attributes).length === 0) refuse("a message needs data or an attribute");
    if (data.length > MOST_DATA_BYTES) refuse("a message holds at most 10 MB");
    if (Buffer.byteLength(orderingKey) > MOST_KEY_BYTES) refuse("an ordering key holds at most 1 KB");
  }
}

/** Topics and subscriptions, in memory. For local work only. */
export class Broker {
  private readonly topics = new Set<string>();
  private readonly subscriptions = new Map<string, Subscription>();
  private messageCount = 0;

  constructor(private readonly ports: Omit<SubscriptionPorts, "deadLetter">) {}

  createTopic(name: string): void {
    if (this.topics.has(name)) throw new BrokerError(status.ALREADY_EXISTS, `topic ${name} exists`);
    this.topics.add(name);
  }

  requireTopic(name: string): void {
    if (!this.topics.has(name)) throw new BrokerError(status.NOT_FOUND, `there is no topic ${name}`);
  }

  createSubscription(config: SubscriptionConfig): void {
    if (this.subscriptions.has(config.name))
      throw new BrokerError(status.ALREADY_EXISTS, `subscription ${config.name} exists`);
    this.requireTopic(config.topic);
    if (config.deadLetter) this.requireTopic(config.deadLetter.topic);
    const deadLetter = (topic: string, message: Publication): void => void this.publish(topic, [message]);
    this.subscriptions.set(config.name, new Subscription(config, { ...this.ports, deadLetter }));
  }

  subscription(name: string): Subscription {
    const subscription = this.subscriptions.get(name);
    if (!subscription) throw new BrokerError(status.NOT_FOUND, `there is no subscription ${name}`);
    return subscription;
  }

  /** A topic with no subscription loses what it is sent. */
  publish(topic: string, messages: Publication[]): string[] {
    this.requireTopic(topic);
    checkPublications(messages);
    return messages.map(({ data, attributes, orderingKey }) => {
      const message = {
        data,
        attributes,
        orderingKey,
        messageId: String(++this.messageCount),
        publishTime: this.ports.clock.now(),
      };
      for (const subscription of this.subscriptions.values())
        if (subscription.config.topic === topic) subscription.add(message);
      return message.messageId;
    });
  }

  /** Messages not yet acked, over all push subscriptions. */
  get backlog(): number {
    return [...this.subscriptions.values()].reduce(
      (sum, { config, backlog }) => sum + (config.pushEndpoint ? backlog : 0),
      0,
    );
  }

  purge(): void {
    for (const subscription of this.subscriptions.values()) subscription.purge();
  }
}
