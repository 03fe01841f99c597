import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { packagePath } from "../../../../infra/local/paths.ts";
import { runGateway } from "../../../../infra/local/stand-ins/gateway.ts";
import { apiFeed } from "../../../../shared/adapters/kube/api-feed.ts";
import { releases } from "../../../../shared/controllers/releases/module.ts";
import { BATCH_RELEASE } from "../../../../shared/controllers/releases/names.ts";
import { keyFor, patched } from "../../../../shared/core/objects/object.ts";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { isPodReady, podsReadiness } from "../../../../shared/core/objects/workload.ts";
import { follow } from "../../../../shared/engine/watch/follow.ts";
import { createCluster } from "../../../../shared/engine/write/executor.ts";
import { applyChild } from "../../../../shared/sdk/children.ts";
import { systemClock } from "../../../../shared/sdk/clock.ts";
import { rerunIfStale } from "../../../../shared/sdk/failures.ts";
import { condition } from "../../../support/offline.ts";
import { imageOf, release, workload } from "../../../support/releases.ts";
import { binding } from "../../../support/stack-world.ts";
import { backend, gatewayOf, routed, routeOf, serviceOf } from "../../../support/traffic.ts";
import { ours } from "../../../support/workloads.ts";
import { eventually, useWorld } from "../../../support/world.ts";

const world = useWorld({
  modules: ["releases", "stacks", "restarts"],
  configure: (member) => ({ ...member, stackAccounts: ["default/installer"] }),
});
const [k8s] = world.clusters;

const MANUAL = { "batch-soak": "manual" };
/** A restart waits for no approval, but it does soak. */
const SOAKING = { ...MANUAL, "batch-soak": "1h" };
const FEWEST_READY = { CloneSet: 8, StatefulSet: 9, Deployment: 8 };

/** One watch sees every change of every pod, and checks it against its namespace's present bounds. */
const scenes = new Map();
const stopWatching = new AbortController();
afterAll(() => stopWatching.abort());
beforeAll(() => {
  const changed = (pod, isGone = false) => scenes.get(pod.metadata.namespace)?.see(pod, isGone);
  const ignore = () => {};
  const follower = {
    changed,
    deleted: (pod) => changed(pod, true),
    listStarted: ignore,
    listEnded: ignore,
    failed: ignore,
  };
  const options = { feed: apiFeed(k8s.store), clock: systemClock, signal: stopWatching.signal, idleTimeoutMs: 600_000 };
  void follow({ resource: kinds.Pod }, follower, options);
});

const stackOf = (object) => ours("Stack", object.metadata.namespace, "shop", { sources: [{ objects: [object] }] });

class Scene {
  pods = new Map();
  bounds = { updated: 0, ready: 0 };
  breaches = [];

  static async of(kind, pace, create = (object) => k8s.kubectl(["apply", "-f", "-"], object)) {
    const scene = Object.assign(new Scene(), { kind, pace, namespace: await k8s.namespace() });
    scenes.set(scene.namespace, scene);
    scene.object = scene.manifest("web:1");
    await create(scene.object);
    await scene.runs({ "web:1": 10 });
    await k8s.until(scene.object, (live) => podsReadiness(live).state === "ready");
    scene.bounds.ready = FEWEST_READY[kind];
    return scene;
  }

  manifest = (image) => workload(this.kind, this.namespace, image, this.pace);

  see(pod, isGone) {
    if (isGone || pod.metadata.deletionTimestamp) this.pods.delete(pod.metadata.uid);
    else this.pods.set(pod.metadata.uid, pod);
    const pods = [...this.pods.values()];
    const now = {
      updated: pods.filter((one) => imageOf(one) !== "web:1").length,
      ready: pods.filter(isPodReady).length,
    };
    if (now.updated > this.bounds.updated || now.ready < this.bounds.ready)
      this.breaches.push({ now, bounds: { ...this.bounds } });
  }

  /** Waits until the ready pods have exactly these images, and there are no others. */
  runs(counts) {
    const wanted = Object.entries(counts).flatMap(([image, count]) => Array(count).fill(image));
    return eventually(`pods ${JSON.stringify(counts)} of the ${this.kind}`, () => {
      const seen = [...this.pods.values()].map((pod) => (isPodReady(pod) ? imageOf(pod) : "unready"));
      expect(seen.sort()).toEqual(wanted.sort());
      return true;
    });
  }

