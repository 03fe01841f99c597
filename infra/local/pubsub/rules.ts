import { status } from "@grpc/grpc-js";
import * as z from "zod";
import type { Message } from "./subscription.ts";

// What Pub/Sub refuses, from its quotas page and from pubsub.proto.

export class BrokerError extends Error {
  constructor(
    readonly code: status,
    message: string,
  ) {
    super(message);
  }
}

export type Publication = Pick<Message, "data" | "attributes" | "orderingKey">;

export const MOST_REQUEST_BYTES = 10_000_000;
const MOST_MESSAGES = 1000;
const MOST_ORDERING_KEY_BYTES = 1024;
const MOST_ATTRIBUTES = { count: 100, keyBytes: 256, valueBytes: 1024 };

export const nameSchema = (collection: "topics" | "subscriptions"): z.ZodString =>
  z
    .string()
    .regex(
      new RegExp(`^projects/[^/]+/${collection}/(?!goog)[A-Za-z][-\\w.~+%]{2,254}$`),
      'an id has 3 to 255 letters, digits and "-_.~+%", and begins with a letter, but not with "goog"',
    );

function refuse(why: string): never {
  throw new BrokerError(status.INVALID_ARGUMENT, why);
}

function checkAttributes(attributes: Record<string, string>): void {
  const { count, keyBytes, valueBytes } = MOST_ATTRIBUTES;
  if (Object.keys(attributes).length > count) refuse(`a message has at most ${count} attributes`);
  for (const [key, value] of Object.entries(attributes)) {
    if (Buffer.byteLength(key) > keyBytes) refuse(`an attribute's key holds at most ${keyBytes} bytes`);
    if (Buffer.byteLength(value) > valueBytes) refuse(`an attribute's value holds at most ${valueBytes} bytes`);
  }
}

export function checkPublications(messages: Publication[]): void {
  if (messages.length === 0 || messages.length > MOST_MESSAGES)
    refuse(`a request holds 1 to ${MOST_MESSAGES} messages`);
  if (messages.reduce((sum, { data }) => sum + data.length, 0) > MOST_REQUEST_BYTES)
    refuse("a request holds at most 10 MB");
  if (new Set(messages.map(({ orderingKey }) => orderingKey)).size > 1)
    refuse("all messages of a request must have the same ordering key");
  for (const { data, attributes, orderingKey } of messages) {
    if (data.length === 0 && Object.keys(attributes).length === 0) refuse("a message needs data or an attribute");
    if (Buffer.byteLength(orderingKey) > MOST_ORDERING_KEY_BYTES) refuse("an ordering key holds at most 1 KB");
    checkAttributes(attributes);
  }
}
