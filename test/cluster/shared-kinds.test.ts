import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { guardThisProcess } from "../../infra/local/environment.ts";
import { provision } from "../../infra/local/pubsub/provision.ts";
import { EmbeddedPubSub } from "../../infra/local/pubsub/server.ts";
import { apiFeed } from "../../shared/adapters/kube/api-feed.ts";
import { channelName, pushReceiver } from "../../shared/adapters/pubsub/message.ts";
import { connectPubSub, createPublisher } from "../../shared/adapters/pubsub/publisher.ts";
import { SUBSCRIPTION } from "../../shared/adapters/pubsub/subscription.ts";
import { modules as builtIn } from "../../shared/controllers/index.ts";
import { keyFor, keyOf, refOf } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { createReconciler } from "../../shared/engine/pass/reconciler.ts";
import { Forwarder } from "../../shared/engine/watch/forwarder.ts";
import { applyChild } from "../../shared/sdk/children.ts";
import { systemClock } from "../../shared/sdk/clock.ts";
import { readinessRegistry } from "../../shared/sdk/readiness.ts";
import { useControlPlanes } from "../support/control-planes.ts";
import { configMap, containerOf, web } from "../support/stacks.ts";
import { eventually, TestCluster } from "../support/world.ts";

// Two controllers of our own beside `releases`, which reconciles Deployments too. Each applies to the same ConfigMap.

const WANTED = { matchLabels: { noted: "yes" } };

const noter = (name) => ({
  name,
  for: { resource: kinds.Deployment, selector: WANTED },
  watches: [
    {
      resource: kinds.ConfigMap,
      selector: WANTED,
      concerns: ({ metadata }) => [keyFor(kinds.Deployment, metadata.namespace, "web")],
    },
  ],
  load: async () => async (live, pass) => {
    const metadata = { namespace: live.metadata.namespace, labels: WANTED.matchLabels };
    const object = configMap("notes", { [name]: containerOf(live).image }, metadata);
    await applyChild(pass.cluster, { object, live: await pass.cluster.get(refOf(object)) });
    return { wakeAt: new Date(name === "first" ? "2100-01-01" : "2101-01-01") };
  },
});

const modules = [
  ...builtIn.filter(({ name }) => name === "releases"),
  { name: "notes", controllers: [noter("first"), noter("second")], permissions: () => [] },
];

const { kubeconfig } = useControlPlanes();

test("several controllers reconcile one kind through Pub/Sub, come to rest, and all hear a message that names none", async () => {
  guardThisProcess();
  const k8s = new TestCluster("dev-1", kubeconfig);
  const broker = new EmbeddedPubSub();
  await broker.start();
  const client = await connectPubSub({ GOOGLE_CLOUD_PROJECT: "test", PUBSUB_EMULATOR_HOST: broker.address });
  const publish = createPublisher(async () => client);
  const passes = [];
  const log = (_, __, fields) => passes.push(fields);
  const members = [{ ...localMember("dev-1", modules), modules: { releases: {}, notes: {} } }];
  const environment = { connect: () => k8s.store, now: systemClock.now, random: randomBytes, budgetMs: 30_000 };
  const receive = pushReceiver(
    createReconciler({ ...environment, modules, fleet: () => ({ revision: 0, members }), publish, log }),
    log,
  );
  const server = createServer(async (request, response) =>
    response.writeHead((await receive(await json(request))) === "ack" ? 204 : 503).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  await provision(client, ["dev-1"], `http://127.0.0.1:${server.address().port}`, SUBSCRIPTION);
  const forwarder = new Forwarder({
    modules,
    readinessOf: readinessRegistry(modules),
    feed: apiFeed(k8s.store),
    publish: (key) => publish("dev-1", key),
    clock: systemClock,
    random: Math.random,
    log() {},
    resyncMs: 3_600_000,
    idleTimeoutMs: 120_000,
  });
  onTestFinished(async () => {
    forwarder.stop();
    await client.close();
    broker.stop();
    server.close();
    await k8s.close();
  });
  await forwarder.start();

  const namespace = await k8s.namespace();
  const labels = { ...WANTED.matchLabels, "wakeline.dev/release": "batched" };
  const deployment = { ...web(), metadata: { name: "web", namespace, labels } };
  await k8s.apply(deployment);
  const notes = await k8s.until(keyFor(kinds.ConfigMap, namespace, "notes"), ({ data }) => data.first && data.second);
  const marks = ["wakeline.dev/wake-at.first", "wakeline.dev/wake-at.second", "wakeline.dev/released-template"];
  await k8s.until(deployment, ({ metadata }) => marks.every((mark) => metadata.annotations?.[mark]));
  await eventually("rest", () => forwarder.counts().pending === 0 && broker.broker.backlog === 0);

  const messageId = await client.topic(channelName("dev-1")).publishMessage({ json: { v: 1, ...keyOf(deployment) } });
  const heard = () => passes.filter((pass) => pass.messageId === messageId);
  await eventually("three passes", () => heard().length === 3);
  expect(new Set(heard().map(({ controller }) => controller)).size).toBe(3);
  expect(heard().map(({ writes }) => writes)).toEqual([0, 0, 0]);
  expect((await k8s.get(notes)).metadata.resourceVersion).toBe(notes.metadata.resourceVersion);
});
