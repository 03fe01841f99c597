import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../../../infra/local/paths.ts";
import { rolloutAnnouncer } from "../../../../shared/controllers/fleet/announcer.ts";
import { WaveGates } from "../../../../shared/controllers/fleet/gating.ts";
import { troubleOf, visit } from "../../../../shared/controllers/fleet/member.ts";
import { advance } from "../../../../shared/controllers/fleet/progress.ts";
import { packContent } from "../../../../shared/controllers/fleet/revision.ts";
import { dueClusters, wakeTime } from "../../../../shared/controllers/fleet/schedule.ts";
import { hasStalled } from "../../../../shared/controllers/fleet/summary.ts";
import { planWaves } from "../../../../shared/controllers/fleet/waves.ts";
import { isBrokenPod } from "../../../../shared/controllers/stacks/health/health.ts";
import { copyOf, mayPrune } from "../../../../shared/controllers/stacks/rollout/copies.ts";
import { patched } from "../../../../shared/core/objects/object.ts";
import { formatYamlStream } from "../../../../shared/core/values/yaml.ts";
import { undoResult } from "../../../../shared/operations/rollout-result.ts";
import { ApiError, Unauthorized, Unreachable } from "../../../../shared/sdk/failures.ts";
import { wakeline } from "../../../support/cli.ts";
import { connector, customization, packageOf } from "../../../support/config-connector.ts";
import { gateOf, placeholder } from "../../../support/gates.ts";
import { condition, rendered } from "../../../support/offline.ts";
import { fleetOf, MINUTE_MS, pacingAt, simulation, states } from "../../../support/rollout-decisions.ts";
import { rolloutRequests } from "../../../support/rollout-requests.ts";
import { configMap, stackOf, web } from "../../../support/stacks.ts";

describe.each(["Complete", "RolledBack"])("a cluster of a rollout that is %s", (phase) => {
  const members = fleetOf(1);
  const rulesAt = (minutes) => pacingAt({}, members, minutes * MINUTE_MS);
  const atRest = {
    phase,
    opened: 1,
    passed: 1,
    completedRevision: "1-a",
    ...(phase === "Complete" ? { revision: "1-a" } : { revision: "2-b", abandoned: "it was undone" }),
    clusters: [{ name: "c0", wave: 1, state: "Ready", wantedRevision: "1-a", confirmedRevision: "1-a" }],
  };
  const degraded = (isAtWork) =>
    advance(atRest, new Map([["c0", { state: "Degraded", trouble: isAtWork ? "AtWork" : undefined }]]), rulesAt(0));
  function timers(status) {
    const state = hasStalled(status, rulesAt(0)) ? "failed" : "progressing";
    const readiness = { state, reason: phase === "Complete" ? "Degraded" : phase };
    return rolloutAnnouncer.news({ status }, readiness).filter(({ event }) => event === "Failed");
  }

  test("alarms nobody while its pods are only being replaced, until the timeout", () => {
    const busy = degraded(true);
    expect([states(busy), timers(busy), wakeTime(busy, rulesAt(0))]).toEqual([["Degraded"], [], rulesAt(15).now]);
    expect(timers(advance(busy, new Map(), rulesAt(15)))).toMatchObject([{ clusters: ["c0"] }]);
  });

  test("is told of at once when something has failed there", () => {
    expect(timers(degraded(false))).toMatchObject([{ clusters: ["c0"] }]);
  });
});

test("a pod that crashes is broken, and one that starts or waits for a node is not", () => {
  const reasons = [
    "CrashLoopBackOff",
    "ErrImagePull",
    "CreateContainerConfigError",
    "ContainerCreating",
    "Unschedulable",
  ];
  expect(reasons.filter(isBrokenPod)).toEqual(reasons.slice(0, 3));
});

