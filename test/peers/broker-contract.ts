import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { v1 } from "@google-cloud/pubsub";
import { credentials, status } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, onTestFinished, test as vitestTest } from "vitest";
import { guardThisProcess, localEnvironment } from "../../infra/local/environment.ts";
import { LOOPBACK, listenOnLoopback } from "../../infra/local/processes.ts";
import { provision } from "../../infra/local/pubsub/provision.ts";
import { parseDelivery } from "../../shared/adapters/pubsub/message.ts";
import { connectPubSub, createPublisher } from "../../shared/adapters/pubsub/publisher.ts";
import { SUBSCRIPTION } from "../../shared/adapters/pubsub/subscription.ts";
import { eventually } from "../support/world.ts";

const PROJECT = "contract";
const pathOf = (collection, id = `x${randomBytes(6).toString("hex")}`) => `projects/${PROJECT}/${collection}/${id}`;
const message = (text, rest) => ({ data: Buffer.from(text), ...rest });
const attributes = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`a${index}`, "x"]));
const failsWith = (call, code) => expect(call).rejects.toMatchObject({ code });

/** A push endpoint. `answer` gives the status for a push, or a promise of it. */
async function endpoint(answer = () => 204) {
  const pushes = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const push = { body, text: Buffer.from(body.message.data ?? "", "base64").toString(), at: performance.now() };
    pushes.push(push);
    response.writeHead(await answer(push, pushes)).end();
  });
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://${LOOPBACK}:${await listenOnLoopback(server)}/`;
  const texts = () => pushes.map(({ text }) => text);
  const got = (text, times = 1) =>
    eventually(`${times} pushes of ${text}`, () => texts().filter((seen) => seen === text).length >= times, 40_000);
  return { url, pushes, texts, got };
}

/**
 * What Google documents of Pub/Sub, as far as wakeline leans on it. `start` gives a broker's address. `departures` says,
 * by a case's title, how this broker differs: such a case must fail, so that the list cannot go stale.
 */
