import { Agent, request } from "node:http";
import { promisify } from "node:util";
import protos from "@google-cloud/pubsub/build/protos/protos.json" with { type: "json" };
import { type handleUnaryCall, Server, ServerCredentials, type ServiceDefinition, status } from "@grpc/grpc-js";
import { fromJSON } from "@grpc/proto-loader";
import * as z from "zod";
import { messageOf } from "../../../shared/core/values/errors.ts";
import { systemClock } from "../../../shared/sdk/clock.ts";
import { freePort, LOOPBACK } from "../processes.ts";
import { Broker } from "./broker.ts";
import { parseFilter } from "./filter.ts";
import { BrokerError, MOST_REQUEST_BYTES, nameSchema } from "./rules.ts";

const milliseconds = (fallbackSeconds: number) =>
  z
    .object({ seconds: z.number().min(0).max(600).default(0), nanos: z.number().default(0) })
    .default({ seconds: fallbackSeconds, nanos: 0 })
    .transform(({ seconds, nanos }) => seconds * 1000 + nanos / 1e6);

/** In the protocol, 0 asks for the default. */
const count = (least: number, most: number) =>
  z
    .number()
    .optional()
    .transform((value) => value || least)
    .pipe(z.number().min(least).max(most));

const subscriptionSchema = z.object({
  name: nameSchema("subscriptions"),
  filter: z.string().default(""),
  topic: z.string(),
  pushConfig: z
    .object({ pushEndpoint: z.url({ protocol: /^http$/, hostname: /^127\.0\.0\.1$/ }).optional() })
    .optional(),
  ackDeadlineSeconds: count(10, 600),
  enableMessageOrdering: z.boolean().default(false),
  retryPolicy: z.object({ minimumBackoff: milliseconds(10), maximumBackoff: milliseconds(600) }).optional(),
  deadLetterPolicy: z.object({ deadLetterTopic: z.string(), maxDeliveryAttempts: count(5, 100) }).optional(),
});

const publishSchema = z.object({
  topic: z.string(),
  messages: z
    .array(
      z.object({
        data: z.instanceof(Buffer).default(Buffer.alloc(0)),
        attributes: z.record(z.string(), z.string()).default({}),
        orderingKey: z.string().default(""),
      }),
    )
    .default([]),
});

const protoTime = (time: Date): { seconds: number; nanos: number } => ({
  seconds: Math.floor(time.getTime() / 1000),
  nanos: time.getUTCMilliseconds() * 1e6,
});

function unary<T>(schema: z.ZodType<T>, run: (request: T, raw: object) => object): handleUnaryCall<object, object> {
  return (call, reply) => {
    try {
      reply(null, run(schema.parse(call.request), call.request));
    } catch (error) {
      reply({ code: error instanceof BrokerError ? error.code : status.INVALID_ARGUMENT, details: messageOf(error) });
    }
  };
}

function addServices(server: Server, broker: Broker): void {
  const services = fromJSON(protos as Parameters<typeof fromJSON>[0], { longs: Number });
  server.addService(services["google.pubsub.v1.Publisher"] as ServiceDefinition, {
    CreateTopic: unary(z.object({ name: nameSchema("topics") }), (topic) => {
      broker.createTopic(topic.name);
      return topic;
    }),
    GetTopic: unary(z.object({ topic: z.string() }), ({ topic }) => {
      broker.requireTopic(topic);
      return { name: topic };
    }),
    Publish: unary(publishSchema, ({ topic, messages }) => ({ messageIds: broker.publish(topic, messages) })),
  });
  server.addService(services["google.pubsub.v1.Subscriber"] as ServiceDefinition, {
    CreateSubscription: unary(subscriptionSchema, ({ name, topic, retryPolicy, deadLetterPolicy, ...rest }, raw) => {
      broker.createSubscription({
        name,
        topic,
        filter: parseFilter(rest.filter),
        pushEndpoint: rest.pushConfig?.pushEndpoint,
        ackDeadlineMs: rest.ackDeadlineSeconds * 1000,
        ordered: rest.enableMessageOrdering,
        retry: retryPolicy && { minimumMs: retryPolicy.minimumBackoff, maximumMs: retryPolicy.maximumBackoff },
        deadLetter: deadLetterPolicy && {
          topic: deadLetterPolicy.deadLetterTopic,
          maxAttempts: deadLetterPolicy.maxDeliveryAttempts,
        },
      });
      return raw;
    }),
    Pull: unary(
      z.object({ subscription: z.string(), maxMessages: z.number().positive() }),
      ({ subscription, maxMessages }) => {
        const received = broker.subscription(subscription).pull(maxMessages);
        const withTime = received.map(({ message, ...rest }) => ({
          ...rest,
          message: { ...message, publishTime: protoTime(message.publishTime) },
        }));
        return { receivedMessages: withTime };
      },
    ),
    Acknowledge: unary(
      z.object({ subscription: z.string(), ackIds: z.array(z.string()) }),
      ({ subscription, ackIds }) => {
        for (const ackId of ackIds) broker.subscription(subscription).acknowledge(ackId);
        return {};
      },
    ),
  });
}

/** A local stand-in for Pub/Sub that the real client can talk to. It has no IAM, and keeps nothing on disk. */
export class EmbeddedPubSub {
  private readonly agent = new Agent({ keepAlive: true });
  private server: Server | undefined;
  readonly broker = new Broker({
    clock: systemClock,
    push: (endpoint, body, signal) => this.push(endpoint, body, signal),
  });
  /** `host:port`, as `PUBSUB_EMULATOR_HOST` takes it. */
  address = "";

  /** After `goOffline`, this restarts the server on the same port, with its backlog. */
  async start(): Promise<void> {
    this.address ||= `${LOOPBACK}:${await freePort()}`;
    // Raise gRPC's default limit of 4 MB.
    const server = new Server({ "grpc.max_receive_message_length": 2 * MOST_REQUEST_BYTES });
    addServices(server, this.broker);
    await promisify(server.bindAsync.bind(server))(this.address, ServerCredentials.createInsecure());
    this.server = server;
  }

  /** Refuses publishes from now on. */
  goOffline(): void {
    this.server?.forceShutdown();
    this.server = undefined;
  }

  stop(): void {
    this.goOffline();
    this.broker.purge();
    this.agent.destroy();
  }

  private push(endpoint: string, body: object, signal: AbortSignal): Promise<number> {
    return new Promise((resolve, reject) => {
      const options = { method: "POST", agent: this.agent, headers: { "content-type": "application/json" }, signal };
      request(endpoint, options, (response) => resolve(response.resume().statusCode ?? 0))
        .on("information", ({ statusCode }) => statusCode === 102 && resolve(statusCode))
        .on("error", reject)
        .end(JSON.stringify(body));
    });
  }
}