  async kubectl(image, ...verb) {
    const { code, stderr } = await k8s.kubectl([...verb, "-f", "-"], this.manifest(image));
    expect(code, stderr).toBe(0);
  }

  command = (...args) => world.wakeline(["release", ...args, `${this.kind}/web`, "-n", this.namespace]);
  releases = () => k8s.list(BATCH_RELEASE, this.namespace);

  /** The release, once it reports this reason for its present spec and the given batch. */
  reports = (reason, batch = undefined) =>
    eventually(`${reason} from the release of the ${this.kind}`, async () => {
      const live =
        (await this.releases()).find((one) => condition(one)?.reason === reason) ?? (await this.releases())[0];
      expect(
        [live.status.observedGeneration, condition(live).reason, live.status.canaryStatus.currentBatch],
        live.status.message,
      ).toEqual([live.metadata.generation, reason, batch ?? expect.anything()]);
      return live;
    });

  async expectFree() {
    const live = await k8s.get(this.object);
    const { strategy, updateStrategy } = this.object.spec;
    expect(live.spec.strategy).toEqual(strategy);
    if (updateStrategy) expect({ ...live.spec.updateStrategy, paused: undefined }).toEqual(updateStrategy);
    expect(live.spec.paused).toBeFalsy();
    expect(JSON.stringify([Object.keys(live.metadata.annotations ?? {}), live.metadata.labels])).not.toContain(
      "rollouts.kruise.io",
    );
    expect(this.breaches).toEqual([]);
  }
}

