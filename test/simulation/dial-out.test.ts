import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { mailboxOf } from "../../shared/controllers/fleet/mailbox/names.ts";
import { placeRequest } from "../../shared/controllers/restarts/request.ts";
import { keyOf } from "../../shared/core/objects/object.ts";
import { isBehind } from "../../shared/operations/dial-out/mail.ts";
import { historyIn } from "../../shared/operations/restart-history.ts";
import { NO_FLEET_SETTINGS } from "../../shared/sdk/fleet-settings.ts";
import { gateOf } from "../support/gates.ts";
import { condition } from "../support/offline.ts";
import { configMap } from "../support/stacks.ts";
import { ours, workload } from "../support/workloads.ts";
import { playHistory } from "./rollout-histories.ts";
import { rollouts } from "./run.ts";
import { Simulation } from "./simulation.ts";

// c0 is the hub, and c1 dials out.

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const SYSTEM = "wakeline-system";
const HUB_FIRST = [{ count: 1 }, {}];
const SHOP_FIRST = [{ clusterSelector: { matchLabels: { site: "shop" } } }, {}];

function fleetOf(options = {}) {
  const modules = ["fleet", "stacks", "restarts", "gates"];
  const simulation = new Simulation({ modules, clusters: 2, dialOut: [1], resyncMs: 1e10, ...options });
  onTestFinished(() => simulation.stop());
  const [hub, shop] = simulation.clusters;
  shop.member.labels = { site: "shop" };
  const rollout = () => hub.find("FleetRollout", "shop");
  const pass = (durationMs = 10 * SECOND) => simulation.clock.advance(durationMs);
  const annotate = async (annotations) => {
    await hub.patch(rollout(), { metadata: { annotations } });
    await pass();
  };
  return {
    ...{ simulation, hub, shop, rollout, pass, annotate, line: simulation.dialling[0] },
    async publish(version, spec = {}, more = []) {
      const objects = [workload("StatefulSet", "shop", "web", { image: `web:${version}` }), ...more];
      const stacks = [{ name: "web", namespace: "shop", sources: [{ objects }] }];
      await hub.apply(ours("FleetRollout", SYSTEM, "shop", { stacks, ...spec }));
      await pass();
    },
    entry: () => rollout().status.clusters[1],
    versions: (cluster = shop) => [
      ...new Set(
        cluster.history.flatMap(({ object }) =>
          object.kind === "StatefulSet" ? object.spec.template.spec.containers[0].image.slice(4) : [],
        ),
      ),
    ],
    inMailbox: (kind) => hub.all(kind).filter(({ metadata }) => metadata.namespace === mailboxOf("c1")),
  };
}

test.each([101, 102])("history %i: clusters that dial out run what the model says", (seed) =>
  playHistory(seed, [1, 3]),
);

test("an idle member causes no invocation, and its mailbox keeps no bundle", async () => {
  const { simulation, publish, pass, rollout, inMailbox, line } = fleetOf();
  await publish("1");
  expect(condition(rollout(), "Ready").status).toBe("True");
  await pass(2 * MINUTE);
  const [invocations, requests] = [simulation.invocations.length, line.requests];
  await pass(HOUR);
  expect(simulation.invocations.slice(invocations)).toEqual([]);
  expect(line.requests - requests).toBeLessThan(4 * 60);
  expect(inMailbox("Secret")).toEqual([]);
});

test("a check of many mailboxes costs the hub two lists, and no read for each", async () => {
  const dialOut = Array.from({ length: 40 }, (_, index) => index + 1);
  const { simulation, publish, pass, hub, rollout } = fleetOf({ modules: ["fleet", "stacks"], clusters: 41, dialOut });
  await publish("1");
  await pass(MINUTE);
  expect(condition(rollout(), "Ready").status).toBe("True");
  for (const line of simulation.dialling) line.stop();
  const get = vi.spyOn(hub.store, "get");
  await simulation.publish("c0", keyOf(rollout()));
  await pass();
  expect(get.mock.calls.filter(([{ kind }]) => kind === "Assignment")).toHaveLength(32);
  expect(condition(rollout(), "Ready").status).toBe("True");
});

