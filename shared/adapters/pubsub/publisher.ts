import type { PubSub, Topic } from "@google-cloud/pubsub";
import * as z from "zod";
import { parse } from "../../core/values/validation.ts";
import type { Publish } from "../../engine/delivery.ts";
import { type Clock, systemClock, within } from "../../sdk/clock.ts";
import { channelName, encodeMessage, heartbeatTopic } from "./message.ts";

const settingsSchema = z.object({
  GOOGLE_CLOUD_PROJECT: z.string().min(1),
  PUBSUB_EMULATOR_HOST: z.string().optional(),
  WAKELINE_REGION: z
    .string()
    .regex(/^[a-z0-9-]+$/)
    .optional(),
});

/** The client would retry for ten minutes. Our callers retry by themselves, and a function must answer sooner. */
const PUBLISH_TIMEOUT_MS = 10_000;

/**
 * Keep the client's backoff short. It checks its deadline only after each pause, and by default those grow to a minute.
 * A publish that we had given up on would block the next one with its ordering key for that long.
 */
const gaxOpts = {
  timeout: PUBLISH_TIMEOUT_MS,
  retry: {
    backoffSettings: {
      initialRetryDelayMillis: 100,
      retryDelayMultiplier: 2,
      maxRetryDelayMillis: 1000,
      initialRpcTimeoutMillis: PUBLISH_TIMEOUT_MS,
      rpcTimeoutMultiplier: 1,
      maxRpcTimeoutMillis: PUBLISH_TIMEOUT_MS,
      totalTimeoutMillis: PUBLISH_TIMEOUT_MS,
    },
  },
};

/** Adds our own timeout. The client's does not cover finding credentials, or waiting behind the same ordering key. */
function inTime<T>(clock: Clock, publishing: Promise<T>): Promise<T> {
  const late = (): Error => new Error(`Pub/Sub did not take the message within ${PUBLISH_TIMEOUT_MS / 1000} s`);
  return within(clock, PUBLISH_TIMEOUT_MS, publishing, late);
}

/** Imports the client lazily, because loading it is the largest part of a cold start. */
export async function connectPubSub(env: NodeJS.ProcessEnv): Promise<PubSub> {
  const settings = parse(settingsSchema, { ...env }, "environment");
  const library = await import("@google-cloud/pubsub");
  // A bundled CommonJS module has only its default export, which tsx unwraps.
  const { PubSub } = library.default ?? library;
  const projectId = settings.GOOGLE_CLOUD_PROJECT;
  if (settings.PUBSUB_EMULATOR_HOST) {
    // Without all four, the client looks for credentials and probes the metadata server.
    const apiEndpoint = settings.PUBSUB_EMULATOR_HOST;
    return new PubSub({ projectId, apiEndpoint, emulatorMode: true, universeDomain: "googleapis.com" });
  }
  // Ordering holds only among publishers that use one region.
  const region = settings.WAKELINE_REGION;
  return new PubSub({ projectId, ...(region ? { apiEndpoint: `${region}-pubsub.googleapis.com:443` } : {}) });
}

export function heartbeatPublisher(pubsub: PubSub, cluster: string, clock = systemClock): () => Promise<unknown> {
  const topic = pubsub.topic(heartbeatTopic(cluster), { gaxOpts });
  return () => inTime(clock, topic.publishMessage({ attributes: { v: "1" } }));
}

/** `resync` gives the id of a recent resync, for each message to carry. */
export function createPublisher(
  connect: () => Promise<PubSub>,
  clock = systemClock,
  resync?: () => string | undefined,
): Publish {
  let client: Promise<PubSub> | undefined;
  const topics = new Map<string, Topic>();
  const publish: Publish = async (cluster, key, sender) => {
    client ??= connect();
    const pubsub = await client;
    const topic =
      topics.get(cluster) ??
      pubsub.topic(channelName(cluster), {
        messageOrdering: true,
        // A request carries one ordering key, so waiting for a batch would only add delay.
        batching: { maxMessages: 1 },
        gaxOpts,
      });
    topics.set(cluster, topic);
    const message = encodeMessage(key, sender, resync?.());
    try {
      await topic.publishMessage(message);
    } catch (error) {
      topic.resumePublishing(message.orderingKey);
      throw error;
    }
  };
  return (cluster, key, sender) => inTime(clock, publish(cluster, key, sender));
}