describe("waves", () => {
  test("count is a running total in order of name, after the selectors", () => {
    const waves = [
      { clusterSelector: { matchLabels: { odd: "true" } }, count: 1 },
      { count: "50%" },
      { count: 2 },
      { count: 4 },
    ];
    const plan = planWaves({ waves }, [...fleetOf(5).reverse(), { name: "off", labels: {}, modules: {} }]);
    expect(plan.waves.map(({ clusters }) => clusters)).toEqual([["c1"], ["c0", "c2"], [], ["c3"]]);
    expect(plan.warnings).toEqual([
      "c4 is left out: it is in no wave",
      "off is left out: its module fleet is off",
      "wave 3 has no cluster",
    ]);
  });

  test("count is among the clusters that the wave selects", () => {
    const [odd, even] = ["true", "false"].map((value) => ({ matchLabels: { odd: value } }));
    const waves = [
      { clusterSelector: odd },
      { clusterSelector: even, count: 1 },
      { clusterSelector: even, count: "50%" },
      {},
    ];
    expect(planWaves({ waves }, fleetOf(7)).waves.map(({ clusters }) => clusters)).toEqual([
      ["c1", "c3", "c5"],
      ["c0"],
      ["c2"],
      ["c4", "c6"],
    ]);
  });

  test("a wave that is added to a completed revision waits for its approval, and no soak is repeated", () => {
    const first = { count: 1, soak: "10m" };
    const run = simulation({ waves: [first] }, fleetOf(2));
    run.settle("1", () => "Ready");
    run.time = 10 * MINUTE_MS;
    expect(run.settle("1", () => "Ready").phase).toBe("Complete");
    run.spec = { waves: [first, { approval: true }] };
    expect([run.settle("1", () => "Ready").phase, states(run.status)]).toEqual([
      "AwaitingApproval",
      ["Ready", "Pending"],
    ]);
    run.order({ verb: "promote", approves: 2 });
    expect(run.settle("1", () => "Ready")).toMatchObject({ phase: "Complete", revision: "1-1" });
  });

  test("a fleet that grows moves no cluster ahead of its approval", () => {
    const members = fleetOf(4);
    const run = simulation({ waves: [{ count: "25%" }, { approval: true }] }, members);
    run.settle("1", () => "Ready");
    members.push(...fleetOf(8).slice(4));
    expect(states(run.settle("1", () => "Ready")).filter((state) => state !== "Pending")).toEqual(["Ready"]);
  });

  test.each([
    [
      "is reported",
      (run) => [
        run.report("c0", { state: "Degraded" }),
        run.report("c0", { state: "Ready", readySince: new Date(run.time) }),
      ],
    ],
    ["came and went between two visits", (run) => run.report("c0", { state: "Ready", readySince: new Date(run.time) })],
  ])("a soak begins again after a failure that %s", (_, fail) => {
    const run = simulation({ waves: [{ count: 1, soak: "10m" }, {}] }, fleetOf(2));
    run.settle("1", () => "Ready");
    run.time = 6 * MINUTE_MS;
    fail(run);
    run.time = 15 * MINUTE_MS;
    expect([run.settle("1", () => "Ready").phase, run.wakeAt]).toEqual(["Soaking", new Date(16 * MINUTE_MS)]);
  });

  test("an order to end a soak is not lost to a check that fails once", () => {
    const run = simulation({ waves: [{ count: 1, soak: "10m" }, {}] }, fleetOf(2));
    run.settle("1", () => "Ready");
    run.order({ verb: "promote", endsSoak: 1 });
    run.pass("1", () => "Unreachable");
    run.time = run.wakeAt.getTime();
    run.pass("1", () => "Ready");
    expect(run.wakeAt).toEqual(new Date(run.time));
    expect(run.settle("1", () => "Ready").phase).toBe("Complete");
  });

  test("no cluster begins before the earlier waves are ready, nor beyond maxConcurrent, and all finish", () => {
    const wave = fc.record({ count: fc.nat(8), maxConcurrent: fc.integer({ min: 1, max: 3 }) });
    const property = fc.property(
      fc.integer({ min: 1, max: 8 }),
      fc.array(wave, { maxLength: 3 }),
      fc.array(fc.boolean()),
      (size, first, luck) => {
        const waves = [...first, { maxConcurrent: 2 }];
        const run = simulation({ waves }, fleetOf(size));
        const draws = luck.values();
        for (let passes = 0; passes < 50; passes++) {
          const { clusters } = run.pass("1", () => (draws.next().value ? "Updating" : "Ready"));
          const updating = clusters.filter(({ state }) => state === "Updating");
          for (const entry of updating) {
            expect(updating.length).toBeLessThanOrEqual(waves[entry.wave - 1].maxConcurrent);
            expect(clusters.filter((other) => other.wave < entry.wave && other.state !== "Ready")).toEqual([]);
          }
        }
        expect([run.status.phase, run.wakeAt]).toEqual(["Complete", undefined]);
      },
    );
    fc.assert(property, { seed: 8, numRuns: 200 });
  });

  test("a confirmed cluster is read again only when its soak ends", () => {
    const run = simulation({ waves: [{ count: 1, soak: "10m" }, {}] }, fleetOf(2));
    expect([run.settle("1", () => "Ready").phase, run.visits, run.wakeAt]).toEqual([
      "Soaking",
      ["c0"],
      new Date(10 * MINUTE_MS),
    ]);
    run.time = 10 * MINUTE_MS;
    expect([run.settle("1", () => "Ready").phase, run.visits]).toEqual(["Complete", ["c0", "c0", "c1"]]);
  });

  test("a notice has the hub read its sender, and only such others as are new or overdue", () => {
    const rules = pacingAt({}, [], 20 * MINUTE_MS);
    const updating = (name, minute, message) => {
      const since = new Date(minute * MINUTE_MS).toISOString();
      return { name, state: "Updating", wantedRevision: "1", since, message };
    };
    const clusters = [
      updating("sender", 19, "waits"),
      updating("quiet", 19, "waits"),
      updating("new", 19, undefined),
      updating("overdue", 1, "waits"),
    ];
    expect(dueClusters({ revision: "1", clusters }, rules, { senders: ["sender"] })).toEqual([
      "sender",
      "new",
      "overdue",
    ]);
    expect(dueClusters({ revision: "1", clusters }, rules)).toHaveLength(4);
  });

  test.each([false, true])("requests grow linearly with the clusters (one by one: %s)", async (staggered) => {
    const [few, many] = [await rolloutRequests(8, { staggered }), await rolloutRequests(80, { staggered })];
    expect(many / few).toBeLessThan(12);
  });

  test("an edit starts again at the first wave", () => {
    const run = simulation({ waves: [{ count: 1 }, {}] }, fleetOf(2));
    run.settle("1", (name) => (name === "c0" ? "Ready" : "Updating"));
    expect(states(run.settle("2", () => "Updating"))).toEqual(["Updating", "Pending"]);
  });
});

