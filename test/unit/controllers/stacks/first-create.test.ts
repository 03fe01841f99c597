import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { MemoryStore } from "../../../../shared/adapters/memory/memory-store.ts";
import { modules } from "../../../../shared/controllers/index.ts";
import { stacks } from "../../../../shared/controllers/stacks/module.ts";
import { keyOf } from "../../../../shared/core/objects/object.ts";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { bindingsOf } from "../../../../shared/engine/catalog.ts";
import { localMember } from "../../../../shared/engine/fleet-file/parse.ts";
import { runPass } from "../../../../shared/engine/pass/pass.ts";
import { STRAGGLER_MS } from "../../../../shared/sdk/contract.ts";
import { Unreachable } from "../../../../shared/sdk/failures.ts";
import { declaredResources } from "../../../../shared/sdk/module.ts";
import { deferred } from "../../../../shared/sdk/parallel.ts";
import { condition } from "../../../support/offline.ts";
import { stackOf, web } from "../../../support/stacks.ts";

const named = (name) => stackOf([web({}, {}, name)], {}, { namespace: "shop" });

function setUp() {
  const world = { time: 0, requests: [] };
  const now = () => new Date(world.time);
  const store = new MemoryStore({ now, declared: declaredResources(modules), keepsBooks: true });
  const key = keyOf(named("a"));
  const member = localMember("c", modules);
  const write = (change) => store.send({ manager: "someone", ...change });
  /** `beforeWrite` may delay a write, or throw as if the instance had died. */
  function pass(beforeWrite = () => {}) {
    const connection = Object.assign(Object.create(store), {
      get: (ref, options) => world.requests.push(`get ${ref.kind}`) && store.get(ref, options),
      async send(change) {
        const { kind } = change.object ?? change.live;
        world.requests.push(`${change.do} ${kind}`);
        await beforeWrite(kind);
        return store.send(change);
      },
    });
    const fleet = { revision: 0, members: [member] };
    const environment = { modules, fleet, connect: () => connection, now, random: randomBytes, budgetMs: 1e9 };
    return runPass({ member, binding: bindingsOf([stacks])[0], key }, environment);
  }
  return Object.assign(world, {
    store,
    pass,
    write,
    stack: () => store.get(key),
    create: (name) => write({ do: "create", object: named(name) }),
    edit: async (name) => write({ do: "patch", live: await store.get(key), patch: { spec: named(name).spec } }),
    deployments: async () => (await store.list(kinds.Deployment)).map(({ metadata }) => metadata.name),
  });
}

const dieAtStack = (kind) => kind === "Stack" && Promise.reject(new Unreachable("the instance has died"));

test("a new Stack's one workload is written once, with only the Stack read before it", async () => {
  const { create, pass, requests, stack } = setUp();
  await create("a");
  await pass();
  expect(requests.slice(0, 2)).toEqual(["get Stack", "apply Deployment"]);
  expect(requests.filter((request) => !request.startsWith("get"))).toEqual([
    "apply Deployment",
    "patch Stack",
    "patch Stack",
  ]);
  expect((await stack()).status.inventory).toMatchObject([{ name: "a" }]);
  expect((await pass()).writes).toEqual([]);
});

test("a workload is not created ahead of an earlier wave whose kind is still to come", async () => {
  const { write, pass, store, deployments } = setUp();
  store.resolve = (type) => (type.kind === "Queue" ? undefined : MemoryStore.prototype.resolve.call(store, type));
  const annotations = {
    "argocd.argoproj.io/sync-wave": "-1",
    "argocd.argoproj.io/sync-options": "SkipDryRunOnMissingResource=true",
  };
  const queue = { apiVersion: "late.example.com/v1", kind: "Queue", metadata: { name: "q", annotations } };
  await write({ do: "create", object: stackOf([web(), queue], {}, { namespace: "shop" }) });
  await pass();
  expect(await deployments()).toEqual([]);
});

test("a workload of that name that is someone else's stays theirs", async () => {
  const { create, pass, write, stack, store } = setUp();
  const { live } = await write({ do: "create", object: { ...web(), metadata: { name: "a", namespace: "shop" } } });
  await create("a");
  await pass();
  expect([condition(await stack()).reason, await store.get(keyOf(live))]).toEqual(["NotOurs", live]);
});

test("a workload that was created and never listed is pruned if the Stack has lost it", async () => {
  const { create, edit, pass, deployments } = setUp();
  await create("a");
  await expect(pass(dieAtStack)).rejects.toThrow("died");
  expect(await deployments()).toEqual(["a"]);
  await edit("b");
  await pass();
  expect(await deployments()).toEqual(["b"]);
});

test("so is one that a stalled instance creates after the edit has been applied", async () => {
  const world = setUp();
  const [stalled, released] = [deferred(), deferred()];
  await world.create("a");
  const slow = world.pass((kind) => dieAtStack(kind) || stalled.resolve() || released.promise);
  await stalled.promise;
  await world.edit("b");
  await world.pass();
  released.resolve();
  await expect(slow).rejects.toThrow("died");
  expect(await world.deployments()).toEqual(["a", "b"]);

  world.time = Date.parse((await world.stack()).metadata.annotations["wakeline.dev/wake-at"]);
  expect(world.time).toBe(STRAGGLER_MS);
  await world.pass();
  expect(await world.deployments()).toEqual(["b"]);
  expect((await world.stack()).metadata.annotations["wakeline.dev/record.history"]).not.toContain("searchesUntil");
});

test("what an earlier Stack of the name left, and a copy with the Stack's labels, are not taken for it", async () => {
  const world = setUp();
  await world.create("orphan");
  await world.pass();
  await world.write({ do: "delete", live: await world.stack() });
  world.time += 5000;
  await world.create("a");
  const [{ metadata, ...orphan }] = await world.store.list(kinds.Deployment);
  const { labels, annotations, namespace } = metadata;
  await world.write({
    do: "create",
    object: { ...orphan, metadata: { name: "copy", namespace, labels, annotations } },
  });
  await world.edit("b");
  await world.pass();
  expect(await world.deployments()).toEqual(["b", "copy", "orphan"]);
});
