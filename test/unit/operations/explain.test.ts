import { expect, test } from "vitest";
import { recommendationsView } from "../../../cli/recommend/view.ts";
import { drawClusters } from "../../../cli/status/view.ts";
import { createApi } from "../../../cli/ui/api.ts";
import { MemoryStore } from "../../../shared/adapters/memory/memory-store.ts";
import { modules } from "../../../shared/controllers/index.ts";
import { placedInClusters } from "../../../shared/core/objects/diagnosis.ts";
import { REVISION, ROLLOUT } from "../../../shared/core/objects/rollout-metadata.ts";
import { localMember } from "../../../shared/engine/fleet-file/parse.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { explain } from "../../../shared/operations/explain.ts";
import { readCluster } from "../../../shared/operations/status.ts";
import { systemClock } from "../../../shared/sdk/clock.ts";
import { Unreachable } from "../../../shared/sdk/failures.ts";
import { declaredResources } from "../../../shared/sdk/module.ts";
import { stackOf, web } from "../../support/stacks.ts";
import { ours } from "../../support/workloads.ts";

const statusOf = (reason, more) => ({
  observedGeneration: 1,
  conditions: [
    { type: "Ready", status: ["RolledOut", "Complete"].includes(reason) ? "True" : "False", reason, message: "words" },
    ...(/Failed|Halted/.test(reason) ? [{ type: "Stalled", status: "True" }] : []),
  ],
  ...more,
});

