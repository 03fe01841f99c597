import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { modules } from "../../shared/controllers/index.ts";
import { lackOfRoom } from "../../shared/controllers/restarts/room.ts";
import { patched } from "../../shared/core/objects/object.ts";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { parseFleet } from "../../shared/engine/fleet-file/parse.ts";
import { historyIn, pickRows } from "../../shared/operations/restart-history.ts";
import { failuresOf, unreadyAmong } from "../../shared/operations/status.ts";
import { Unreachable } from "../../shared/sdk/failures.ts";
import { NO_FLEET_SETTINGS } from "../../shared/sdk/fleet-settings.ts";
import { gateOf } from "../support/gates.ts";
import { condition } from "../support/offline.ts";
import { configMap, secret } from "../support/stacks.ts";
import { ours, workload } from "../support/workloads.ts";
import { rollouts } from "./run.ts";
import { Simulation } from "./simulation.ts";

// Restarts and windows, on a virtual clock that begins on 1 January 2026 unless a test says otherwise.

const [MINUTE, HOUR] = [60_000, 3_600_000];
const selector = { matchLabels: { tier: "web" } };
const web = (name = "web", namespace = "shop", more = {}) =>
  workload("StatefulSet", namespace, name, { labels: { tier: "web" }, ...more });
const freeze = (from, until) => ({
  name: "sale",
  kind: "Deny",
  from: `2026-01-01T${from}`,
  until: `2026-01-01T${until}`,
});

/** With a webhook that takes every event, and keeps it in `told`. */
function fleetOf({ fleetSettings, ...options } = {}) {
  const told = [];
  const receiver = { name: "all", type: "webhook", url: "https://hooks.example.com" };
  const request = async ({ body }) => told.push(JSON.parse(body).data) && { status: 204 };
  const simulation = new Simulation({
    modules: ["restarts"],
    fleetSettings: { ...NO_FLEET_SETTINGS, notifications: [receiver], ...fleetSettings },
    ...(options.metrics ? {} : { outside: () => ({ request }) }),
    ...options,
  });
  onTestFinished(() => simulation.stop());
  const { clusters, clock } = simulation;
  return Object.assign(simulation, {
    told: (event) => told.filter((data) => data.event === event),
    async everywhere(...objects) {
      for (const cluster of clusters) for (const object of objects) await cluster.apply(object);
      await clock.advance(MINUTE);
    },
    rolls: (name = "web") => clusters.map((cluster) => rollouts(cluster, name)),
    async lines() {
      const histories = await Promise.all(clusters.map(({ member, user }) => historyIn(member, () => user)));
      return pickRows(histories, { since: new Date(0) });
    },
  });
}

/** From now on no new pod of these workloads starts, as when an image or a password has gone. */
function breakNewPods(cluster, isMeant = () => true) {
  cluster.observers.push(({ object, before }) => {
    if (object.kind === "Pod" && !before && isMeant(object))
      void cluster.patch(object, { spec: { containers: [{ name: "app", image: "app:broken" }] } });
  });
}

const statesOf = (restart) =>
  restart.status.workloads.map(({ namespace, name, state }) => `${namespace}/${name} ${state}`);
const across = (spec) =>
  ours("FleetRestart", "wakeline-system", "run", {
    clusterSelector: {},
    namespace: "shop",
    restart: { selector },
    ...spec,
  });