describe("failure", () => {
  const spec = { waves: [{ count: 2 }, {}], onFailure: "Rollback" };
  const completed = (more) => {
    const run = simulation({ ...spec, ...more }, fleetOf(3));
    run.settle("1", () => "Ready");
    return run;
  };

  test("an unreachable cluster holds its wave, and causes a rollback only after the timeout", () => {
    const run = completed();
    const see = (name) => (name === "c0" ? "Unreachable" : "Ready");
    expect(run.settle("2", see)).toMatchObject({ phase: "Progressing", passed: 0 });
    run.time = 15 * MINUTE_MS;
    expect([run.settle("2", see).phase, run.status.clusters.map(({ wantedRevision }) => wantedRevision)]).toEqual([
      "RollingBack",
      ["1-1", "1-1", "1-1"],
    ]);
    run.time = run.wakeAt.getTime();
    expect(run.settle("2", () => "Ready").phase).toBe("RolledBack");
  });

  test.each(["Ready", "Drifted", "Unreachable"])("a rollback checks a cluster that it never reached: %s", (state) => {
    const run = completed();
    const see = (name, revision) => (name === "c2" ? state : revision === "2" ? "Failed" : "Ready");
    const passes = Array.from({ length: 5 }, () => run.pass("2", see));
    expect(states(passes.find(({ phase }) => phase === "RolledBack"))).toEqual(["Ready", "Ready", state]);
  });

  test("a write that meets a starting webhook fails nothing, and is tried again within a second", () => {
    const rules = pacingAt(spec, fleetOf(3), 0);
    const trouble = troubleOf(new ApiError(500, "failed calling webhook"));
    const begun = completed().pass("2", () => "Updating");
    const next = advance(begun, new Map([["c0", trouble]]), rules);
    expect([next.phase, wakeTime(next, rules)]).toEqual(["Progressing", new Date(1000)]);
  });

  test("failures within the threshold are tolerated", () => {
    expect(completed({ failureThreshold: 1 }).settle("2", (name) => (name === "c0" ? "Failed" : "Ready")).phase).toBe(
      "Complete",
    );
  });

  test.each(["Failed", "Unreachable"])(
    "no threshold carries a revision past a wave whose every cluster is %s",
    (state) => {
      const run = completed({ failureThreshold: 5, onFailure: "Halt" });
      run.settle("2", () => state);
      run.time = 20 * MINUTE_MS;
      expect([run.settle("2", () => state).phase, states(run.status)]).toEqual(["Halted", [state, state, "Pending"]]);
    },
  );

  test("a failure that a cluster reported ends when it is at work again, and a timeout does not", () => {
    const run = completed({ onFailure: "Halt" });
    run.settle("2", (name) => (name === "c0" ? "Failed" : "Updating"));
    run.time = 60 * MINUTE_MS;
    expect(states(run.settle("2", () => "Updating"))).toEqual(["Updating", "Failed", "Pending"]);
  });

  test("a cluster that an abort has not reached is listed with what it runs, and returns although new content has come", () => {
    const run = completed({ waves: [{ count: 1 }, { count: 2, soak: "1h" }, {}] });
    run.time = 60 * MINUTE_MS;
    run.settle("1", () => "Ready");
    run.settle("2", () => "Ready");
    run.order({ verb: "abort" });
    run.settle("2", (name) => (name === "c1" ? "Unreachable" : "Ready"));
    expect(run.status.clusters[1]).toMatchObject({ revision: "2-2", wantedRevision: "1-1" });
    run.time += MINUTE_MS;
    run.settle("3", (name) => (name === "c0" ? "Updating" : "Ready"));
    expect(run.status.clusters[1]).toMatchObject({ state: "Pending", revision: "1-1" });
  });

  test("an edit of the waves does not take the watch off a cluster that has the revision", () => {
    const run = completed();
    run.settle("2", () => "Updating");
    run.spec = { ...spec, waves: [{ count: 2, approval: true }, {}] };
    expect(run.settle("2", () => "Updating").phase).toBe("AwaitingApproval");
    run.time = 15 * MINUTE_MS;
    expect(run.settle("2", (_, content) => (content === "2" ? "Updating" : "Ready")).phase).toBe("RolledBack");
  });

  test("a paused cluster holds its wave and never times out", () => {
    const run = completed();
    run.settle("2", () => "Paused");
    run.time = 600 * MINUTE_MS;
    expect(run.settle("2", () => "Paused").phase).toBe("Progressing");
  });

  test("with no completed revision it halts, and goes on if the cluster recovers", () => {
    const run = simulation(spec, fleetOf(3));
    expect(run.settle("1", () => "Failed").phase).toBe("Halted");
    expect(run.settle("1", () => "Ready").phase).toBe("Complete");
  });

  test.each([
    [new ApiError(403, "forbidden"), "Refused"],
    [new Unauthorized("401"), "Refused"],
    [new Unreachable("no answer"), "Unreachable"],
  ])("a check that meets %s shows as %s", async (error, state) => {
    const cluster = { get: () => Promise.reject(error) };
    expect(await visit(() => cluster, { onlyChecks: true }, { after: () => () => {} })).toMatchObject({ state });
  });

  test("a cluster that does not answer is given up long before a request would time out", async () => {
    const delays = [];
    const clock = {
      after(delayMs, run) {
        delays.push(delayMs);
        run();
        return () => {};
      },
    };
    expect(await visit(() => ({ get: () => new Promise(() => {}) }), {}, clock)).toMatchObject({
      state: "Unreachable",
    });
    expect(delays[0]).toBeLessThan(5000);
  });
});

