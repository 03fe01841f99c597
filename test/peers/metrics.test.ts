import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Emulator } from "../../infra/local/emulator.ts";
import { createOutside } from "../../shared/adapters/outside/outside.ts";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { patched } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { prometheusOf } from "../../shared/sdk/prometheus.ts";
import { wakeline } from "../support/cli.ts";
import { gateOf, OF_NEW_PODS } from "../support/gates.ts";
import { describeWith } from "../support/peers.ts";
import { imageOf, workload as released } from "../support/releases.ts";
import { container, resourcesOf, workload as sized, vpa } from "../support/sizing.ts";
import { ours } from "../support/workloads.ts";
import { eventually, TestCluster } from "../support/world.ts";
import { seriesName, TestPrometheus } from "./prometheus.ts";

const MI = 2 ** 20;

/** None of these pods exists any more. Only the first three are those of `web` in dev-1. */
const HISTORY = [
  ["dev-1", "web-5d8c7b9f64-b2b2b", { fromDays: 8, untilDays: 3, cores: 0.5, bytes: 1000 * MI }],
  ["dev-1", "web-7f9c6d5b48-c4c4c", { fromDays: 3, cores: 0.5, bytes: 1000 * MI }],
  ["dev-1", "web-7f9c6d5b48-d5d5d", { fromDays: 3, cores: 0.2, bytes: 400 * MI }],
  ["dev-1", "web-api-6b7c8d9f54-f6f6f", { fromDays: 8, cores: 3, bytes: 3000 * MI }],
  ["dev-2", "web-7f9c6d5b48-g7g7g", { fromDays: 8, cores: 7, bytes: 7000 * MI }],
  ["dev-1", "fresh-7f9c6d5b48-h8h8h", { fromDays: 0.1, cores: 1, bytes: 100 * MI }],
].map(([cluster, pod, usage]) => ({ labels: { cluster, namespace: "sized", pod, container: "app" }, ...usage }));

/** The ends of the buckets of 0.5 cores and 1,000 MiB, and 15%. */
const TARGET = { cpu: "587m", memory: "1238659775" };