test("the manual's example restarts at 03:00 on each clock, across a change of clocks, and not in the sale", async () => {
  const page = readFileSync("docs/reference/restarts.md", "utf8");
  const [schedule, file] = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
  const { members, settings } = parseFleet([{ path: "fleet.yaml", text: file }], modules);
  const fleet = fleetOf({ clusters: 3, fleetSettings: settings, start: new Date("2027-03-27T01:00Z") });
  for (const [index, { member }] of fleet.clusters.entries()) Object.assign(member, members[index]);
  await fleet.everywhere(web());
  await fleet.cluster.apply(parseYaml(schedule, "schedule")[0]);
  await fleet.clock.advance(60 * HOUR);
  expect(condition(fleet.cluster.find("RestartSchedule", "nightly")).status).toBe("True");
  breakNewPods(fleet.cluster);
  await fleet.clock.advance(20 * HOUR);
  expect((await fleet.lines()).map(({ time, cluster, result }) => `${time.slice(5, 16)} ${cluster} ${result}`)).toEqual(
    [
      "03-27T02:00 berlin-1 Restarted",
      "03-27T02:00 berlin-2 Restarted",
      "03-27T07:00 atlanta-1 Restarted",
      "03-28T01:00 berlin-1 Restarted",
      "03-28T01:00 berlin-2 Restarted",
      "03-28T07:00 atlanta-1 Restarted",
      "03-29T01:00 berlin-1 Skipped",
      "03-29T01:00 berlin-2 Skipped",
      "03-29T07:00 atlanta-1 Skipped",
      "03-30T01:00 berlin-1 Failed",
      "03-30T01:00 berlin-2 Cancelled",
      "03-30T07:00 atlanta-1 Cancelled",
    ],
  );
  expect(fleet.rolls()).toEqual([3, 2, 2]);
  expect(fleet.told("Failed")).toMatchObject([
    {
      kind: "FleetRestart",
      message: expect.stringMatching(
        /^not back.*, in StatefulSet shop\/web, in berlin-1 \(Failed\).*atlanta-1, berlin-2 \(Cancelled\)/,
      ),
    },
  ]);
  expect(condition(fleet.cluster.find("RestartSchedule", "nightly"))).toMatchObject({
    status: "False",
    reason: "RunFailed",
  });
});

test("a first cluster that restarts nothing proves nothing, and one that is paused holds up no other", async () => {
  const fleet = fleetOf({ clusters: 5 });
  const [hub, paused, ...rest] = fleet.clusters;
  for (const cluster of [paused, ...rest]) await cluster.apply(web());
  await fleet.clock.advance(MINUTE);
  paused.member.paused = true;
  for (const cluster of rest) breakNewPods(cluster);
  await hub.apply(across());
  await fleet.clock.advance(20 * MINUTE);
  expect(fleet.rolls()).toEqual([0, 0, 1, 0, 0]);
  expect(condition(hub.find("FleetRestart", "run")).message).toMatch(
    /^[^;]*in c2 \(Failed\); no workload.*c0 \(Incomplete\).*c1, c3, c4 \(Cancelled\)/,
  );
});

test("while the first cluster is silent in mid-restart, no second one begins", async () => {
  const fleet = fleetOf({ clusters: 3 });
  const [hub, first, second] = fleet.clusters;
  for (const cluster of [first, second]) await cluster.apply(web());
  await fleet.clock.advance(MINUTE);
  breakNewPods(first);
  await hub.apply(across());
  await fleet.clock.advance(MINUTE);
  const connect = fleet.connection.bind(fleet);
  const cutOff = () => Promise.reject(new Unreachable("cut off"));
  fleet.connection = (cluster, life) => ({ ...connect(cluster, life), ...(cluster === first && { get: cutOff }) });
  await fleet.resync();
  await fleet.clock.advance(5 * MINUTE);
  expect(hub.find("FleetRestart", "run").status.clusters[1].state).toBe("Unreachable");
  expect(fleet.rolls()).toEqual([0, 1, 0]);
});

test.each([
  ["goes on after the soak", 0, [1, 1], "Succeeded"],
  ["is halted by a gate", 1, [1, 0], "Halted"],
])("a wave of a restart %s", async (_, errors, rolls, reason) => {
  const fleet = fleetOf({
    clusters: 2,
    modules: ["restarts", "gates"],
    metrics: () => errors,
    fleetSettings: { notifications: [] },
  });
  await fleet.everywhere(web(), gateOf("shop", "errors"));
  await fleet.cluster.apply(across({ waves: [{ count: 1, soak: "30m", gates: ["errors"] }, {}] }));
  await fleet.clock.advance(25 * MINUTE);
  expect(fleet.rolls()).toEqual([1, 0]);
  await fleet.clock.advance(20 * MINUTE);
  expect([fleet.rolls(), condition(fleet.cluster.find("FleetRestart", "run")).reason]).toEqual([rolls, reason]);
});