test("an undo has succeeded once every cluster is ready with its revision, whatever the rollout said before", () => {
  const result = (status, entry) =>
    undoResult(
      {
        status: {
          revision: "2-b",
          completedRevision: "1-a",
          abandoned: "it was undone",
          clusters: [{ wantedRevision: "1-a", ...entry }],
          ...status,
        },
        readiness: { state: "failed", reason: "InvalidInput" },
      },
      { revision: "2-b", to: "1-a" },
    ).state;
  const back = { phase: "RolledBack" };
  expect([
    result({ phase: "RollingBack" }, { state: "Updating" }),
    result(back, { state: "Ready" }),
    result(back, { state: "Drifted" }),
    result({ phase: "Progressing", revision: "3-c", abandoned: undefined }, { state: "Ready" }),
  ]).toEqual(["progressing", "ready", "failed", "failed"]);
});

describe("prune", () => {
  const stamp = { rollout: "shop", revision: "1-a", isRollback: false };
  const inShop = { namespace: "shop" };
  const created = (object, by = stamp) => copyOf(object, undefined, by).object;
  const pruned = (...left) => left.filter((live) => mayPrune(live, "shop")).map(({ metadata }) => metadata.name);

  test("deletes only what the rollout created, and no Stack has adopted", () => {
    const made = created(configMap("made", {}, inShop));
    const found = configMap("found", {}, inShop);
    const labels = { "wakeline.dev/stack": "app", "wakeline.dev/stack-namespace": "shop" };
    expect(
      pruned(
        made,
        copyOf(found, found, stamp).object,
        created(configMap("another-rollouts", {}, inShop), { ...stamp, rollout: "other" }),
        patched(made, { metadata: { name: "duplicate" } }),
        created(configMap("adopted", {}, { ...inShop, labels })),
      ),
    ).toEqual(["made"]);
  });
});

