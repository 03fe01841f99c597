import { describe, expect, test } from "vitest";
import { advance, degradedClusters } from "../../../../shared/controllers/fleet/progress.ts";
import { intentOfRequest } from "../../../../shared/operations/rollout-orders.ts";
import { seeded } from "../../../../shared/simulation/random.ts";
import { fleetOf, MINUTE_MS, pacingAt, simulation, states } from "../../../support/rollout-decisions.ts";

const ready = () => "Ready";
const updating = () => "Updating";

describe("maxConcurrent", () => {
  const spec = { waves: [{ maxConcurrent: 1 }], failureThreshold: 1 };

  test("counts a cluster that was lost in the middle of its update, until the timeout", () => {
    const run = simulation(spec, fleetOf(2));
    run.settle("1", updating);
    const see = (name) => (name === "c0" ? "Unreachable" : "Updating");
    expect(states(run.settle("1", see))).toEqual(["Unreachable", "Pending"]);
    run.time = 15 * MINUTE_MS;
    expect(states(run.settle("1", see))).toEqual(["Unreachable", "Updating"]);
  });

  test.each([
    ["never got the revision", ["Unreachable"]],
    ["was lost after it was ready", ["Updating", "Ready", "Unreachable"]],
    ["has failed", ["Updating", "Failed"]],
  ])("does not count a cluster that %s", (_, history) => {
    const members = fleetOf(3);
    const run = simulation(spec, members);
    run.pass("1", updating);
    for (const state of history) run.report("c0", { state, revision: state === "Unreachable" ? undefined : "1-1" });
    expect(states(run.status)).toEqual([history.at(-1), "Updating", "Pending"]);
    expect(states(run.report("c1", { state: "Ready", revision: "1-1" }))[2]).toBe("Updating");
  });
});

describe("a window", () => {
  const freeze = (from, until) => ({ kind: "Deny", from: `1970-01-01T${from}:00Z`, until: `1970-01-01T${until}:00Z` });
  const held = ({ clusters }) => clusters.filter(({ isHeld }) => isHeld).map(({ name }) => name);

  test("holds only the clusters whose turn has come, and lets them begin when it ends", () => {
    const run = simulation({ waves: [{ count: 1 }, {}], windows: [freeze("00:00", "01:00")] }, fleetOf(2));
    run.settle("1", ready);
    expect([held(run.status), run.visits, run.wakeAt]).toEqual([["c0"], [], new Date(60 * MINUTE_MS)]);
    run.time = 60 * MINUTE_MS;
    expect(run.settle("1", ready).phase).toBe("Complete");
  });

  test("lets an update that has begun finish, and makes a cluster that it could not reach wait for the next", () => {
    const run = simulation({ windows: [freeze("00:05", "01:00")] }, fleetOf(2));
    const see = (name) => (name === "c0" ? "Updating" : "Unreachable");
    run.settle("1", see);
    run.time = 6 * MINUTE_MS;
    expect([states(run.settle("1", see)), held(run.status)]).toEqual([["Updating", "Pending"], ["c1"]]);
    run.settle("1", ready);
    run.time = 60 * MINUTE_MS;
    expect(states(run.settle("1", ready))).toEqual(["Ready", "Ready"]);
  });
});

describe("a soak", () => {
  const spec = { waves: [{ count: 1, soak: "10m" }, {}] };
  const atItsEnd = (report, options) => {
    const soaking = simulation(spec, fleetOf(2)).settle("1", ready);
    const reports = new Map([["c0", { state: "Ready", ...report }]]);
    return advance(soaking, reports, pacingAt(spec, fleetOf(2), 10 * MINUTE_MS), options).passed;
  };

  test("ends only on a fresh answer that shows no break", () => {
    expect({
      unbroken: atItsEnd({}),
      broken: atItsEnd({ readySince: new Date(6 * MINUTE_MS) }),
      unanswered: atItsEnd({ isAwaited: true }),
      notAsked: atItsEnd({}, { hasRechecked: false }),
    }).toEqual({ unbroken: 1, broken: 0, unanswered: 0, notAsked: 0 });
  });
});