test.each([
  [undefined, "c/web Done"],
  [1, "c/web Cancelled"],
])(
  "what the restart breaks cancels its namespace, and what was broken nothing (threshold %s)",
  async (failureThreshold, last) => {
    const fleet = fleetOf();
    const broken = web("old", "a", { image: "app:broken" });
    await fleet.everywhere(broken, web("web", "a"), web("api", "b"), web("web", "b"), web("web", "c"));
    breakNewPods(fleet.cluster, ({ metadata }) => metadata.name === "api-0");
    await fleet.cluster.apply(
      ours("Restart", "wakeline-system", "all", { selector, allNamespaces: true, failureThreshold }),
    );
    await fleet.clock.advance(HOUR);
    const run = fleet.cluster.find("Restart", "all");
    expect(statesOf(run)).toEqual(["a/old Failed", "a/web Done", "b/api Failed", "b/web Cancelled", last]);
    expect(condition(run).message).toMatch(/a\/old.*b\/api.*b\/web: cancelled/);
    expect([...fleet.told("Restarted"), ...fleet.told("NotRestarted")]).toHaveLength(5);
    expect(fleet.told("Restarted")[0]).toMatchObject({ workload: "StatefulSet/a/web" });
    const logged = fleet.invocations.filter(({ event, workload }) => event === "Restarted" && workload);
    expect(logged).toHaveLength(fleet.told("Restarted").length);
  },
);

test("a workload that a release holds is left out in time, which fails the schedule and not its Stack", async () => {
  const fleet = fleetOf({ modules: ["restarts", "releases", "stacks"] });
  const annotations = { "wakeline.dev/batches": "1,100%", "wakeline.dev/batch-soak": "manual" };
  const batched = (image) =>
    patched(web("web", "shop", { image, replicas: 2, annotations }), {
      metadata: { labels: { "wakeline.dev/release": "batched" } },
    });
  const schedule = ours("RestartSchedule", "shop", "hourly", { schedule: "0 * * * *", restart: { selector } });
  await fleet.everywhere(batched("app:1"), ours("Stack", "shop", "s", { sources: [{ objects: [schedule] }] }));
  await fleet.everywhere(batched("app:2"));
  await fleet.clock.advance(80 * MINUTE);
  const { cluster } = fleet;
  const failing = () => failuresOf({ notReady: unreadyAmong(["RestartSchedule", "Stack"].flatMap(cluster.all)) });
  expect(failing()).toMatchObject([{ name: "hourly", message: expect.stringContaining("shop/web: left out") }]);
  expect(fleet.told("Failed")).toMatchObject([{ kind: "Restart", reason: "LeftOut" }]);
  await cluster.patch(cluster.all("BatchRelease")[0], { spec: { releasePlan: { batchPartition: null } } });
  // The next run goes through the batches with nobody's approval.
  await fleet.clock.advance(HOUR);
  expect([failing(), cluster.find("RestartSchedule", "hourly").status.lastResult, fleet.rolls()]).toEqual([
    [],
    "Succeeded",
    [2],
  ]);
});

