import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { MemoryStore } from "../../../shared/adapters/memory/memory-store.ts";
import {
  channelName,
  encodeMessage,
  ordersSubscription,
  pushReceiver,
} from "../../../shared/adapters/pubsub/message.ts";
import { modules } from "../../../shared/controllers/index.ts";
import { keyOf } from "../../../shared/core/objects/object.ts";
import { localMember } from "../../../shared/engine/fleet-file/parse.ts";
import { createReconciler } from "../../../shared/engine/pass/reconciler.ts";
import { Outbox } from "../../../shared/engine/watch/outbox.ts";
import { delay } from "../../../shared/sdk/clock.ts";
import { deferred } from "../../../shared/sdk/parallel.ts";
import { VirtualClock } from "../../../shared/simulation/virtual-clock.ts";
import { stackOf } from "../../support/stacks.ts";

const key = (name) => keyOf(stackOf([], {}, { name: String(name), namespace: "shop" }));

test("an order is published at once, past a full outbox and its key's own pause, and once", async () => {
  const [clock, sent] = [new VirtualClock(0), []];
  const publish = (wakeup) => {
    if (wakeup.name === "shop") sent.push([clock.time, wakeup.isOrder]);
    return delay(clock, wakeup.name === "shop" ? 1 : 5000);
  };
  const outbox = new Outbox({ publish, clock, signal: new AbortController().signal, onFailure() {} });
  outbox.add(key("shop"));
  await clock.advance(10);
  for (let index = 0; index < 1000; index++) outbox.add(key(index));
  outbox.add(key("shop"));
  await clock.advance(10);
  outbox.addOrder(key("shop"));
  outbox.add(key("shop"));
  await clock.advance(100_000);
  expect([sent, outbox.published, outbox.pending]).toEqual([
    [
      [0, undefined],
      [20, true],
    ],
    1002,
    0,
  ]);
});

test("an order's two copies share one pass, on connections of their own, and a late copy has its own", async () => {
  const used = [];
  const connector = (name) => () => used.push(name) && new MemoryStore({ now: () => new Date() });
  const log = () => {};
  const reconciler = createReconciler({
    modules,
    fleet: () => ({ revision: 0, members: [localMember("c", modules)] }),
    connect: connector("shared"),
    connectForOrders: connector("orders"),
    now: () => new Date(),
    random: randomBytes,
    budgetMs: 1000,
    log,
  });
  const push = (subscription, wakeup) => {
    const { data, attributes } = encodeMessage({ ...wakeup, controller: "stack" });
    const message = { data: data.toString("base64"), attributes, messageId: "1" };
    return pushReceiver(reconciler, log)({ subscription, message });
  };
  const order = { ...key("shop"), isOrder: true };
  const answers = await Promise.all([ordersSubscription("c").name, channelName("c")].map((name) => push(name, order)));
  expect([answers, used]).toEqual([["ack", "ack"], ["orders"]]);
  await push(ordersSubscription("c").name, order);
  await push(channelName("c"), key("shop"));
  expect(used).toEqual(["orders", "orders", "shared"]);
});

test("a change that came while an order was being reconciled is not covered by the order's second copy", async () => {
  const [outcomes, read] = [[], deferred()];
  let time = 0;
  const now = () => new Date(time);
  const store = Object.assign(new MemoryStore({ now }), { get: () => read.promise });
  const reconciler = createReconciler({
    modules,
    fleet: () => ({ revision: 0, members: [localMember("c", modules)] }),
    connect: () => store,
    now,
    steadyMs: () => time,
    random: randomBytes,
    budgetMs: 30_000,
    log: (_, __, { outcome }) => outcomes.push(outcome),
  });
  const wakeup = { ...key("shop"), controller: "stack" };
  const order = { cluster: "c", key: { ...wakeup, isOrder: true }, messageId: "1", publishedAt: now() };
  const first = reconciler(order);
  time = 5000;
  const second = reconciler({ ...order, publishedAt: now() });
  time = 7000;
  read.resolve(undefined);
  await Promise.all([first, second]);
  await reconciler({ cluster: "c", key: wakeup, messageId: "2", publishedAt: new Date(2000) });
  expect(outcomes).toEqual(["absent", "absent"]);
});
