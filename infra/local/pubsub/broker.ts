import { status } from "@grpc/grpc-js";
import { BrokerError, checkPublications, type Publication } from "./rules.ts";
import { Subscription, type SubscriptionConfig, type SubscriptionPorts } from "./subscription.ts";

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
    const deadLetter = (topic: string, message: Publication): void => void this.store(topic, [message]);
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
    return this.store(topic, messages);
  }

  /** Dead letters come straight here and skip validation, since their added attributes may exceed the limits. */
  private store(topic: string, messages: Publication[]): string[] {
    return messages.map(({ data, attributes, orderingKey }) => {
      const message = {
        data,
        attributes,
        orderingKey,
        messageId: String(++this.messageCount),
        publishTime: this.ports.clock.now(),
      };
      for (const subscription of this.subscriptions.values())
        if (subscription.config.topic === topic && (subscription.config.filter?.(attributes) ?? true))
          subscription.add(message);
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