export function brokerContract(start, departures = {}) {
  let env;
  let publisher;
  let subscriber;
  beforeAll(async () => {
    guardThisProcess();
    const address = await start();
    env = localEnvironment(process.env, { address, project: PROJECT });
    const options = {
      projectId: PROJECT,
      servicePath: LOOPBACK,
      port: Number(address.split(":")[1]),
      sslCreds: credentials.createInsecure(),
      universeDomain: "googleapis.com",
    };
    [publisher, subscriber] = [new v1.PublisherClient(options), new v1.SubscriberClient(options)];
  });
  afterAll(() => Promise.all([publisher.close(), subscriber.close()]));

  const test = (title, run) =>
    departures[title] ? vitestTest.fails(`${title} (not here: ${departures[title]})`, run) : vitestTest(title, run);

  const newTopic = async () => (await publisher.createTopic({ name: pathOf("topics") }))[0].name;
  const send = (topic, ...messages) => publisher.publish({ topic, messages }, { retry: null, timeout: 10_000 });
  async function subscribe(topic, pushEndpoint, settings) {
    const name = pathOf("subscriptions");
    await subscriber.createSubscription({ name, topic, pushConfig: pushEndpoint && { pushEndpoint }, ...settings });
    return name;
  }
  async function pushing(answer, settings) {
    const [topic, target] = [await newTopic(), await endpoint(answer)];
    const subscription = await subscribe(topic, target.url, { enableMessageOrdering: true, ...settings });
    return { ...target, subscription, publish: (text) => send(topic, message(text, { orderingKey: text[0] })) };
  }

  test("a key that wakeline publishes comes back as its cluster's delivery", async () => {
    const [{ url, pushes }, client] = [await endpoint(), await connectPubSub(env)];
    onTestFinished(() => client.close());
    await provision(client, ["prod-1"], url, SUBSCRIPTION);
    const key = { group: "wakeline.dev", kind: "Stack", namespace: "a", name: "shop", controller: "stack" };
    await createPublisher(
      async () => client,
      undefined,
      () => "a-resync",
    )("prod-1", key, "edge-1");
    const { body } = await eventually("the push", () => pushes[0]);
    expect(parseDelivery(body)).toMatchObject({ cluster: "prod-1", key, sender: "edge-1", resync: "a-resync" });
  });

  test("a push names its subscription and its message", async () => {
    const { publish, got, pushes, subscription } = await pushing();
    const [{ messageIds }] = await publish("a");
    await got("a");
    expect(pushes[0].body).toMatchObject({ subscription, message: { messageId: messageIds[0] } });
    expect(pushes[0].body.deliveryAttempt).toBeUndefined();
  });

  test("a push has its ordering key and its time", async () => {
    const { publish, got, pushes } = await pushing();
    await publish("a");
    await got("a");
    expect(pushes[0].body.message).toMatchObject({ orderingKey: "a", publishTime: expect.stringMatching(/^20.*Z$/) });
  });

  test("each subscription gets what was published after it was made", async () => {
    const [topic, first, second] = [await newTopic(), await endpoint(), await endpoint()];
    await send(topic, message("early"));
    for (const { url } of [first, second]) await subscribe(topic, url);
    await send(topic, message("late"));
    for (const { got, texts } of [first, second]) await got("late").then(() => expect(texts()).toEqual(["late"]));
  });

  /** The later message of a key comes only once the first is acked. */
  async function pushesAnswered(code) {
    const { publish, got, texts } = await pushing((_, pushes) => (pushes.length === 1 ? code : 204));
    for (const text of ["a1", "a2"]) await publish(text);
    await got("a2");
    return texts().length - 1;
  }
  for (const code of [200, 201, 202, 204])
    test(`status ${code} acks`, async () => expect(await pushesAnswered(code)).toBe(1));
  for (const code of [203, 404, 429, 503])
    test(`status ${code} nacks`, async () => expect(await pushesAnswered(code)).toBe(2));

  test("a key has one push outstanding, and holds up no other key", async () => {
    let release;
    const held = new Promise((resolve) => {
      release = () => resolve(204);
    });
    const { publish, got, texts } = await pushing(({ text }) => (text === "a1" ? held : 204));
    await publish("a1").then(() => got("a1"));
    for (const text of ["a2", "b1"]) await publish(text);
    await got("b1").finally(() => expect(texts()).toEqual(["a1", "b1"]));
    release();
    await got("a2");
  });

  test("a nacked message comes again before the next of its key", async () => {
    const { publish, got, texts } = await pushing((_, pushes) => (pushes.length < 3 ? 500 : 204));
    for (const text of ["a1", "a2"]) await publish(text);
    await got("a2");
    expect(texts()).toEqual(["a1", "a1", "a1", "a2"]);
  });

  test("a push that outlasts the ack deadline comes again", async () => {
    const hangOnce = (_, pushes) => (pushes.length === 1 ? new Promise(() => {}) : 204);
    const { publish, got, pushes } = await pushing(hangOnce, { ackDeadlineSeconds: 10 });
    await publish("a");
    await got("a", 2);
    expect(pushes[1].at - pushes[0].at).toBeGreaterThan(9000);
  });

  test("a retry waits for the policy's least backoff", async () => {
    const retryPolicy = { minimumBackoff: { seconds: 3 }, maximumBackoff: { seconds: 3 } };
    const { publish, got, pushes } = await pushing((_, seen) => (seen.length === 1 ? 500 : 204), { retryPolicy });
    await publish("a");
    await got("a", 2);
    expect(pushes[1].at - pushes[0].at).toBeGreaterThan(2900);
  });

  test("pushes are counted, and after the last the message becomes a dead letter that names its source", async () => {
    const deadLetterTopic = await newTopic();
    const kept = await subscribe(deadLetterTopic);
    const policy = { deadLetterPolicy: { deadLetterTopic, maxDeliveryAttempts: 5 } };
    const { publish, got, pushes, subscription } = await pushing(() => 500, policy);
    await publish("a");
    await got("a", 5);
    const pull = () => subscriber.pull({ subscription: kept, maxMessages: 1, returnImmediately: true });
    const probe = async () => pushes.length > 6 || (await pull())[0].receivedMessages[0];
    const letter = await eventually("a dead letter, or too many pushes", probe, 15_000);
    expect(pushes.map(({ body }) => body.deliveryAttempt)).toEqual([1, 2, 3, 4, 5]);
    expect(String(letter.message.data)).toBe("a");
    expect(letter.message.attributes).toMatchObject({
      CloudPubSubDeadLetterSourceDeliveryCount: "5",
      CloudPubSubDeadLetterSourceSubscription: subscription.split("/").at(-1),
      CloudPubSubDeadLetterSourceSubscriptionProject: PROJECT,
    });
  });

  test("what is missing, or exists already, is refused as such", async () => {
    const topic = await newTopic();
    const name = await subscribe(topic);
    await failsWith(publisher.createTopic({ name: topic }), status.ALREADY_EXISTS);
    await failsWith(subscriber.createSubscription({ name, topic }), status.ALREADY_EXISTS);
    await failsWith(send(pathOf("topics"), message("a")), status.NOT_FOUND);
    await failsWith(subscribe(pathOf("topics")), status.NOT_FOUND);
  });

  test("an id has 3 to 255 characters, and begins with a letter but not with goog", async () => {
    const topic = await newTopic();
    for (const id of ["ab", "1abc", "google", "a b c", "a".repeat(256)]) {
      await failsWith(publisher.createTopic({ name: pathOf("topics", id) }), status.INVALID_ARGUMENT);
      await failsWith(subscribe(topic, undefined, { name: pathOf("subscriptions", id) }), status.INVALID_ARGUMENT);
    }
  });

  test("a setting of 0 asks for its default, and one out of range is refused", async () => {
    const topic = await newTopic();
    const policy = (maxDeliveryAttempts) => ({ deadLetterPolicy: { deadLetterTopic: topic, maxDeliveryAttempts } });
    await subscribe(topic, undefined, { ackDeadlineSeconds: 0, ...policy(0) });
    for (const settings of [{ ackDeadlineSeconds: 601 }, policy(4), policy(101)])
      await failsWith(
        subscribe(topic, undefined, settings),
        expect.toBeOneOf([status.INVALID_ARGUMENT, status.OUT_OF_RANGE]),
      );
  });

  test("a message at the limits is taken", async () => {
    const largest = { ...attributes(99), ["k".repeat(256)]: "v".repeat(1024) };
    const [{ messageIds }] = await send(await newTopic(), { data: Buffer.alloc(9_000_000), attributes: largest });
    expect(messageIds).toHaveLength(1);
  });

  const refused = {
    "no message": [],
    "an empty message": [{}],
    "1,001 messages": Array(1001).fill(message("a")),
    "two ordering keys": [message("a", { orderingKey: "a" }), message("b", { orderingKey: "b" })],
    "an ordering key over 1 KB": [message("a", { orderingKey: "k".repeat(1025) })],
    "101 attributes": [{ attributes: attributes(101) }],
    "an attribute's key over 256 bytes": [{ attributes: { ["k".repeat(257)]: "v" } }],
    "an attribute's value over 1,024 bytes": [{ attributes: { k: "v".repeat(1025) } }],
    "more than 10 MB": Array(2).fill({ data: Buffer.alloc(5_500_000) }),
  };
  for (const [what, messages] of Object.entries(refused))
    test(`a request with ${what} is refused`, async () =>
      failsWith(send(await newTopic(), ...messages), status.INVALID_ARGUMENT));
}
