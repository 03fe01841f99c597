import { expect } from "vitest";
import { ours, workload } from "../support/workloads.ts";
import { snapshot } from "./run.ts";

const configMap = (name, version) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { version } });

const publish =
  (objects, more) =>
  ({ cluster }) =>
    cluster.apply(
      ours("FleetRollout", "wakeline-system", "shop", {
        stacks: Object.entries(objects).map(([name, version]) => ({
          name,
          namespace: "shop",
          sources: [{ objects: [configMap(name, version)] }],
        })),
        timeout: "9h",
        ...more,
      }),
    );

const statusOf = ({ cluster }) => cluster.find("FleetRollout", "shop").status;

/** The resyncs make up for lost messages. */
const reach = (phase) => async (simulation) => {
  for (let rounds = 0; ; rounds++) {
    const { metadata, status } = simulation.cluster.find("FleetRollout", "shop");
    if (status?.phase === phase && status.observedGeneration === metadata.generation) return;
    if (rounds > 400) throw new Error(`the rollout stands at ${JSON.stringify(status)}`);
    await simulation.resync();
    await simulation.elapse(rounds % 2 ? 15_000 : 2000);
  }
};

const mayDelete = ({ kind, metadata }) => kind === "Secret" && metadata.name.startsWith("shop.revision-");
const end = ({ clusters }) => clusters.map((cluster) => snapshot(cluster, "FleetRollout", "Stack"));

/** The annotation goes once it has acted, as it would if a tool kept the object as it is in Git. */
async function abortOnce(simulation) {
  await reach("Soaking")(simulation);
  const rollout = simulation.cluster.find("FleetRollout", "shop");
  const mark = (value) =>
    simulation.cluster.patch(rollout, { metadata: { annotations: { "wakeline.dev/abort": value } } });
  await mark(rollout.status.revision);
  await reach("RolledBack")(simulation);
  await mark(null);
  // Long enough for any instance that had stalled.
  await simulation.clock.advance(600_000);
  simulation.isRolledBack = true;
}

const restores = {
  modules: ["fleet", "stacks"],
  clusters: 2,
  restores: ["FleetRollout"],
  setUp: publish({ web: "good" }),
  edits: [publish({ web: "bad" }, { waves: [{ count: 1, soak: "9h" }, {}] }), abortOnce],
  invariant: ({ isRolledBack }, { object }) =>
    isRolledBack && object.data?.version === "bad" && "an abandoned revision went out again",
  mayDelete,
  check(simulation) {
    expect(statusOf(simulation).phase).toBe("RolledBack");
    expect(simulation.clusters.map((cluster) => cluster.find("ConfigMap", "web").data.version)).toEqual([
      "good",
      "good",
    ]);
  },
  end,
};

const repairing = { onDrift: "Repair", prune: true, waves: [{ count: 1 }, {}] };

const repairs = {
  modules: ["fleet", "stacks"],
  clusters: 2,
  setUp: publish({ web: "1", old: "1" }, repairing),
  edits: [
    publish({ web: "2" }, repairing),
    reach("Complete"),
    ({ clusters: [, member] }) => member.delete(member.find("Stack", "web")),
    ({ cluster }) => cluster.patch(cluster.find("Stack", "web"), { spec: { vars: { ADDED: "by hand" } } }),
  ],
  mayDelete: (live) => mayDelete(live) || ["old", "old-source-001"].includes(live.metadata.name),
  check(simulation) {
    expect(statusOf(simulation).clusters.map(({ state }) => state)).toEqual(["Ready", "Ready"]);
    for (const cluster of simulation.clusters)
      expect(cluster.all("Stack").map(({ metadata, spec }) => [metadata.name, spec.vars])).toEqual([
        ["web", undefined],
      ]);
  },
  end,
};

const released =
  (image) =>
  ({ cluster }) => {
    const web = workload("StatefulSet", "shop", "web", { image, replicas: 2 });
    const labels = { "wakeline.dev/release": "batched" };
    const annotations = { "wakeline.dev/batches": "1,100%", "wakeline.dev/batch-timeout": "20m" };
    const objects = [{ ...web, metadata: { ...web.metadata, labels, annotations } }];
    const stacks = [{ name: "web", namespace: "shop", sources: [{ objects }] }];
    return cluster.apply(
      ours("FleetRollout", "wakeline-system", "shop", { stacks, timeout: "9h", onFailure: "Rollback" }),
    );
  };

const halts = {
  modules: ["fleet", "stacks", "releases"],
  setUp: released("web:1"),
  edits: [released("web:broken"), ({ clock }) => clock.advance(30 * 60_000), reach("RolledBack")],
  invariant: (_, { object: { kind, status } }) =>
    kind === "FleetRollout" &&
    status?.clusters?.some(({ state, revision }) => state === "Failed" && revision === status.completedRevision) &&
    "the good revision was blamed for the bad one's failure",
  mayDelete: ({ kind }) => kind === "BatchRelease" || kind === "Pod",
  end,
};

export const fleetScenarios = { "fleet-halts": halts, "fleet-restores": restores, "fleet-repairs": repairs };