describe("a wave's gate, where the rollout has several namespaces", () => {
  /** `homes` are the namespaces that have the Gate. Only `bad` has errors. */
  async function judged(stacks, homes) {
    const query = `errors{namespace="${placeholder("NAMESPACE")}"}`;
    const reader = { get: async ({ namespace }) => (homes.includes(namespace) ? gateOf(namespace, query) : undefined) };
    const request = async ({ body }) => {
      const data = { resultType: "scalar", result: [0, body.includes("bad") ? "1" : "0"] };
      return { status: 200, body: Buffer.from(JSON.stringify({ status: "success", data })) };
    };
    const { revision } = packContent(
      {
        given: { objects: [] },
        stacks: stacks.map(([namespace, targetNamespace]) => ({
          name: "shop",
          namespace,
          spec: { targetNamespace },
          parts: [],
        })),
      },
      "",
    );
    const gates = new WaveGates(
      { revision: "1-a" },
      { plan: "a", timeoutMs: MINUTE_MS, waves: [{ number: 1, gates: ["errors"] }] },
      { cluster: reader, fleet: { open: () => reader }, outside: { request }, now: new Date(0) },
    );
    const member = { name: "c0", prometheus: { url: "http://prometheus.test" } };
    return gates.judge({ state: "Ready" }, { wave: 1, wantedRevision: "1-a" }, member, revision);
  }

  test("waits anew once a cluster has stopped being ready, but not when it was only out of reach", async () => {
    const entry = { gates: [{ name: "errors", state: "Measuring", nextAt: "2026-01-01T00:00:00.000Z" }] };
    const after = async (state) => (await new WaveGates({}, {}, {}).judge({ state }, entry)).gates ?? entry.gates;
    expect((await after("Updating"))[0].nextAt).toBeUndefined();
    expect(await after("Unreachable")).toEqual(entry.gates);
  });

  test("is measured in each that has one of that name", async () => {
    expect(await judged([["a"], ["bad"]], ["a", "bad"])).toMatchObject({
      state: "Failed",
      message: expect.stringContaining("gate bad/errors failed"),
    });
  });

  test("from the hub measures where the Stack's objects are, and never the hub's namespace in their place", async () => {
    expect((await judged([["a", "bad"]], ["wakeline-system"])).state).toBe("Failed");
    expect(await judged([["a"], ["bad"]], ["wakeline-system"])).toMatchObject({
      state: "Measuring",
      message: expect.stringContaining("NAMESPACE has no value"),
    });
  });
});