test("the hub says since when a member is silent, and tells of it, and the member repairs meanwhile", async () => {
  const told = [];
  const notifications = [{ name: "all", type: "webhook", url: "https://hooks.example.com" }];
  const request = async ({ body }) => told.push(JSON.parse(body).data) && { status: 204 };
  const fleetSettings = { ...NO_FLEET_SETTINGS, notifications };
  const { publish, pass, line, entry, rollout, shop } = fleetOf({ fleetSettings, outside: () => ({ request }) });
  await publish("1", { onDrift: "Repair" }, [configMap("settings", {})]);
  line.isCut = true;
  await pass(80 * SECOND);
  expect(entry()).toMatchObject({
    state: "Unreachable",
    message: "it dials out, and has been silent since 2026-01-01T00:00:00Z",
  });
  expect(condition(rollout(), "Ready").status).toBe("False");

  await shop.delete(shop.find("ConfigMap", "settings"));
  await shop.patch(shop.find("Stack", "web"), { spec: { vars: { BY: "hand" } } });
  await shop.delete(shop.all("Secret").find(({ metadata }) => metadata.namespace === "shop"));
  await pass(20 * MINUTE);
  expect(shop.find("ConfigMap", "settings")).toBeDefined();
  expect(shop.find("Stack", "web").spec.vars).toBeUndefined();
  expect(condition(shop.find("Stack", "web"), "Ready").status).toBe("True");
  expect(told.filter(({ event }) => event === "Failed")).toMatchObject([{ clusters: ["c1"] }]);

  line.isCut = false;
  await pass(20 * SECOND);
  expect(condition(rollout(), "Ready").status).toBe("True");
});

test("drift is reported, and stays unless the rollout repairs", async () => {
  const { publish, pass, entry, shop } = fleetOf();
  await publish("1");
  await shop.patch(shop.find("Stack", "web"), { spec: { vars: { BY: "hand" } } });
  await pass();
  expect(entry()).toMatchObject({ state: "Drifted", message: "Stack shop/web was edited" });
  expect(shop.find("Stack", "web").spec.vars).toEqual({ BY: "hand" });
});

test("a member that returns goes straight to the revision that its wave allows", async () => {
  const { publish, pass, line, versions, entry, rollout, annotate } = fleetOf();
  const spec = { waves: HUB_FIRST, failureThreshold: 1, timeout: "9h" };
  await publish("1", spec);
  line.isCut = true;
  // The hub still takes it for present, and offers it this one.
  await publish("2", spec);
  await pass(10 * MINUTE);
  await publish("3", spec);
  await publish("4", spec);
  line.isCut = false;
  await pass(30 * SECOND);
  expect(versions()).toEqual(["1", "4"]);

  line.isCut = true;
  await publish("5", spec);
  await publish("6", { ...spec, waves: [{ count: 1 }, { approval: true }] });
  await pass(10 * MINUTE);
  line.isCut = false;
  await pass(5 * MINUTE);
  expect([entry().state, ...versions()]).toEqual(["Pending", "1", "4"]);
  await annotate({ "wakeline.dev/approve": `${rollout().status.revision}/2` });
  expect(versions()).toEqual(["1", "4", "6"]);
});

test("a member that returns during a freeze waits for its end", async () => {
  const windows = [{ name: "sale", kind: "Deny", from: "2026-01-01T00:05", until: "2026-01-01T02:00" }];
  const { publish, pass, line, versions } = fleetOf({ fleetSettings: { ...NO_FLEET_SETTINGS, windows } });
  await publish("1", { timeout: "9h" });
  line.isCut = true;
  await publish("2", { timeout: "9h" });
  await pass(10 * MINUTE);
  line.isCut = false;
  await pass(HOUR);
  expect(versions()).toEqual(["1"]);
  expect(line.entry).toMatchObject({ windows, member: { labels: { site: "shop" } } });
  await pass(HOUR);
  expect(versions()).toEqual(["1", "2"]);
});

test("a soak ends only on a fresh answer, so a member that has just fallen silent opens no wave", async () => {
  const { simulation, publish, pass, line, versions, hub, rollout } = fleetOf();
  await publish("1", { waves: [{ ...SHOP_FIRST[0], soak: "5m" }, {}] });
  await pass(4.5 * MINUTE);
  line.isCut = true;
  const before = simulation.invocations.length;
  await pass(5 * MINUTE);
  expect(versions(hub)).toEqual([]);
  expect(simulation.invocations.length - before).toBeLessThan(40);
  line.isCut = false;
  await pass(30 * SECOND);
  expect([rollout().status.phase, ...versions(hub)]).toEqual(["Complete", "1"]);
});