test("suspend and a window hold a run that has begun, with no timeout, and a missed run is told with its names", async () => {
  const fleet = fleetOf({ fleetSettings: { windows: [freeze("01:30", "03:30")] } });
  const { cluster, clock } = fleet;
  const schedule = ours("RestartSchedule", "shop", "s", {
    schedule: "0 1,4 * * *",
    startingDeadline: "5m",
    restart: { selector },
  });
  const budget = (minAvailable) => ({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "b", namespace: "shop" },
    spec: { selector, minAvailable },
  });
  await fleet.everywhere(web(), budget(1), schedule);
  await clock.advance(HOUR);
  await cluster.patch(schedule, { spec: { suspend: true } });
  await fleet.everywhere(budget(0));
  await cluster.delete(budget(0));
  await clock.advance(30 * MINUTE);
  await cluster.patch(schedule, { spec: { suspend: false } });
  await clock.advance(HOUR);
  expect([fleet.rolls(), cluster.all("Restart")[0].status.heldBy]).toEqual([[0], expect.stringContaining("sale")]);
  await clock.advance(HOUR);
  expect([fleet.rolls(), cluster.all("Restart")[0].status.phase]).toEqual([[1], "Succeeded"]);
  fleet.pubsubDown = true;
  await clock.advance(HOUR);
  fleet.pubsubDown = false;
  await clock.advance(10 * MINUTE);
  expect(fleet.told("Failed")).toMatchObject([{ reason: "RunMissed", message: expect.stringContaining("shop/web") }]);
  expect((await fleet.lines()).map(({ result }) => result)).toEqual(["Restarted", "Missed"]);
});

test.each([
  ["StatefulSet", 3, {}, 3, true],
  ["StatefulSet", 3, {}, 2, undefined],
  ["Deployment", 3, {}, 3, undefined],
  ["Deployment", 8, {}, 7, true],
  ["Deployment", 8, { strategy: { rollingUpdate: { maxUnavailable: 0 } } }, 8, undefined],
  ["Deployment", 3, { strategy: { type: "Recreate" } }, 1, true],
  ["CloneSet", 6, {}, 5, true],
  ["DaemonSet", 3, {}, 3, true],
  ["DaemonSet", 3, { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } }, 3, undefined],
])("a %s of %i with %j, of which %i must stay, lacks room: %s", (kind, replicas, spec, desiredHealthy, isLasting) => {
  const status = { readyReplicas: replicas, numberReady: replicas, desiredNumberScheduled: replicas };
  const budget = { metadata: {}, status: { currentHealthy: replicas, expectedPods: replicas, desiredHealthy } };
  expect(lackOfRoom({ ...workload(kind, "a", "b", { replicas, spec }), status }, budget)?.isLasting).toBe(isLasting);
});

test("a window holds an eviction for sizing until it opens", async () => {
  const fleet = fleetOf({ modules: ["sizing"], fleetSettings: { windows: [freeze("00:00", "02:00")] } });
  const autoscaler = {
    apiVersion: "autoscaling.k8s.io/v1",
    kind: "VerticalPodAutoscaler",
    metadata: { name: "web", namespace: "shop" },
    spec: { targetRef: { kind: "StatefulSet", name: "web" }, updatePolicy: { updateMode: "Recreate" } },
  };
  await fleet.everywhere(autoscaler, web("web", "shop", { replicas: 2 }));
  const containerRecommendations = [{ containerName: "app", target: { cpu: "1" }, lowerBound: { cpu: "1" } }];
  await fleet.cluster.patch(autoscaler, { status: { recommendation: { containerRecommendations } } }, "status");
  const evictions = () => fleet.writes.filter(({ change }) => change.do === "evict").length;
  await fleet.clock.advance(2 * HOUR - 2 * MINUTE);
  expect(evictions()).toBe(0);
  await fleet.clock.advance(10 * MINUTE);
  expect(evictions()).toBe(2);
});

const order = (fleet, given) => {
  const rollout = fleet.cluster.find("FleetRollout", "shop");
  const text = JSON.stringify({ revision: rollout.status.revision, by: "on-call", at: fleet.clock.now(), ...given });
  return fleet.cluster.patch(rollout, {
    metadata: { annotations: { [`wakeline.dev/order.${fleet.clock.time}`]: text } },
  });
};

