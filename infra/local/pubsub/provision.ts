import type { PubSub } from "@google-cloud/pubsub";
import { channelName, heartbeatTopic, ordersSubscription } from "../../../shared/adapters/pubsub/message.ts";
import { DEAD_LETTERS, type SubscriptionSettings } from "../../../shared/adapters/pubsub/subscription.ts";

/**
 * Creates what Terraform creates in Google Cloud: each cluster's topics and push subscriptions, and the dead letters.
 */
export async function provision(
  pubsub: PubSub,
  clusters: string[],
  pushEndpoint: string,
  settings: SubscriptionSettings,
): Promise<void> {
  const [deadLetters] = await pubsub.createTopic(DEAD_LETTERS);
  await pubsub.createSubscription(deadLetters, DEAD_LETTERS);
  for (const cluster of clusters) {
    await pubsub.createTopic(heartbeatTopic(cluster));
    const [topic] = await pubsub.createTopic(channelName(cluster));
    const options = {
      pushConfig: { pushEndpoint },
      enableMessageOrdering: true,
      ackDeadlineSeconds: settings.ackDeadlineSeconds,
      retryPolicy: {
        minimumBackoff: { seconds: settings.minimumBackoffSeconds },
        maximumBackoff: { seconds: settings.maximumBackoffSeconds },
      },
      deadLetterPolicy: { deadLetterTopic: deadLetters.name, maxDeliveryAttempts: settings.maxDeliveryAttempts },
    };
    await pubsub.createSubscription(topic, channelName(cluster), options);
    const { name, filter } = ordersSubscription(cluster);
    await pubsub.createSubscription(topic, name, { ...options, filter, deadLetterPolicy: undefined });
  }
}