describe("in a member", () => {
  const stamp = (revision, more) => ({
    labels: { "wakeline.dev/rollout": "shop", part: "shop" },
    annotations: { "wakeline.dev/revision": revision, ...more },
  });
  const source = (name, metadata, object = configMap(`from-${name}`)) =>
    configMap(name, { a: formatYamlStream([object]) }, metadata);
  const stack = (metadata) =>
    stackOf([], { sources: [{ configMap: { selector: { matchLabels: { part: "shop" } } } }] }, metadata);

  test("a Stack renders no mixture of two revisions", async () => {
    const { find } = await rendered([stack(stamp("1")), source("a", stamp("2")), source("b", stamp("1"))]);
    expect([condition(find("Stack")).reason, find("ConfigMap", "from-a"), find("ConfigMap", "from-b")]).toEqual([
      "MixedRevisions",
      undefined,
      undefined,
    ]);
  });

  test("a Stack ignores a source that its rollout left behind, and is ready with the revision", async () => {
    const { find } = await rendered([
      stack(stamp("2")),
      source("a", stamp("2")),
      source("b", stamp("1", { "wakeline.dev/left-behind": "true" })),
    ]);
    expect([find("Stack").status.readyRevision, find("Stack").status.inventory.map(({ name }) => name)]).toEqual([
      "2",
      ["from-a"],
    ]);
  });

  test("an earlier revision is forgotten, and the present one does not count while a workload is not ready", async () => {
    const { find } = await rendered([
      { ...stack(stamp("2")), status: { readyRevision: "1" } },
      source("a", stamp("2"), web()),
    ]);
    expect(find("Stack").status.readyRevision).toBeUndefined();
  });
});

describe("offline", () => {
  const rollout = (objects) => ({
    apiVersion: "wakeline.dev/v1alpha1",
    kind: "FleetRollout",
    metadata: { name: "shop", namespace: "wakeline-system" },
    spec: { sources: [{ objects }] },
  });

  test.each([
    ["put it in a Stack", [web()]],
    ["put it in a Stack", [rollout([])]],
    ["metadata.namespace is required", [configMap("a")]],
    ["it is in the rollout already", [configMap("a", {}, { namespace: "x" }), configMap("a", {}, { namespace: "x" })]],
  ])("bad input writes nothing: %s", async (cause, objects) => {
    const result = await rendered([rollout(objects)]);
    expect([result.objects.length, condition(result.objects[0]).message]).toEqual([1, expect.stringContaining(cause)]);
  });

  test.each([
    [3, "Complete"],
    [0, "Halted"],
  ])("a Config Connector customization with %i replicas leaves its rollout %s", async (replicas, phase) => {
    const sizing = customization("ControllerResource", "cnrm-webhook-manager", { replicas });
    const { find } = await rendered([rollout([...packageOf(), connector(), sizing])]);
    expect(find("FleetRollout").status.phase).toBe(phase);
  });

  test.each([
    [undefined, "Complete"],
    [{ "pod-security.kubernetes.io/enforce": "privileged" }, "Halted"],
  ])("a Stack whose sources hold its Namespace with the labels %j is %s", async (labels, phase) => {
    const objects = [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels } }, configMap("a")];
    const stacks = [{ name: "shop", namespace: "shop", sources: [{ objects }] }];
    const { find } = await rendered([{ ...rollout([]), spec: { stacks } }]);
    expect(find("FleetRollout").status.phase).toBe(phase);
  });

  test("the example renders without a failure", async () => {
    const { code, stdout } = await wakeline(["render", "--strict", "-f", packagePath("examples/fleet/rollout.yaml")]);
    expect([code, stdout.includes("\n    kind: Deployment")]).toEqual([0, true]);
  });
});