/** Statuses as the controllers leave them. */
function fleet() {
  const members = ["hub", "prod"].map((name) => ({ ...localMember(name, modules), hub: name === "hub" }));
  const stores = Object.fromEntries(
    members.map(({ name }) => [name, new MemoryStore({ now: () => new Date(), declared: declaredResources(modules) })]),
  );
  const lease = {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: { name: "wakeline-forwarder", namespace: "wakeline-system" },
  };
  for (const store of Object.values(stores)) store.seed({ ...lease, spec: { renewTime: "2999-01-01T00:00:00Z" } });
  const down = new Set();
  const open = ({ name }) => {
    if (down.has(name)) throw new Unreachable("no route");
    return createCluster(stores[name], { manager: "test" });
  };
  const rollout = (phase, entry, history) =>
    stores.hub.seed({
      ...ours("FleetRollout", "wakeline-system", "shop", {
        stacks: [{ name: "shop", namespace: "shop", sources: [{ source: { name: "shop" } }] }],
      }),
      status: statusOf(phase, { phase, revision: "2-b", history, clusters: [{ name: "prod", wave: 1, ...entry }] }),
    });
  const stack = (name, reason, { spec, status, isOwn } = {}) =>
    stores.prod.seed({
      ...stackOf([], spec, {
        name,
        namespace: "shop",
        generation: 1,
        ...(!isOwn && { labels: { [ROLLOUT]: "shop" }, annotations: { [REVISION]: "2-b" } }),
      }),
      status: statusOf(reason, status),
    });
  const workload = (owner, name, image, status = {}) =>
    stores.prod.seed({
      ...web({ image }, {}, name),
      metadata: {
        name,
        namespace: "shop",
        labels: { "wakeline.dev/stack": owner, "wakeline.dev/stack-namespace": "shop" },
      },
      status,
    });
  const pod = (app, image, status) =>
    stores.prod.seed({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name: `${app}-a-1`,
        namespace: "shop",
        labels: { app, "pod-template-hash": "a" },
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-a`, uid: "1", controller: true }],
      },
      spec: { containers: [{ name: "app", image }] },
      status,
    });
  const ask = (...path) =>
    createApi({ members: () => members, open, hub: () => open(members[0]), clock: systemClock })(path);
  return {
    members,
    stores,
    open,
    down,
    rollout,
    stack,
    workload,
    pod,
    ask,
    why: (live) => explain(live, members[0], { members, open }),
  };
}

const CRASHING = {
  phase: "Running",
  containerStatuses: [{ name: "app", restartCount: 3, state: { waiting: { reason: "CrashLoopBackOff" } } }],
};

test("a halted rollout is followed through its cluster and a dependency to the pod, and is one row of attention", async () => {
  const { rollout, stack, workload, pod, why, ask } = fleet();
  const live = rollout("Halted", { state: "Failed" });
  stack("shop", "DependencyNotReady", { spec: { dependsOn: ["db"] } });
  stack("db", "Progressing", {
    status: {
      hasBrokenPods: true,
      inventory: [{ apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "db" }],
    },
  });
  workload("db", "db", "db:1");
  pod("db", "db:1", CRASHING);
  const { chain, command } = await why(live);
  expect(chain.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    "FleetRollout shop",
    "Cluster prod",
    "Stack db",
    "Deployment db",
    "Pod db-a-1",
  ]);
  expect([chain.at(-1).reason, command]).toEqual([
    "CrashLoopBackOff",
    "kubectl logs db-a-1 --all-containers -n shop --context prod",
  ]);
  expect((await ask("stacks", "prod", "shop", "shop")).explanation.chain.map(({ name }) => name)).toEqual([
    "shop",
    "db",
    "db",
    "db-a-1",
  ]);
  expect((await ask("fleet")).attention).toMatchObject([{ kind: "Stack", name: "db", clusters: ["prod"] }]);
});

test("a cluster that does not answer is the cause, and is not shown as ready on its rollout's page", async () => {
  const { rollout, down, why, ask } = fleet();
  down.add("prod");
  expect(await why(rollout("Progressing", { state: "Updating" }))).toMatchObject({
    chain: [{}, { reason: "Unreachable" }],
    command: "wakeline doctor --cluster prod",
  });
  rollout("Complete", { state: "Ready" });
  expect(await ask("rollouts", "shop")).toMatchObject({
    state: "unknown",
    waves: [{ state: "unknown", clusters: [{ state: "unknown" }] }],
  });
});

test("the version is the Source's, or each workload's, and both while pods are being replaced", async () => {
  const { rollout, stack, workload, pod, ask } = fleet();
  const history = [
    ["1-a", "1.0.0"],
    ["2-b", "1.1.0"],
  ].map(([revision, tag]) => ({ revision, sources: [{ name: "shop", revision: `${tag}@sha256:${"0".repeat(64)}` }] }));
  rollout("Progressing", { state: "Updating", confirmedRevision: "1-a" }, history);
  stack("shop", "Progressing");
  for (const name of ["orders", "released"]) stack(name, "RolledOut", { isOwn: true });
  workload("orders", "cache", "redis:7");
  workload("orders", "web", "orders:4.3");
  workload("released", "api", "api:2.0", { replicas: 6, updatedReplicas: 1 });
  pod("api", "api:1.0", {});
  const { applications } = await ask("fleet");
  expect(Object.fromEntries(applications.map(({ name, clusters }) => [name, clusters[0].version]))).toEqual({
    shop: "1.0.0 → 1.1.0",
    orders: "cache 7, web 4.3",
    released: "1.0 → 2.0",
  });
});

test("status sums up routine work, and never a failure", () => {
  const many = (make) => Array.from({ length: 115 }, (_, index) => make(`w${index}`));
  const notReady = [
    ...many((name) => ({
      kind: "Reload",
      namespace: "a",
      name,
      state: "progressing",
      reason: "Restarting",
      message: "",
    })),
    { kind: "Reload", namespace: "a", name: "bad", state: "failed", reason: "Failed", message: "" },
  ];
  const reloaded = many((name) => ({
    namespace: "a",
    workload: name,
    time: "2026-01-01T00:00:00Z",
    causes: "Secret a/db",
  }));
  const text = drawClusters([{ name: "prod", reachable: true, objects: 200, notReady, reloaded }]);
  expect(text).toMatch(/Reload\/bad.*115 × Reload.*115 workloads/s);
  expect(text).toMatch(/try:\n {2}wakeline explain reload\/bad -n a --cluster prod$/);
  expect(text.split("\n").length).toBeLessThan(13);
});

test("status says which clusters a ready rollout leaves out, once for all rollouts that leave out the same", async () => {
  const store = new MemoryStore({ now: () => new Date(), declared: declaredResources(modules) });
  const leaving = (name, ...warnings) =>
    store.seed({ ...ours("FleetRollout", "wakeline-system", name, {}), status: { warnings } });
  for (let index = 0; index < 200; index++) leaving(`app-${index}`, "new is left out: it is in no wave");
  leaving("web", "eu is left out: it is in no wave", "wave 2 has no cluster");
  const { status } = await readCluster(localMember("hub", modules), () => store);
  expect(drawClusters([status]).match(/^warning: .*/gm)).toEqual([
    expect.stringMatching(/^warning: FleetRollout app-0, .* more: new is left out: it is in no wave$/),
    "warning: FleetRollout web: eu is left out: it is in no wave; wave 2 has no cluster",
  ]);
});

test("recommend shows what becomes of each limit, and why a workload will not be resized", () => {
  const containers = [{ name: "app", cpu: { request: 500, target: 100, limit: 1000, newLimit: 200 }, memory: {} }];
  const workloads = [{ kind: "Deployment", name: "web", pods: 1, containers, notResized: "it has one pod" }];
  expect(recommendationsView({ workloads, saved: { cpu: 400, memory: 0 } })).toMatch(
    /BECOMES\ndeployment\/web +app +cpu +1000m +200m\n\nWILL NOT BE RESIZED.*\ndeployment\/web +it has one pod$/,
  );
});

test("a fleet restart is followed through its cluster and its Restart to the pod", async () => {
  const { stores, workload, pod, why } = fleet();
  const outcomes = [{ name: "prod", result: "Failed", message: "words" }];
  const run = ours("FleetRestart", "wakeline-system", "nightly", { namespace: "shop" });
  const workloads = [{ apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "db", state: "Failed" }];
  stores.prod.seed({ ...ours("Restart", "shop", "nightly", {}), status: statusOf("WorkloadFailed", { workloads }) });
  workload("db", "db", "db:1");
  pod("db", "db:1", CRASHING);
  const { chain } = await why(stores.hub.seed({ ...run, status: statusOf("Halted", { outcomes }) }));
  expect(chain.map(({ kind }) => kind)).toEqual(["FleetRestart", "Cluster", "Restart", "Deployment", "Pod"]);
});

test("an edit is shown on the Stack that was edited, and not on one whose name it merely holds", async () => {
  const { rollout, stack, ask } = fleet();
  rollout("Complete", { state: "Drifted", message: "Stack shop/shop-db was edited", driftedStacks: ["shop/shop-db"] });
  for (const name of ["shop", "shop-db"]) stack(name, "RolledOut");
  const { applications } = await ask("fleet");
  expect(applications.map(({ name, clusters }) => `${name} ${clusters[0].reason}`)).toEqual([
    "shop-db Drifted",
    "shop RolledOut",
  ]);
});

test("a rollout's message gives one cause for each state, and names the other clusters", () => {
  const entries = [
    ["a", "Failed", "pod web-1: OOMKilled"],
    ["b", "Failed", "pod web-2: OOMKilled"],
    ["c", "Unreachable", "no route"],
    ["d", "Unreachable", "no route"],
  ].map(([name, state, message]) => ({ name, state, message }));
  expect(placedInClusters(entries)).toBe(
    "pod web-1: OOMKilled, in a (Failed, like b); no route, in c, d (Unreachable)",
  );
});