describe.concurrent.each(["CloneSet", "StatefulSet", "Deployment"])("a labelled %s", (kind) => {
  test("goes batch by batch through reapplies and replaces, and gets its strategy back", async () => {
    const scene = await Scene.of(kind, MANUAL);
    const preview = await world.wakeline(["diff", "-f", "-"], { input: JSON.stringify(scene.manifest("web:2")) });
    expect(preview.stdout).toContain('"web:2"');
    expect(preview.stdout).not.toMatch(/paused|partition|in-progressing/);
    scene.bounds.updated = 1;
    await scene.kubectl("web:2", "apply");
    await scene.reports("AwaitingPromotion", 0);
    await scene.runs({ "web:1": 9, "web:2": 1 });

    for (const verb of [["apply"], ["apply", "--server-side", "--force-conflicts"], ["replace"]]) {
      await scene.kubectl("web:2", ...verb);
      await k8s.until(scene.object, (live) => live.status.observedGeneration === live.metadata.generation);
    }
    const resting = await scene.reports("AwaitingPromotion", 0);
    await world.reconcile(resting);
    expect(await world.reconcile(resting)).toMatchObject({ writes: 0 });
    expect(await world.reconcile(scene.object)).toMatchObject({ writes: 0 });
    await scene.runs({ "web:1": 9, "web:2": 1 });

    scene.bounds.updated = 5;
    const { stableRevision, updateRevision } = resting.status;
    expect(await scene.command("promote", "--revision", stableRevision)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${updateRevision} (web:2) has taken its place`),
    });
    expect((await scene.command("promote", "--revision", updateRevision)).stdout).toContain(
      `from ${stableRevision} (web:1) to ${updateRevision} (web:2): batch 2 of 3 may go`,
    );
    await scene.reports("AwaitingPromotion", 1);
    await scene.runs({ "web:1": 5, "web:2": 5 });

    scene.bounds.updated = 10;
    await scene.command("promote", "--all");
    const { code, stdout } = await scene.command("status");
    expect([code, stdout]).toEqual([0, expect.stringMatching(/10\/10 +done\nPromoted/)]);
    await scene.runs({ "web:2": 10 });
    await scene.expectFree();
  });

  test("with a broken image halts at the first batch, and abort restores the old pods", async () => {
    const scene = await Scene.of(kind, {});
    scene.bounds.updated = 1;
    await scene.kubectl("web:broken", "apply");
    // The timeout is cut only now, since a busy machine could miss any short one.
    await eventually("the crash to be seen", async () =>
      (await scene.releases())[0].status.message.includes("CrashLoop"),
    );
    await k8s.patch(scene.object, { metadata: { annotations: { "wakeline.dev/batch-timeout": "1s" } } });
    const { code, stdout } = await scene.command("status");
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(
        /BatchTimedOut: not ready: web-\S+ \(CrashLoopBackOff\).*batch 1 of 3 .*\n +at: .*\n +try: wakeline explain batchrelease\/\S+ -n \S+ --cluster dev-1/,
      ),
    ]);
    expect((await scene.command("abort")).code).toBe(0);
    await scene.reports("Aborted");
    await scene.runs({ "web:1": 10 });
    expect(imageOf(await k8s.get(scene.object))).toBe("web:1");
    await scene.expectFree();
    expect((await k8s.list(kinds.Event, scene.namespace)).map(({ reason }) => reason)).not.toContain("HoldMissed");
  });

  test("whose broken template is replaced starts again at the first batch, and then soaks its way to the end", async () => {
    const scene = await Scene.of(kind, MANUAL);
    // Until the broken pod has gone, a Deployment may run its successor beside it.
    scene.bounds.updated = kind === "Deployment" ? 2 : 1;
    await scene.kubectl("web:broken", "apply");
    await eventually("the broken pod", () => [...scene.pods.values()].some((pod) => imageOf(pod) === "web:broken"));
    await scene.kubectl("web:3", "apply");
    expect((await scene.command("status")).stdout).toMatch(/AwaitingPromotion: batch 1 of 3 .*\n$/);
    await scene.reports("AwaitingPromotion", 0);
    await scene.runs({ "web:1": 9, "web:3": 1 });
    scene.bounds.updated = 10;
    await k8s.patch(scene.object, { metadata: { annotations: { "wakeline.dev/batch-soak": "1s" } } });
    await scene.reports("Promoted", 2);
    await scene.runs({ "web:3": 10 });
    await scene.expectFree();
  });
});

describe.concurrent("a Deployment", () => {
  test("whose release is deleted lets no more pods go, is not left on Recreate, and resumes in batches", async () => {
    const scene = await Scene.of("Deployment", { ...MANUAL, batches: "70%,100%" });
    scene.bounds.updated = 7;
    await scene.kubectl("web:2", "apply");
    await scene.runs({ "web:1": 3, "web:2": 7 });
    const made = await scene.reports("AwaitingPromotion");
    await k8s.delete(made);
    await k8s.gone(made);
    const live = await k8s.until(scene.object, (one) => one.status.observedGeneration === one.metadata.generation);
    await world.reconcile(scene.object);
    await scene.runs({ "web:1": 4, "web:2": 7 });
    expect([live.spec.paused, live.spec.strategy]).toEqual([true, scene.object.spec.strategy]);
    expect([await scene.releases(), scene.breaches]).toEqual([[], []]);

    await k8s.kubectl(["-n", scene.namespace, "rollout", "resume", "deployment/web"]);
    await scene.reports("AwaitingPromotion", 0);
    await scene.runs({ "web:1": 3, "web:2": 7 });
    expect(scene.breaches).toEqual([]);
  });

  test("is freed by the manual's kubectl command", async () => {
    const [, patch] = /--field-manager=wakeline-releases --type=merge -p '([^']+)'/.exec(
      readFileSync(packagePath("docs/reference/releases.md"), "utf8"),
    );
    const scene = await Scene.of("Deployment", MANUAL);
    await scene.kubectl("web:2", "apply");
    await scene.reports("AwaitingPromotion");
    await k8s.kubectl([
      "-n",
      scene.namespace,
      "patch",
      "deployment/web",
      "--field-manager=wakeline-releases",
      "--type=merge",
      "-p",
      patch,
    ]);
    await scene.runs({ "web:2": 10 });
    await scene.reports("Abandoned");
  });

  test("that is scaled in mid-release keeps to its batch", async () => {
    const scene = await Scene.of("Deployment", { ...MANUAL, batches: "20%,100%" });
    scene.bounds.updated = 4;
    await scene.kubectl("web:2", "apply");
    await scene.runs({ "web:1": 8, "web:2": 2 });
    await k8s.kubectl(["-n", scene.namespace, "scale", "deployment/web", "--replicas=20"]);
    await scene.runs({ "web:1": 16, "web:2": 4 });
    expect(scene.breaches).toEqual([]);
  });

  test("is driven by one of two hand-written releases, in either API version", async () => {
    const scene = await Scene.of("Deployment");
    await k8s.patch(scene.object, { spec: { paused: true, template: scene.manifest("web:2").spec.template } });
    const { spec, metadata } = release(scene.object, [1, 3], { batchPartition: 1, rolloutID: "r1" });
    const targetReference = { workloadRef: spec.workloadRef };
    const first = {
      apiVersion: "rollouts.kruise.io/v1alpha1",
      kind: "BatchRelease",
      metadata,
      spec: { targetReference, releasePlan: spec.releasePlan },
    };
    scene.bounds.updated = 3;
    await k8s.apply(first);
    await k8s.ready(first);
    const second = release(scene.object, ["100%"], {}, "second");
    await k8s.apply(second);
    await k8s.until(second, (live) => condition(live)?.reason === "WorkloadClaimed");
    await k8s.delete(second);
    await k8s.gone(second);
    await scene.kubectl("web:2", "replace");
    await scene.runs({ "web:1": 7, "web:2": 3 });
    const labelled = await k8s.list(kinds.Pod, scene.namespace, { "rollouts.kruise.io/rollout-id": "r1" });
    expect(labelled.map((pod) => pod.metadata.labels["rollouts.kruise.io/rollout-batch-id"]).sort()).toEqual([
      "1",
      "2",
      "2",
    ]);
    scene.bounds.updated = 10;
    await k8s.patch(first, { spec: { releasePlan: { batchPartition: null, finalizingPolicy: "WaitResume" } } });
    await scene.runs({ "web:2": 10 });
    await scene.reports("Promoted");
    await scene.expectFree();
    const sets = await k8s.list(kinds.ReplicaSet, scene.namespace);
    expect(sets.flatMap(({ metadata }) => Object.keys(metadata.annotations)).join()).not.toContain("kruise");
  });

  test("in canary style runs the new pods beside the old ones until it is promoted", async () => {
    const scene = await Scene.of("Deployment");
    await k8s.patch(scene.object, { spec: { paused: true, template: scene.manifest("web:2").spec.template } });
    const plan = {
      rollingStyle: "Canary",
      finalizingPolicy: "WaitResume",
      patchPodTemplateMetadata: { labels: { track: "canary" } },
    };
    const canary = release(scene.object, ["20%"], plan);
    scene.bounds.updated = 2;
    await k8s.apply(canary);
    await k8s.ready(canary);
    await scene.runs({ "web:1": 10, "web:2": 2 });
    expect(await k8s.list(kinds.Pod, scene.namespace, { track: "canary" })).toHaveLength(2);
    scene.bounds.updated = 12;
    await scene.command("promote");
    await scene.reports("Promoted");
    await scene.expectFree();
    expect(
      (await k8s.list(kinds.Deployment, scene.namespace)).flatMap(({ metadata }) => metadata.finalizers ?? []),
    ).toEqual([]);
  });

  test("of a Stack keeps its stable template after an abort, until the source changes", async () => {
    const scene = await Scene.of("Deployment", {}, (object) => k8s.apply(stackOf(object)));
    const stack = stackOf(scene.manifest("web:broken"));
    scene.bounds.updated = 1;
    await k8s.apply(stack);
    await scene.reports("BatchNotReady");
    await scene.command("abort");
    const aborted = await scene.reports("Aborted");
    await world.reconcile(stack);
    await world.reconcile(stack);
    await scene.runs({ "web:1": 10 });
    expect(imageOf(await k8s.get(scene.object))).toBe("web:1");
    expect(condition(await k8s.get(stack))).toMatchObject({
      status: "False",
      message: expect.stringContaining("aborted"),
    });
    scene.bounds.updated = 10;
    await k8s.apply(stackOf(scene.manifest("web:3")));
    await k8s.ready(stack);
    await scene.reports("Promoted");
    await scene.runs({ "web:3": 10 });
    await k8s.gone(aborted);
    await scene.expectFree();
  });

  test("of a Stack may try an aborted template again, and is not faulted for an aborted restart", async () => {
    const pace = { ...SOAKING, batches: "1" };
    const scene = await Scene.of("Deployment", pace, (object) => k8s.apply(stackOf(object)));
    const [stable, next] = ["web:1", "web:2"].map((image) => stackOf(scene.manifest(image)));
    const abort = async () => {
      await scene.reports("Soaking");
      await scene.command("abort");
      await scene.reports("Aborted");
    };
    scene.bounds.updated = 1;
    await k8s.kubectl(["-n", scene.namespace, "rollout", "restart", "deployment/web"]);
    await abort();
    await world.reconcile(stable);
    await k8s.ready(stable);

    await k8s.apply(next);
    await abort();
    await k8s.apply(stable);
    await k8s.ready(stable);
    await k8s.apply(next);
    await abort();
    await k8s.until(next, (live) => condition(live).reason === "RolloutFailed");

    await k8s.patch(scene.object, { metadata: { annotations: { "wakeline.dev/aborted-template": "" } } });
    await scene.reports("Soaking");
    scene.bounds.updated = 10;
    await scene.command("promote");
    await k8s.ready(next);
    await scene.runs({ "web:2": 10 });
  });

  test("with invalid batches is refused, and so is such a release, naming the field", async () => {
    const namespace = await k8s.namespace();
    const good = workload("Deployment", namespace, "web:1", {});
    const refusal = async (object) => (await k8s.kubectl(["apply", "-f", "-"], object)).stderr;
    expect(await refusal(patched(good, { metadata: { annotations: { "wakeline.dev/batches": "1,ten%" } } }))).toContain(
      'metadata.annotations[wakeline.dev/batches]: Invalid value: "ten%"',
    );
    expect(await refusal(release(good, ["5"]))).toContain("spec.releasePlan.batches[0].canaryReplicas");
  });
});

describe.concurrent("by share of traffic", () => {
  const PACE = {
    ...MANUAL,
    batches: "1,100%",
    "batch-traffic": "10%,100%",
    "batch-settle": "0s",
    "batch-preview": "a=b",
  };
  beforeAll(() => runGateway(k8s.store, stopWatching.signal));

  const weightsOf = ({ spec }) => spec.rules.map(({ backendRefs }) => backendRefs.map(({ weight }) => weight).join());
  const sceneIn = (namespace) => Object.assign(new Scene(), { kind: "Deployment", namespace });

  test("a Stack lends its route and Service, and still changes and repairs them", async () => {
    const namespace = await k8s.namespace();
    const [service, route] = [serviceOf(namespace), routeOf(namespace)];
    const stack = (version, rule = {}) =>
      ours("Stack", "default", "shop", {
        serviceAccountName: "installer",
        targetNamespace: namespace,
        sources: [
          {
            objects: [
              gatewayOf(namespace, "stand-in"),
              service,
              routeOf(namespace, [{ backendRefs: [backend()], ...rule }]),
              routed(namespace, version, PACE),
            ],
          },
        ],
      });
    await k8s.apply(
      binding("installer", "cluster-admin", "installer", "default"),
      stack(1, { timeouts: { request: "5s" } }),
    );
    await k8s.ready(stack(1));
    await k8s.apply(stack(2, { timeouts: { request: "5s" } }));
    await sceneIn(namespace).reports("AwaitingPromotion", 0);
    await world.reconcile(stack(2));
    expect((await k8s.get(route)).metadata.generation).toBe(2);

    await k8s.apply(stack(2));
    const edited = await k8s.until(route, ({ spec }) => spec.rules.every(({ timeouts }) => !timeouts));
    expect([weightsOf(edited), edited.metadata.generation]).toEqual([["90,10", "1"], 3]);
    await k8s.patch(service, { spec: { ports: [{ name: "http", port: 80, targetPort: 1 }] } });
    const repaired = await k8s.until(service, ({ spec }) => spec.ports[0].targetPort === 8080);
    expect(Object.keys(repaired.spec.selector)).toEqual(["app", "pod-template-hash"]);

    await sceneIn(namespace).reports("AwaitingPromotion", 0);
    expect((await world.wakeline(["release", "promote", "--all", "deployment/shop", "-n", namespace])).code).toBe(0);
    await sceneIn(namespace).reports("Promoted");
    await k8s.ready(stack(2));
    await world.reconcile(stack(2));
    expect(weightsOf(await k8s.get(route))).toEqual(["1"]);
    expect((await k8s.list(kinds.Service, namespace)).map(({ spec }) => spec.selector)).toEqual([{ app: "shop" }]);
    // The first apply and the edit; the first apply and the repair.
    const applies = world.passes(stack(2)).flatMap(({ changes }) => changes ?? []);
    expect(["HTTPRoute", "Service"].map((kind) => applies.filter((one) => one.includes(` ${kind}`)).length)).toEqual([
      2, 2,
    ]);
  });

  test("the stable template in mid-release keeps the new pods until their traffic has left, and no field stays ours", async () => {
    const namespace = await k8s.namespace();
    const apply = async (...items) => {
      const { code, stderr } = await k8s.kubectl(["apply", "--server-side", "-f", "-"], {
        apiVersion: "v1",
        kind: "List",
        items,
      });
      expect(code, stderr).toBe(0);
    };
    const shop = (version, settle = "0s") => routed(namespace, version, { ...PACE, "batch-settle": settle });
    const [service, route] = [serviceOf(namespace), routeOf(namespace)];
    await apply(gatewayOf(namespace, "stand-in"), service, route, shop(1));
    await k8s.until(shop(1), (live) => podsReadiness(live).state === "ready");
    await apply(shop(2));
    await sceneIn(namespace).reports("AwaitingPromotion", 0);
    await apply(shop(1, "1h"));
    await sceneIn(namespace).reports("MovingTraffic");
    expect((await k8s.list(kinds.ReplicaSet, namespace)).map(({ spec }) => spec.replicas).sort()).toEqual([1, 3]);
    await apply(shop(1));
    await sceneIn(namespace).reports("Aborted");
    expect(JSON.stringify([await k8s.get(service), await k8s.get(route)])).not.toMatch(
      /wakeline-releases|record\.traffic/,
    );
    await apply(
      patched(service, { spec: { selector: { tier: "web" } } }),
      routeOf(namespace, [{ backendRefs: [backend("shop", 2)] }]),
    );
  });
});

test("an unlabelled workload never reaches the webhook", async () => {
  const scene = await Scene.of("CloneSet");
  await scene.kubectl("web:2", "apply");
  await scene.runs({ "web:2": 10 });
  expect(world.logs.filter(({ object, key }) => `${object}${key}`.includes(scene.namespace))).toEqual([]);
});

test("doctor misses the policy's binding, and the API server finds no fault with the policy", async () => {
  const finding = async () => {
    const { clusters } = JSON.parse((await world.wakeline(["doctor", "-o", "json"])).stdout);
    return clusters[0].checks.find(({ check }) => check === "policies");
  };
  expect(await finding()).toMatchObject({ result: "ok", detail: "in force" });
  const binding = await k8s.delete(keyFor(kinds.ValidatingAdmissionPolicyBinding, "", "wakeline-releases"));
  const missed = await finding();
  await k8s.apply(binding);
  expect(missed).toMatchObject({ result: "failed", remedy: expect.stringContaining("wakeline join --repair") });
  const policy = keyFor(kinds.ValidatingAdmissionPolicy, "", "wakeline-releases");
  expect((await k8s.until(policy, ({ status }) => status?.typeChecking)).status.typeChecking).toEqual({});
});

describe.concurrent("while the webhook is down", () => {
  beforeAll(() => world.services.stopProcess("admit"));
  afterAll(() => world.services.startProcess("admit"));

  const KINDS = ["CloneSet", "StatefulSet", "Deployment"];
  const LIFTS = {
    CloneSet: [{ updateStrategy: { partition: null } }, { updateStrategy: { partition: "10%" } }],
    StatefulSet: [
      { updateStrategy: { rollingUpdate: { partition: 0 } } },
      { updateStrategy: { type: "OnDelete", rollingUpdate: null } },
    ],
    Deployment: [{ paused: false }, { strategy: { type: "RollingUpdate" } }],
  };
  const attempt = ({ object, kind, namespace }, patch) =>
    k8s.kubectl(["-n", namespace, "patch", kind, object.metadata.name, "--type=merge", "-p", JSON.stringify(patch)]);
  const refusalOf = async (scene, patch) => (await attempt(scene, patch)).stderr.trim();
  const templateOf = (scene, image) => ({ spec: { template: scene.manifest(image).spec.template } });

  /** Runs the command with which a refusal ends. */
  async function obey(refusal) {
    const words = refusal.split("run: kubectl ")[1].split(" ");
    const { code, stderr } = await k8s.kubectl(words.map((word) => word.replaceAll("'", "")));
    expect(code, stderr).toBe(0);
  }

  test.each(KINDS)("a %s's hold is neither skipped nor lifted, and kubectl alone frees it", async (kind) => {
    // A Stack with no account of its own may not write a CloneSet, so that one is applied as any module would.
    const cluster = createCluster(k8s.store, { manager: "wakeline-stacks", hooks: [releases] });
    const applyAsModule = (object) =>
      rerunIfStale(async () => applyChild(cluster, { object, live: await k8s.get(object) }));
    const apply = kind === "CloneSet" ? applyAsModule : (object) => k8s.apply(stackOf(object));
    const scene = await Scene.of(kind, MANUAL, apply);
    expect(await refusalOf(scene, templateOf(scene, "web:2"))).toContain("would skip its batches");

    scene.bounds.updated = 1;
    await apply(scene.manifest("web:2"));
    await scene.reports("AwaitingPromotion", 0);
    await scene.runs({ "web:1": 9, "web:2": 1 });
    const unmarked = { metadata: { annotations: { "rollouts.kruise.io/in-progressing": null } } };
    for (const patch of [...LIFTS[kind].map((spec) => ({ spec })), unmarked])
      expect(await refusalOf(scene, patch)).toContain("would lift the hold");
    expect(await refusalOf(scene, templateOf(scene, "web:3"))).toContain("the new template was not held");
    expect(await refusalOf(scene, { metadata: { labels: { team: "shop" } } })).toBe("");

    scene.bounds.updated = 2;
    await apply(scene.manifest("web:3"));
    await scene.runs({ "web:1": 9, "web:3": 1 });
    await scene.reports("AwaitingPromotion", 0);
    // The Stack would put the label back.
    if (kind !== "CloneSet")
      await k8s.patch(stackOf(scene.object), { metadata: { annotations: { "wakeline.dev/paused": "true" } } });
    scene.bounds.updated = 10;
    await obey(await refusalOf(scene, { spec: LIFTS[kind][0] }));
    await scene.runs({ "web:3": 10 });
    await scene.reports("Abandoned");
    await scene.expectFree();
  });

  test("a restart is held, scaling and an abort go on, and without its label the workload is free", async () => {
    const scene = await Scene.of("Deployment", SOAKING);
    await k8s.apply(ours("Restart", scene.namespace, "now", { workloads: [{ kind: "Deployment", name: "web" }] }));
    await scene.reports("Soaking", 0);
    expect(await refusalOf(scene, { spec: { replicas: 11 } })).toBe("");
    expect((await k8s.kubectl(["-n", scene.namespace, "scale", "deployment/web", "--replicas=10"])).code).toBe(0);
    await scene.command("abort");
    await scene.reports("Aborted");
    await scene.expectFree();
    await obey(await refusalOf(scene, templateOf(scene, "web:2")));
    expect(await refusalOf(scene, templateOf(scene, "web:2"))).toBe("");
  });

  test("a template whose release was deleted does not reach the other pods", async () => {
    const scene = await Scene.of("StatefulSet", MANUAL, (object) => k8s.apply(stackOf(object)));
    scene.bounds.updated = 1;
    await k8s.apply(stackOf(scene.manifest("web:2")));
    const { metadata } = await k8s.delete(await scene.reports("AwaitingPromotion", 0));
    // The Stack puts its partition of 0 back, which takes a new release.
    await eventually("a new release", async () =>
      (await scene.releases()).some((one) => one.metadata.uid !== metadata.uid),
    );
    await scene.reports("AwaitingPromotion", 0);
    await scene.runs({ "web:1": 9, "web:2": 1 });
    expect(scene.breaches).toEqual([]);
  });

  test("a release that was written by hand holds too", async () => {
    const scene = await Scene.of("StatefulSet");
    const closed = { spec: { updateStrategy: { rollingUpdate: { partition: 10 } } } };
    expect(await refusalOf(scene, patched(templateOf(scene, "web:2"), closed))).toBe("");
    await k8s.apply(release(scene.object, [1, "100%"]));
    await scene.reports("BatchReady");
    expect(await refusalOf(scene, { spec: LIFTS.StatefulSet[0] })).toContain("would lift the hold");
    expect(await refusalOf(scene, templateOf(scene, "web:3"))).toBe("");
  });

  test("a hold that was missed is reported, and the remaining pods are held", async () => {
    const scene = await Scene.of("StatefulSet", MANUAL);
    await k8s.until(scene.object, (live) => live.metadata.annotations["wakeline.dev/released-template"]);
    scene.bounds.updated = 1;
    await scene.kubectl("web:broken", "apply", "--field-manager=wakeline-releases");
    await scene.reports("BatchNotReady", 0);
    const missed = (await k8s.list(kinds.Event, scene.namespace)).find(({ reason }) => reason === "HoldMissed");
    expect(missed.message).toContain("was not held at admission");
    expect((await k8s.get(scene.object)).spec.updateStrategy.rollingUpdate.partition).toBe(9);
  });
});