test("a gate of the hub is measured by the member, also offline, and its failure rolls back", async () => {
  const metrics = (cluster) =>
    cluster.find("StatefulSet", "web").spec.template.spec.containers[0].image === "web:2" ? 1 : 0;
  const { simulation, publish, pass, line, versions, hub, shop, entry, rollout } = fleetOf({ metrics });
  await hub.apply(gateOf(SYSTEM, "errors", { count: 3, initialDelay: "30s" }));
  const spec = { waves: [{ ...SHOP_FIRST[0], gates: ["errors"] }, {}], onFailure: "Rollback" };
  await publish("1", spec);
  expect(entry().state).toBe("Measuring");
  line.isCut = true;
  await pass(5 * MINUTE);
  expect(simulation.answers.map(({ cluster }) => cluster)).toEqual([shop, shop, shop]);
  expect(versions(hub)).toEqual([]);
  line.isCut = false;
  await pass(30 * SECOND);
  expect(entry()).toMatchObject({ state: "Ready", gates: [{ state: "Passed", passed: 3 }] });

  await publish("2", spec);
  await pass(2 * MINUTE);
  expect(rollout().status).toMatchObject({ phase: "RolledBack", abandoned: expect.stringContaining("in c1 (Failed)") });
  expect([versions(hub), rollouts(shop, "web")]).toEqual([["1"], 2]);
});

test("a restart across the fleet reaches it once, and leaves nothing in the mailbox", async () => {
  const { simulation, publish, pass, hub, shop, inMailbox, line } = fleetOf();
  await publish("1");
  const restart = { workloads: [{ kind: "StatefulSet", name: "web" }] };
  const request = {
    name: "run",
    namespace: "shop",
    restart,
    clusterSelector: { matchLabels: { site: "shop" } },
    cause: "test",
  };
  const members = simulation.clusters.map(({ member }) => member);
  const { home, object } = placeRequest(request, { members }, new Date());
  expect(home.name).toBe("c0");
  // One that is deleted half way, while its Restart waits for a pod.
  const waiting = { ...object.spec, restart: { workloads: [{ kind: "StatefulSet", name: "other" }] } };
  await shop.apply(workload("StatefulSet", "shop", "other", { image: "other:broken" }));
  await hub.apply(ours("FleetRestart", SYSTEM, "deleted", waiting));
  await pass();
  await hub.delete(hub.find("FleetRestart", "deleted"));
  expect(inMailbox("Assignment")).toHaveLength(2);
  line.isCut = true;
  await pass(2 * MINUTE);
  await hub.apply(object);
  await pass(2 * MINUTE);
  line.isCut = false;
  await pass(2 * MINUTE);
  expect(condition(hub.find("FleetRestart", "run"), "Ready")).toMatchObject({ status: "True" });
  expect([rollouts(hub, "web"), rollouts(shop, "web")]).toEqual([0, 1]);
  for (const left of [inMailbox("Assignment"), shop.all("Assignment")])
    expect(left.map(({ spec }) => spec.for.name)).toEqual(["shop"]);
});

/** Puts the hub's objects of these kinds back as they were, with their status, as a restore of etcd does. */
function backUp(hub) {
  const isKept = ({ kind }) => ["FleetRollout", "Secret", "Assignment", "Lease", "Mailbox"].includes(kind);
  const saved = hub.store.all().filter(isKept);
  return (objects = saved) => {
    for (const live of hub.store.all().filter(isKept)) hub.store.drop(live);
    for (const live of objects) hub.store.seed(live);
    return saved;
  };
}

test("an empty or restored hub makes a member delete nothing, and new content goes out again", async () => {
  const { publish, pass, hub, shop, entry, versions, rollout } = fleetOf();
  const spec = { prune: true, onDrift: "Repair" };
  await publish("1", spec);
  const restore = backUp(hub);
  await publish("2", spec, [configMap("added", {})]);
  await publish("3", spec, [configMap("added", {})]);
  const since = shop.history.length;
  const deleted = () =>
    shop.history.slice(since).filter(({ type, object }) => type === "deleted" && object.metadata.namespace === "shop");

  const saved = restore([]);
  await pass(10 * MINUTE);
  restore(saved.filter(({ kind }) => ["Lease", "Mailbox"].includes(kind)));
  await pass(10 * MINUTE);
  restore();
  await pass(10 * MINUTE);
  expect(deleted()).toEqual([]);
  expect(rollouts(shop, "web")).toBe(2);
  expect(entry()).toMatchObject({ state: "Paused", message: expect.stringContaining("as after a restore") });

  await publish("4", spec, [configMap("added", {})]);
  expect([rollout().status.revision.slice(0, 2), entry().state, versions().at(-1)]).toEqual(["2-", "Ready", "4"]);
});

test("a member follows an undo, and the undo of that", async () => {
  const { publish, annotate, rollout, shop, entry } = fleetOf();
  await publish("1");
  await publish("2");
  const [first, second] = rollout().status.history.map(({ revision }) => revision);
  for (const to of [first, second, first]) {
    await annotate({ "wakeline.dev/undo": `${second}/${to}` });
    expect(entry()).toMatchObject({ state: "Ready", revision: to });
  }
  expect(rollouts(shop, "web")).toBe(4);
});