test("a window holds a revision with no timeout, but no repair and no undo, and a hotfix may skip it", async () => {
  const fleet = fleetOf({ clusters: 2, modules: ["fleet", "stacks"] });
  const { cluster: hub, clock } = fleet;
  const publish = async (version) => {
    const stacks = [{ name: "s", namespace: "shop", sources: [{ objects: [configMap("c", { version })] }] }];
    const windows = [freeze("00:10", "05:00")];
    await hub.apply(ours("FleetRollout", "wakeline-system", "shop", { stacks, windows, onFailure: "Rollback" }));
    await clock.advance(HOUR);
  };
  const versions = () => fleet.clusters.map((cluster) => cluster.find("ConfigMap", "c")?.data.version).join();
  const rollout = () => hub.find("FleetRollout", "shop");
  await publish("1");
  const first = rollout().status.revision;
  await hub.delete(hub.find("ConfigMap", "c"));
  await publish("2");
  expect([versions(), condition(rollout()).message]).toEqual([
    "1,1",
    expect.stringContaining("sale forbids changes until 2026-01-01T05:00"),
  ]);
  await order(fleet, { verb: "promote", skipsWindows: true });
  await clock.advance(MINUTE);
  expect([versions(), rollout().status.orders]).toMatchObject(["2,2", [{ by: "on-call", skipsWindows: true }]]);
  await order(fleet, { verb: "undo", to: first });
  await publish("3");
  expect(versions()).toBe("1,1");
  await clock.advance(2 * HOUR + MINUTE);
  expect([versions(), rollout().status.phase]).toEqual(["3,3", "Complete"]);
});

test.each(["sources", "stacks"])(
  "a password in a rollout's %s reaches a wave after the reloads before, and a wrong one stops",
  async (where) => {
    const windows = [freeze("00:40:03", "02:00")];
    const fleet = fleetOf({
      clusters: 2,
      modules: ["fleet", "stacks", "restarts", "reloads"],
      fleetSettings: { windows },
    });
    const { cluster: staging, clock } = fleet;
    const publish = (password) => {
      const sources = [{ objects: [secret("db", { password }, { namespace: "shop" })] }];
      const content = where === "sources" ? { sources } : { stacks: [{ name: "s", namespace: "shop", sources }] };
      return staging.apply(ours("FleetRollout", "wakeline-system", "shop", { ...content, waves: [{ count: 1 }, {}] }));
    };
    const passwords = () => fleet.clusters.map((cluster) => atob(cluster.find("Secret", "db").data.password)).join();
    const rollout = () => staging.find("FleetRollout", "shop");
    const consumer = web("web", "shop", { annotations: { "wakeline.dev/reload": "true" } });
    consumer.spec.template.spec.containers[0].envFrom = [{ secretRef: { name: "db" } }];
    await publish("one");
    await clock.advance(MINUTE);
    await fleet.everywhere(consumer);
    await clock.advance(38 * MINUTE);
    // The window closes between the write and the reload.
    await publish("two");
    await clock.advance(HOUR);
    expect([passwords(), fleet.rolls(), rollout().status.phase]).toEqual(["two,one", [0, 0], "Progressing"]);
    await clock.advance(HOUR);
    expect([passwords(), fleet.rolls(), rollout().status.phase]).toEqual(["two,two", [1, 1], "Complete"]);
    breakNewPods(staging);
    await publish("wrong");
    await clock.advance(12 * MINUTE);
    expect([passwords(), condition(rollout())]).toMatchObject([
      "wrong,two",
      { reason: "Halted", message: expect.stringContaining("Reload shop/web") },
    ]);
  },
);

test("the history keeps 35 days, and forgets what is older", async () => {
  const fleet = fleetOf({ start: new Date("2026-02-06T00:00Z") });
  const shard = (day) =>
    configMap(
      `wakeline-restarts-${day}-0`,
      {},
      { namespace: "wakeline-system", labels: { "wakeline.dev/restart-history": day } },
    );
  await fleet.everywhere(web(), shard("2026-01-01"), shard("2026-01-02"));
  await fleet.everywhere(ours("Restart", "shop", "once", { selector, ttlAfterFinished: "1s" }));
  expect(fleet.cluster.all("ConfigMap").map(({ metadata }) => metadata.name.slice(18, 28))).toEqual([
    "2026-01-02",
    "2026-02-06",
  ]);
  expect([fleet.cluster.all("Restart"), await fleet.lines()]).toMatchObject([
    [],
    [{ workload: "StatefulSet/web", cause: "by hand" }],
  ]);
});
