import * as z from "zod";
import { keyFor } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { parseJson } from "../../core/values/json.ts";
import { parseTime } from "../../core/values/time.ts";
import { parse } from "../../core/values/validation.ts";
import { type Delivery, orderingKeyOf, type Receive, type Wakeup } from "../../engine/delivery.ts";
import type { Log } from "../../engine/log.ts";

const MESSAGE_LIMIT_BYTES = 4096;

// Refuses impossible names. The API server answers them with an error other than 404, so they would be retried.
const nameSchema = z
  .string()
  .max(253)
  .regex(/^(?!\.\.?$)[^/%\p{Cc}]+$/u, "is not an object's name");

// Unknown fields are ignored, so that a newer forwarder may add some.
const messageSchema = z.object({
  v: z.literal(1),
  group: z.string().max(253),
  kind: nameSchema,
  namespace: nameSchema.optional(),
  name: nameSchema,
  controller: z.string().max(63).optional(),
});

const pushSchema = z.object({
  subscription: z.string().max(1024),
  message: z.object({
    data: z.string().default(""),
    messageId: z.string().max(256).optional(),
    publishTime: z.string().max(64).optional().catch(undefined),
    attributes: z
      .object({
        sender: z.string().max(63).optional(),
        resync: z.string().max(63).optional(),
        order: z.string().optional(),
      })
      .optional()
      .catch(undefined),
  }),
});

const PREFIX = "wakeline-";

/** Each cluster has a topic and a subscription of this name. */
export function channelName(cluster: string): string {
  return PREFIX + cluster;
}

const ORDERS_SUFFIX = ".orders";

/**
 * A second subscription to a cluster's topic, which gets only users' orders, so that they skip the main backlog. The
 * main subscription has no filter, and delivers them too.
 */
export const ordersSubscription = (cluster: string): { name: string; filter: string } => ({
  name: channelName(cluster) + ORDERS_SUFFIX,
  filter: "attributes:order",
});

/** A topic with no subscription, whose metrics show Cloud Monitoring that a forwarder is alive. */
export function heartbeatTopic(cluster: string): string {
  return `wakeline.heartbeat.${cluster}`;
}

export type Message = { data: Buffer; orderingKey: string; attributes?: Record<string, string> };

export function encodeMessage(key: Wakeup, sender?: string, resync?: string): Message {
  const { group, kind, namespace, name, controller } = key;
  const data = Buffer.from(JSON.stringify({ v: 1, group, kind, namespace, name, controller }));
  const attributes = { ...(sender && { sender }), ...(resync && { resync }), ...(key.isOrder && { order: "true" }) };
  return { data, orderingKey: orderingKeyOf(key), ...(Object.keys(attributes).length > 0 && { attributes }) };
}

function parseData(data: string): Wakeup {
  const bytes = Buffer.from(data, "base64");
  if (bytes.length > MESSAGE_LIMIT_BYTES) throw new InputError(`message: limited to ${MESSAGE_LIMIT_BYTES} bytes`);
  const body = parseJson(bytes.toString());
  if (body === undefined) throw new InputError("message: not JSON");
  const message = parse(messageSchema, body, "message");
  const key = keyFor(message, message.namespace, message.name);
  return message.controller ? { ...key, controller: message.controller } : key;
}

/** Reads the body of a push request. The subscription, which only Pub/Sub can set, names the cluster. */
export function parseDelivery(body: unknown): Delivery {
  const push = pushSchema.safeParse(body);
  if (!push.success) throw new InputError("the request is not a Pub/Sub push");
  const { subscription, message } = push.data;
  const name = subscription.slice(subscription.lastIndexOf("/") + 1);
  if (!name.startsWith(PREFIX)) throw new InputError(`subscription ${name} is not named ${PREFIX}<cluster>`);
  const { data, messageId, publishTime } = message;
  const { order, ...attributes } = message.attributes ?? {};
  return {
    cluster: name.slice(PREFIX.length, name.endsWith(ORDERS_SUFFIX) ? -ORDERS_SUFFIX.length : undefined),
    key: { ...parseData(data), ...(order && { isOrder: true }) },
    messageId,
    ...attributes,
    publishedAt: parseTime(publishTime),
  };
}

/** Handles the body of a push request. An unreadable message is acked, since a redelivery would fail again. */
export function pushReceiver(receive: Receive, log: Log): (body: unknown) => ReturnType<Receive> {
  return async (body) => {
    let delivery: Delivery;
    try {
      delivery = parseDelivery(body);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      log("WARNING", "message dropped", { error: error.message });
      return "ack";
    }
    return receive(delivery);
  };
}
