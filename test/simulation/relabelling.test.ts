import { describe, expect, onTestFinished, test } from "vitest";
import { PLACEMENT } from "../../shared/core/objects/rollout-metadata.ts";
import { condition } from "../support/offline.ts";
import { ours, workload } from "../support/workloads.ts";
import { rollouts } from "./run.ts";
import { Simulation } from "./simulation.ts";

const only = (env) => ({ matchLabels: { env } });
const IN_WAVES = { waves: [{ clusterSelector: only("staging") }, { clusterSelector: only("prod") }] };
const containers = [{ name: "app", image: "${REGISTRY?}/web:prod" }];
const STACK = {
  sources: [{ objects: [workload("StatefulSet", "shop", "web", { image: "${REGISTRY?}/web:plain" })] }],
  overrides: [{ clusterSelector: only("prod"), target: { kind: "StatefulSet" }, containers }],
};
const AS_ENTRY = { stacks: [{ name: "web", namespace: "shop", ...STACK }] };
const NAMESPACE = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
const AS_OBJECT = { sources: [{ objects: [NAMESPACE, ours("Stack", "shop", "web", STACK)] }] };

describe.each([
  ["is reached", [], AS_ENTRY],
  ["dials out", [1], AS_ENTRY],
  ["gets its Stack among the rollout's own sources", [], AS_OBJECT],
])("a cluster that %s", (_, dialOut, content) => {
  async function deployed(pacing = IN_WAVES) {
    const simulation = new Simulation({ modules: ["fleet", "stacks"], clusters: 2, dialOut, resyncMs: 1e10 });
    onTestFinished(() => simulation.stop());
    const [hub, shop] = simulation.clusters;
    Object.assign(hub.member, { labels: { env: "staging" }, vars: { REGISTRY: "old" } });
    Object.assign(shop.member, { labels: { env: "prod" }, vars: { REGISTRY: "old" } });
    const settle = () => simulation.clock.advance(60_000);
    const apply = (more) =>
      hub.apply(ours("FleetRollout", "wakeline-system", "shop", { ...content, ...more })).then(settle);
    await apply(pacing);
    const rollout = () => hub.find("FleetRollout", "shop");
    const stack = () => shop.find("Stack", "web");
    return {
      ...{ apply, rollout, stack },
      patchStack: (patch) => shop.patch(stack(), patch).then(settle),
      /** The cluster's state, its image, and how often its workload has rolled. */
      standing: () => [
        rollout().status.clusters.find(({ name }) => name === "c1").state,
        shop.find("StatefulSet", "web").spec.template.spec.containers[0].image,
        rollouts(shop, "web"),
      ],
      async edit(entry) {
        Object.assign(shop.member, entry);
        await simulation.resync();
        await settle();
      },
    };
  }

  test.each([
    ["waves", IN_WAVES, "Left"],
    // A rollout with no cluster at all stands still.
    ["rollout, which has no other", { clusterSelector: only("prod") }, "Ready"],
  ])("keeps its overrides when a misspelt label takes it out of the %s", async (_, pacing, state) => {
    const { edit, standing, stack } = await deployed(pacing);
    await edit({ labels: { env: "production" } });
    expect([standing(), stack().status.warnings]).toEqual([
      [state, "old/web:prod", 0],
      [expect.stringContaining("no longer match its rollout")],
    ]);
    await edit({ labels: { env: "prod" } });
    expect([standing(), stack().status.warnings]).toEqual([["Ready", "old/web:prod", 0], undefined]);
  });

  test("follows its new labels after it has left, once the annotation is removed", async () => {
    const { edit, standing, patchStack } = await deployed();
    await edit({ labels: { env: "lab" } });
    await patchStack({ metadata: { annotations: { [PLACEMENT]: null } } });
    expect(standing()).toEqual(["Left", "old/web:plain", 1]);
  });

  test("follows its new labels when a wave comes to select them", async () => {
    const { edit, standing, apply } = await deployed();
    await edit({ labels: { env: "lab" } });
    await apply({ waves: [...IN_WAVES.waves, { clusterSelector: only("lab") }] });
    expect(standing()).toEqual(["Ready", "old/web:plain", 1]);
  });

  test("rolls once for new labels and vars that keep it in the rollout", async () => {
    const { edit, standing, rollout } = await deployed();
    await edit({ labels: { env: "staging" }, vars: { REGISTRY: "new" } });
    expect([standing(), condition(rollout()).status]).toEqual([["Ready", "new/web:plain", 1], "True"]);
  });

  test("does not drift for a new label, although its Stack was once edited and put back", async () => {
    const { edit, standing, patchStack, stack } = await deployed();
    const { overrides } = stack().spec;
    await patchStack({ spec: { overrides: overrides.map((override) => ({ ...override, name: "by-hand" })) } });
    expect(standing()[0]).toBe("Drifted");
    await patchStack({ spec: { overrides } });
    await edit({ labels: { env: "prod", team: "a" } });
    expect(standing()).toEqual(["Ready", "old/web:prod", 0]);
  });
});