function suite(programs) {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-metrics-"));
  const prometheus = new TestPrometheus(programs, dir);
  let emulator;
  let [first, second] = [];

  /** A pod fails ten requests a second if its image is tagged `failing`, or `failing-in-` its cluster. */
  async function errorCounters() {
    const lines = [first, second].map(async ({ name: cluster, list }) =>
      (await list(kinds.Pod)).map((pod) => {
        const { namespace, name, creationTimestamp } = pod.metadata;
        const fails = [":failing", `:failing-in-${cluster}`].some((tag) => imageOf(pod).endsWith(tag));
        const errors = fails ? (Date.now() - Date.parse(creationTimestamp)) / 100 : 0;
        return `${seriesName("http_errors_total", { cluster, namespace, pod: name })} ${errors}`;
      }),
    );
    return (await Promise.all(lines)).flat();
  }

  beforeAll(async () => {
    await prometheus.prepare(HISTORY, errorCounters);
    const configure = (member) => ({
      ...member,
      modules: { stacks: {}, releases: {}, fleet: {}, sizing: {} },
      prometheus: { url: prometheus.url, labels: { cluster: member.name } },
    });
    emulator = new Emulator({ dir, clusters: 2, configure, progress() {} });
    await Promise.all([emulator.start(), prometheus.start()]);
    [first, second] = emulator.names.map((name) => new TestCluster(name, emulator.kubeconfig));
  });
  afterAll(async () => {
    await Promise.all([emulator?.stop(), prometheus.stop()]);
    rmSync(dir, { recursive: true, force: true });
  });

  const cli = (...args) => wakeline(args, { env: { WAKELINE_FLEET: emulator.services.fleetFile } });
  const podsIn = async (k8s, namespace) =>
    (await k8s.list(kinds.Pod, namespace)).filter((pod) => !pod.metadata.deletionTimestamp);
  const imagesIn = async (k8s, namespace) => (await podsIn(k8s, namespace)).map(imageOf).sort();
  const allOn = (k8s, namespace, image) =>
    eventually(
      `four pods of ${image}`,
      async () => String(await imagesIn(k8s, namespace)) === String(Array(4).fill(image)),
    );

  const errorGate = (namespace) =>
    gateOf(namespace, `sum(rate(http_errors_total${OF_NEW_PODS}[5s]))`, { interval: "1s", count: 2 });
  const web = (namespace, image, pace) =>
    patched(released("Deployment", namespace, image, pace), { spec: { replicas: 4 } });
  const gatedWeb = (namespace, image, pace) => web(namespace, image, { "batch-gates": "errors", ...pace });

  function rolloutOf(name, objects, spec) {
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    const sources = [{ objects: [home, ours("Stack", name, "shop", { sources: [{ objects }] })] }];
    return ours("FleetRollout", "wakeline-system", name, { sources, waves: [{ count: 1 }, {}], ...spec });
  }
  async function roll(rollout, phase) {
    await first.apply(rollout);
    return first.until(
      rollout,
      ({ status, metadata }) => status?.observedGeneration === metadata.generation && status.phase === phase,
    );
  }

  /** Applies a workload, and waits until the release of its new template is over or has stopped. */
  async function releaseTo(workload) {
    await first.apply(workload);
    return releaseStatus(workload.metadata.namespace);
  }
  const releaseStatus = (namespace, ...flags) =>
    cli("release", "status", "deployment/web", "-n", namespace, "--cluster", "dev-1", ...flags);
  async function settled(workload) {
    await first.apply(errorGate(await first.namespace(workload.metadata.namespace)), workload);
    await first.until(
      workload,
      ({ status, metadata }) => status.readyReplicas === 4 && metadata.annotations["wakeline.dev/released-template"],
    );
  }

  describe.concurrent("gates", () => {
    test("a release whose pods are ready but fail requests stops at its first batch, and never reaches the second wave", async () => {
      const name = "shop";
      await roll(rolloutOf(name, [web(name, "web:1", {})]), "Complete");
      await roll(rolloutOf(name, [gatedWeb(name, "web:2"), errorGate(name)]), "Complete");
      const { status } = await roll(rolloutOf(name, [gatedWeb(name, "web:failing"), errorGate(name)]), "Halted");
      expect(status.clusters).toMatchObject([
        { state: "Failed", message: expect.stringContaining("gate errors failed") },
        { state: "Pending" },
      ]);
      const { code, stdout } = await releaseStatus(name);
      expect(stdout).toMatch(/\n1 +1 .* 1\/1 +halted\n/);
      expect(stdout).toMatch(/\nerrors +Failed +0\/2 +1\/0 +error-rate +[\d.]+ +max 0.01 +Failed\nGateFailed: /);
      expect(code).toBe(1);
      expect(await imagesIn(first, name)).toEqual(["web:2", "web:2", "web:2", "web:failing"]);
      expect(await imagesIn(second, name)).toEqual(Array(4).fill("web:2"));
    });

    test("a Gate sees no other namespace's series, however it asks", async () => {
      const ask = async (namespaces, query) =>
        (await prometheusOf({ name: "dev-1", prometheus }, createOutside({}), namespaces).instant(query, new Date()))
          .length;
      await settled(web("private", "web:1", {}));
      for (const query of [
        "http_errors_total",
        '{__name__=~"http_.+", namespace=~".*"}',
        'absent(vector(1)) or http_errors_total{namespace!="nosy"}',
        "max_over_time(http_errors_total[1m:1s])",
        "absent(vector(1)) # \r or http_errors_total",
      ]) {
        await eventually("the series", () => ask(undefined, query));
        expect(await ask(["nosy"], query), query).toBe(0);
      }
      expect(await ask(["nosy", "private"], "http_errors_total")).toBe(4);
    });

    test("promote overrides one batch's gate, `abort` returns by itself, and an undo is not measured", async () => {
      const name = "steered";
      await settled(gatedWeb(name, "web:failing-in-dev-1"));
      expect(await releaseTo(gatedWeb(name, "web:2"))).toMatchObject({ code: 0 });
      expect(await releaseTo(gatedWeb(name, "web:failing"))).toMatchObject({ code: 1 });
      const promote = (...flags) =>
        cli("release", "promote", "deployment/web", "-n", name, "--cluster", "dev-1", ...flags);
      expect(await promote()).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/is failing.*only --skip-gates/),
      });
      await promote("--skip-gates");
      expect((await releaseStatus(name)).stdout).toMatch(/GateFailed: gate errors failed.*, in batch 2 of 3/);
      await first.apply(gatedWeb(name, "web:failing", { "batch-on-failure": "abort" }));
      await allOn(first, name, "web:2");
      expect((await releaseStatus(name)).stdout).toMatch(/Aborted: gate errors failed/);
      expect(await releaseTo(gatedWeb(name, "web:failing-in-dev-1"))).toMatchObject({ code: 0 });
      await allOn(first, name, "web:failing-in-dev-1");
    });

    test("a wave's gate is measured in each cluster's own series, fails only there, and yields to promote and abort", async () => {
      const name = "waved";
      const waves = [{ count: 1, gates: ["errors"] }, { gates: [`${name}/errors`] }];
      const revision = (image) => rolloutOf(name, [web(name, image), errorGate(name)], { waves });
      await roll(revision("web:1"), "Complete");
      const { status } = await roll(revision("web:failing-in-dev-2"), "Halted");
      expect(status.clusters.map(({ state }) => state)).toEqual(["Ready", "Failed"]);
      expect((await cli("rollout", "status", name)).stdout).toMatch(
        /\ndev-1 +errors +Passed +2\/2 +0\/0 +error-rate +0 +max 0.01 +Passed\ndev-2 +waved\/errors +Failed .* max 0.01 +Failed\n/,
      );
      expect(await cli("rollout", "promote", name)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/is failing.*only --skip-gates/),
      });
      expect((await cli("rollout", "promote", name, "--skip-gates")).stdout).toContain(
        "the gates of wave 2 are overridden",
      );
      await roll(revision("web:failing-in-dev-2"), "Complete");
      await roll(revision("web:2"), "Complete");
      await roll(revision("web:failing"), "Halted");
      expect(await imagesIn(second, name)).toEqual(Array(4).fill("web:2"));
      await cli("rollout", "abort", name);
      await roll(revision("web:failing"), "RolledBack");
    });
  });

  describe("the recommender", () => {
    const requests = { cpu: "2", memory: "2Gi" };
    const deployment = sized("sized", { replicas: 2, containers: [container({ requests })] });
    const autoscaler = vpa("sized", "InPlaceOrRecreate", { recommenders: [{ name: "wakeline" }] });
    const targetOf = (live) => live.status?.recommendation?.containerRecommendations[0].target;
    const named = (object, name) => {
      const labels = { app: name };
      return patched(object, {
        metadata: { name },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels } } },
      });
    };

    test("`recommend` needs only kubectl's context and the Prometheus", async () => {
      await first.namespace("sized");
      await first.apply(deployment, named(deployment, "fresh"));
      await first.until(deployment, ({ status }) => status.readyReplicas === 2);
      const flags = ["-n", "sized", "--prometheus", prometheus.url, "--prometheus-label", "cluster=dev-1"];
      const { code, stdout, stderr } = await wakeline(["recommend", ...flags], {
        env: { KUBECONFIG: emulator.kubeconfig },
      });
      expect(code, stderr).toBe(0);
      expect(stdout).toMatch(/deployment\/fresh +2 +app +2000m +- +- +2048Mi +- +- +2 of the 8 hours/);
      expect(stdout).toMatch(/deployment\/web +2 +app +2000m +587m +2826m +2048Mi +1182Mi +1734Mi\n/);
      expect(stdout).toMatch(/WILL NOT BE RESIZED.*no VerticalPodAutoscaler aims at it/s);
      expect(stdout).toContain("Total to be saved: 2826m of CPU and 1734Mi of memory");
      const listed = await cli("recommend", "-n", "sized", "--cluster", "dev-1", "-o", "json");
      expect(JSON.parse(listed.stdout).saved).toEqual({ cpu: 2826, memory: 2 * (2048 * MI - TARGET.memory) });
    });

    test("eight backfilled days give a recommendation that resizes pods, for an autoscaler that names wakeline", async () => {
      const foreign = patched(vpa("sized", "Off"), { metadata: { name: "foreign" } });
      const before = await podsIn(first, "sized");
      await first.apply(foreign, autoscaler);
      expect(targetOf(await first.until(autoscaler, targetOf))).toEqual(TARGET);
      for (const pod of before.filter(({ metadata }) => metadata.labels.app === "web"))
        await first.until(pod, (live) => live.status.containerStatuses[0].resources.requests.cpu === TARGET.cpu);
      const { annotations } = (await first.get(autoscaler)).metadata;
      expect(Date.parse(annotations["wakeline.dev/wake-at.recommender"]) - Date.now()).toBeLessThan(3_600_000);
      expect((await first.get(foreign)).status).toBeUndefined();
    });

    test("an OOM kill raises memory once, and an autoscaler on CPU takes that resource away once the pods are back at their template's", async () => {
      const pod = (await podsIn(first, "sized")).find(({ metadata }) => metadata.labels.app === "web");
      const time = (agoMs) => new Date(Date.now() - agoMs).toISOString().replace(/\.\d+/, "");
      const lastState = {
        terminated: { reason: "OOMKilled", exitCode: 137, startedAt: time(60_000), finishedAt: time(-1000) },
      };
      await first.patch(
        pod,
        { status: { containerStatuses: [{ ...pod.status.containerStatuses[0], lastState }] } },
        "status",
      );
      const { memory } = targetOf(await first.until(autoscaler, (live) => targetOf(live).memory !== TARGET.memory));
      expect(memory / TARGET.memory).toSatisfy((ratio) => ratio > 1.2 * 1.15 && ratio < 1.2 * 1.15 * 1.06);
      await first.until(pod, (live) => resourcesOf(live).requests.memory === memory);
      const spec = {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
        minReplicas: 2,
        maxReplicas: 4,
      };
      await first.apply({
        apiVersion: "autoscaling/v2",
        kind: "HorizontalPodAutoscaler",
        metadata: deployment.metadata,
        spec,
      });
      const live = await first.until(autoscaler, (one) => !targetOf(one).cpu);
      expect(targetOf(live)).toEqual({ memory });
      const pods = (await podsIn(first, "sized")).filter(({ metadata }) => metadata.labels.app === "web");
      expect(pods.map((one) => resourcesOf(one).requests.cpu)).toEqual(["2", "2"]);
      expect(findCondition(live.status, "RecommendationProvided").message).toContain(
        "HorizontalPodAutoscaler web scales on cpu",
      );
    });

    test("a dead Prometheus holds a gate and leaves the recommendation in force, and both go on when it is back", async () => {
      await settled(gatedWeb("outage", "web:1"));
      const before = targetOf(await first.get(autoscaler));
      await prometheus.child.stop();
      await first.apply(gatedWeb("outage", "web:2"));
      await first.patch(autoscaler, { spec: { updatePolicy: { minReplicas: 1 } } });
      const outdated = (live) => findCondition(live.status, "RecommendationOutdated");
      expect(targetOf(await first.until(autoscaler, outdated))).toEqual(before);
      const isHeld = async () =>
        (await first.list(BATCH_RELEASE, "outage"))[0]?.status?.message?.includes("ECONNREFUSED");
      await eventually("the gate to hold", isHeld);
      expect(await imagesIn(first, "outage")).toEqual(["web:1", "web:1", "web:1", "web:2"]);
      expect(await cli("recommend", "-n", "sized", "--cluster", "dev-1")).toMatchObject({ code: 1, stdout: "" });
      await prometheus.start();
      expect(await releaseStatus("outage")).toMatchObject({ code: 0 });
      await first.until(autoscaler, (live) => !outdated(live));
    });
  });
}

describeWith(["prometheus", "promtool"], "a real Prometheus", suite);