describe("a cluster that becomes unhealthy after its wave", () => {
  const spec = { waves: [{ count: 1 }, { count: 2 }, {}] };

  test("keeps the next wave from beginning, and halts the rollout after the timeout", () => {
    const run = simulation(spec, fleetOf(3));
    run.settle("1", (name) => (name === "c0" ? "Ready" : "Updating"));
    run.report("c0", { state: "Degraded" });
    run.report("c1", { state: "Ready" });
    expect([run.status.phase, states(run.status)]).toEqual(["Progressing", ["Degraded", "Ready", "Pending"]]);
    run.time = 15 * MINUTE_MS;
    expect(run.report("c0", { state: "Degraded" }).phase).toBe("Halted");
  });

  test("holds nothing once every wave has passed", () => {
    const run = simulation(spec, fleetOf(3));
    run.settle("1", ready);
    expect(degradedClusters(run.report("c0", { state: "Degraded" }), pacingAt(spec, fleetOf(3), 0))).toEqual([]);
  });
});

test("a wave that is added to a completed revision is not complete until its clusters are ready", () => {
  const run = simulation({ waves: [{ count: 1 }] }, fleetOf(2));
  run.settle("1", ready);
  run.spec = { waves: [{ count: 1 }, {}] };
  expect(run.settle("1", (name) => (name === "c0" ? "Ready" : "Updating")).phase).toBe("Progressing");
});

describe("after an abort", () => {
  const aborted = () => {
    const run = simulation({ waves: [{ count: 1, maxConcurrent: 1 }, {}] }, fleetOf(2));
    run.settle("1", ready);
    run.settle("2", updating);
    run.order({ verb: "abort" });
    return run;
  };

  test("the rollback is not over until a cluster that kept the old revision is seen to be well", () => {
    const run = aborted();
    run.report("c0", { state: "Updating" });
    expect(run.report("c0", { state: "Ready" }).phase).toBe("RollingBack");
    expect(run.report("c1", { state: "Updating" }).phase).toBe("RollingBack");
    expect(run.report("c1", { state: "Ready" }).phase).toBe("RolledBack");
  });

  test("a fix does not wait until the first wave has finished rolling back", () => {
    const run = aborted();
    run.settle("2", updating);
    expect(run.settle("3", updating).clusters[0].wantedRevision).toBe("3-3");
  });
});

test("an undo after a rollback says which revision it leaves, and the failed one keeps its cause", () => {
  const run = simulation({ onFailure: "Rollback" }, fleetOf(1));
  for (const version of ["1", "2", "3"]) run.settle(version, (_, wanted) => (wanted === "3" ? "Failed" : "Ready"));
  const { cause } = run.status.history.at(-1);
  expect(cause).toContain("why");
  const report = { live: { metadata: { name: "web" } }, status: run.status };
  const { order, said } = intentOfRequest(report, { verb: "undo" });
  expect(said).toMatch(/^returning to revision 1-1 from 2-2, since the latest was already given up; 3-3 stays out/);
  run.order(order);
  expect(run.settle("3", ready)).toMatchObject({
    phase: "RolledBack",
    completedRevision: "1-1",
    abandoned: cause,
    history: [{ outcome: "Completed" }, { isUndone: true }, { outcome: "Abandoned", cause }],
  });
});

test.each(Array.from({ length: 40 }, (_, seed) => seed))(
  "seed %i: once a rollout rests, another look at its ready clusters changes nothing in its status",
  (seed) => {
    const { between, chance, pick } = seeded(seed);
    const wave = () => ({ maxConcurrent: pick([1, 2, undefined]), soak: pick(["1m", undefined]) });
    const waves = [...Array.from({ length: between(0, 2) }, (_, index) => ({ ...wave(), count: index + 1 })), wave()];
    const run = simulation({ waves }, fleetOf(between(3, 5)));
    const arrived = new Set();
    const inItsOwnTime = (name, version) => {
      if (chance(0.5)) arrived.add(`${name} ${version}`);
      return arrived.has(`${name} ${version}`) ? "Ready" : "Updating";
    };
    const restsIn = (phase, content) => {
      for (let turn = 0; turn < 200 && run.pass(content, inItsOwnTime).phase !== phase; turn++) run.time += 10_000;
      const rested = run.status;
      expect(rested.phase).toBe(phase);
      for (const { name, revision } of rested.clusters) run.report(name, { state: "Ready", revision, message: "why" });
      expect(run.status).toEqual(rested);
    };
    restsIn("Complete", "1");
    run.pass("2", pick([ready, updating]));
    if (run.status.phase !== "Complete") run.order({ verb: "abort" });
    restsIn(run.status.abandoned ? "RolledBack" : "Complete", "2");
  },
);