test("a hub is behind only if it has forgotten a revision or a return", () => {
  const at = (revision, minute, turn = 0) => ({
    latest: { revision, time: `2026-01-01T00:0${minute}:00Z`, turn },
  });
  expect(isBehind(at("9-a", 1), at("10-b", 2))).toBe(true);
  expect(isBehind(at("3-a", 1), at("3-a", 1, 1))).toBe(true);
  expect(isBehind(at("3-a", 1, 1), at("3-a", 1))).toBe(false);
  expect(isBehind(at("11-a", 1), at("10-b", 2))).toBe(false);
  expect(isBehind(at("1-a", 3), at("10-b", 2))).toBe(false);
});

test.each([
  ["is deleted", ({ hub, rollout }) => hub.delete(rollout())],
  [
    "selects it no longer",
    ({ publish }) => publish("1", { onDrift: "Repair", clusterSelector: { matchLabels: { site: "hub" } } }),
  ],
])("when the rollout %s, the member keeps all, and repairs its Stacks no longer", async (_, end) => {
  const fleet = fleetOf();
  const { publish, pass, hub, shop, inMailbox } = fleet;
  hub.member.labels = { site: "hub" };
  await publish("1", { onDrift: "Repair" });
  await end(fleet);
  await pass();
  expect(inMailbox("Assignment")).toEqual([]);
  expect(condition(shop.find("Stack", "web"), "Ready").status).toBe("True");
  await shop.delete(shop.find("Stack", "web"));
  await pass();
  expect([...shop.all("Stack"), ...shop.all("Assignment")]).toEqual([]);
  expect(shop.all("Secret").filter(({ metadata }) => metadata.namespace === SYSTEM)).toEqual([]);
});

test("a paused member gets nothing, and a bundle that it has lost comes again", async () => {
  const { simulation, publish, pass, shop, entry, versions, line } = fleetOf();
  await publish("1");
  shop.member.paused = true;
  await publish("2");
  expect([entry().state, versions()]).toEqual(["Paused", ["1"]]);
  await pass(30 * SECOND);
  expect(line.entry.member.paused).toBe(true);
  shop.member.paused = false;
  await simulation.resync();
  await pass(MINUTE);
  expect([entry().state, versions()]).toEqual(["Ready", ["1", "2"]]);

  const own = () => shop.all("Secret").filter(({ metadata }) => metadata.namespace === SYSTEM);
  const { length } = own();
  for (const secret of own()) await shop.delete(secret);
  await pass(6 * MINUTE);
  expect([entry().state, own().length]).toEqual(["Ready", length]);
});

test.each([
  ["nonsense", () => "{"],
  [
    "another cluster's name",
    (answer) => JSON.stringify({ ...answer, report: { state: "Failed", name: "c2", wave: 9 } }),
  ],
  [
    "a revision of its own",
    (answer) =>
      JSON.stringify({ ...answer, report: { state: "Updating", revision: "99-x", retryAt: "2020-01-01T00:00:00Z" } }),
  ],
])("an answer with %s changes no other cluster's entry, and causes no run of passes", async (_, lie) => {
  const { simulation, publish, pass, hub, rollout, inMailbox, line } = fleetOf({ clusters: 3, dialOut: [1, 2] });
  await publish("1");
  const [before, passes, [posted]] = [
    rollout().status.clusters,
    simulation.invocations.length,
    inMailbox("Assignment"),
  ];
  line.stop();
  await hub.patch(posted, { status: { answer: lie(JSON.parse(posted.status.answer)) } }, "status");
  await pass(30 * SECOND);
  const [first, liar, last] = rollout().status.clusters;
  expect([first, last]).toEqual([before[0], before[2]]);
  expect(liar).toMatchObject({
    name: "c1",
    wave: 1,
    revision: before[1].revision,
    state: expect.not.stringMatching("Ready"),
  });
  expect(simulation.invocations.length - passes).toBeLessThan(10);
});

test("a member cannot write into another cluster's history of restarts", async () => {
  const { shop } = fleetOf();
  const run = {
    run: "Restart a/b",
    cause: "c",
    lines: [{ time: "2026-01-01T00:00:00Z", cluster: "c0", result: "Failed" }],
  };
  const metadata = { name: "forged", namespace: SYSTEM, labels: { "wakeline.dev/restart-history": "2026-01-01" } };
  const binaryData = { run: gzipSync(JSON.stringify(run)).toString("base64") };
  await shop.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, binaryData });
  expect((await historyIn(shop.member, () => shop.user)).rows).toMatchObject([{ cluster: "c1", run: "Restart a/b" }]);
});
