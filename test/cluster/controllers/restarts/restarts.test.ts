import { describe, expect, onTestFinished, test } from "vitest";
import { apiFeed } from "../../../../shared/adapters/kube/api-feed.ts";
import { FLEET_RESTART, RESTART } from "../../../../shared/controllers/restarts/names.ts";
import { keyFor } from "../../../../shared/core/objects/object.ts";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { podsReadiness } from "../../../../shared/core/objects/workload.ts";
import { follow } from "../../../../shared/engine/watch/follow.ts";
import { systemClock } from "../../../../shared/sdk/clock.ts";
import { condition } from "../../../support/offline.ts";
import { ours, revisionOf, workload } from "../../../support/workloads.ts";
import { eventually, useWorld } from "../../../support/world.ts";

const world = useWorld({
  modules: ["restarts"],
  clusters: 2,
  configure: (member) => ({ ...member, labels: { env: "prod" } }),
});
const [k8s, second] = world.clusters;
const selector = { matchLabels: { tier: "web" } };

async function running(names, options = {}, cluster = k8s, inNamespace) {
  const namespace = await cluster.namespace(inNamespace);
  const objects = names.map((name) => workload("Deployment", namespace, name, { labels: { tier: "web" }, ...options }));
  await cluster.apply(...objects);
  for (const object of objects) await cluster.until(object, (live) => podsReadiness(live).state === "ready");
  const revisions = async () => (await cluster.list(kinds.Deployment, namespace)).map(revisionOf);
  return { namespace, objects, revisions };
}

/** A healthy Deployment whose next pod the API server refuses. */
async function runningForTheLastTime(name, namespace, cluster) {
  const object = workload("Deployment", namespace, name, { labels: { tier: "web" } });
  object.spec.template.spec.hostNetwork = true;
  await cluster.apply(object);
  await cluster.until(object, (live) => podsReadiness(live).state === "ready");
  const labels = { "pod-security.kubernetes.io/enforce": "baseline" };
  await cluster.patch(keyFor(kinds.Namespace, undefined, namespace), { metadata: { labels } });
}

const finished = (restart, cluster = k8s) => cluster.until(restart, (live) => live.status?.completionTime);
const states = (restart) => Object.fromEntries(restart.status.workloads.map(({ name, state }) => [name, state]));

/** Sees every version of the namespace's Deployments, and keeps the most that were rolling at one time. */
async function watchRollouts(namespace) {
  const rolling = new Set();
  const seen = { most: 0, abort: new AbortController() };
  const changed = (live) => {
    if (podsReadiness(live).state === "ready") rolling.delete(live.metadata.name);
    else rolling.add(live.metadata.name);
    seen.most = Math.max(seen.most, rolling.size);
  };
  await new Promise((listEnded) => {
    const follower = { changed, listEnded, listStarted() {}, deleted() {}, failed() {} };
    follow({ resource: kinds.Deployment, namespace }, follower, {
      feed: apiFeed(k8s.store),
      clock: systemClock,
      signal: seen.abort.signal,
      idleTimeoutMs: 60_000,
    });
  });
  return () => {
    seen.abort.abort();
    return seen.most;
  };
}

async function tick(job, time, body) {
  const headers = {
    "content-type": "application/octet-stream",
    "x-cloudscheduler-jobname": job,
    "x-cloudscheduler-scheduletime": time,
  };
  const response = await fetch(world.services.urls.restart, { method: "POST", headers, body: JSON.stringify(body) });
  return { status: response.status, ...(await response.json()) };
}

describe.concurrent("a Restart", () => {
  test("a schedule fires with no other event to prompt it", async () => {
    const { namespace, revisions } = await running(["a"]);
    const schedule = ours("RestartSchedule", namespace, "often", { schedule: "* * * * *", restart: { selector } });
    await k8s.apply(schedule);
    const fired = await k8s.until(schedule, (live) => live.status?.lastResult === "Succeeded");
    await k8s.patch(schedule, { spec: { suspend: true } });
    await Promise.all([1, 2, 3].map(() => world.reconcile(schedule)));
    expect((await k8s.list(RESTART, namespace)).map(({ metadata }) => metadata.name)).toEqual([
      fired.status.lastRestart,
    ]);
    expect(await revisions()).toEqual([2]);
    expect((await k8s.kubectl(["get", "restartschedules", "-n", namespace])).stdout).toMatch(/NEXT\s+LAST/);
  });

  test("rolls each workload once under duplicate messages, within its concurrency limit", async () => {
    const { namespace, objects, revisions } = await running(["a", "b", "c", "d", "e"], { delay: "1s" });
    const mostRolling = await watchRollouts(namespace);
    const restart = ours("Restart", namespace, "once", { selector, maxConcurrent: 2 });
    await k8s.apply(restart);
    await k8s.until(
      restart,
      async (live) => (await Promise.all([1, 2, 3].map(() => world.reconcile(restart)))) && live.status?.completionTime,
    );
    expect(mostRolling()).toBe(2);
    expect((await k8s.ready(restart)).status).toMatchObject({ phase: "Succeeded", progress: "5/5" });
    await k8s.kubectl(["apply", "--server-side", "--force-conflicts", "-f", "-"], objects[0]);
    expect(await world.reconcile(restart)).toMatchObject({ writes: 0 });
    expect((await k8s.get(objects[0])).spec.template.metadata.annotations).toHaveProperty([
      "wakeline.dev/restarted-at",
    ]);
    expect(await revisions()).toEqual([2, 2, 2, 2, 2]);
  });

  test("workloads under one budget never roll together, even for different Restarts", async () => {
    const { namespace, revisions } = await running(["a", "b", "c", "d"], { delay: "500ms" });
    const budget = {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "web", namespace },
      spec: { selector, minAvailable: 2 },
    };
    await k8s.apply(budget);
    const mostRolling = await watchRollouts(namespace);
    const restarts = ["ab", "c", "d"].map((names) =>
      ours("Restart", namespace, names, {
        maxConcurrent: 2,
        workloads: [...names].map((name) => ({ kind: "Deployment", name })),
      }),
    );
    await Promise.all(restarts.map((restart) => k8s.apply(restart)));
    await Promise.all(restarts.map((restart) => k8s.ready(restart)));
    expect([mostRolling(), await revisions()]).toEqual([1, [2, 2, 2, 2]]);
    expect((await k8s.get(budget)).metadata.annotations).not.toHaveProperty(["wakeline.dev/restart-claim"]);
  });

  test("nothing begins while its budget is violated or its window is shut", async () => {
    const { namespace, revisions } = await running(["a"]);
    const budget = {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "web", namespace },
      spec: { selector, minAvailable: 2 },
    };
    const restart = ours("Restart", namespace, "held", {
      selector,
      windows: [{ start: "0 0 29 2 *", duration: "1s" }],
    });
    await k8s.apply(budget, restart);
    const shut = await k8s.until(restart, (live) => condition(live)?.message.includes("the next window opens"));
    expect(shut.metadata.annotations["wakeline.dev/wake-at"]).toMatch(/-02-29T00:00:00/);
    await k8s.patch(restart, { spec: { windows: null } });
    await k8s.until(restart, (live) => condition(live).message.includes("PodDisruptionBudget web is violated"));
    expect(await revisions()).toEqual([1]);
    await k8s.patch(budget, { spec: { minAvailable: 1 } });
    await k8s.ready(restart);
  });

  test("a violated budget does not block a workload with no ready pod", async () => {
    const namespace = await k8s.namespace();
    const broken = workload("StatefulSet", namespace, "b", { labels: { tier: "web" }, image: "app:broken" });
    const spec = { selector, minAvailable: 1 };
    await k8s.apply(broken, {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "b", namespace },
      spec,
    });
    const restart = ours("Restart", namespace, "remedy", { selector });
    await k8s.apply(restart);
    await k8s.until(restart, (live) => live.status?.workloads?.[0].state === "Restarting");
  });

  test("its status cannot make it roll what its spec does not select", async () => {
    const [own, other] = await Promise.all([running(["a", "b"]), running(["a"])]);
    const windows = [{ start: "0 0 29 2 *", duration: "1s" }];
    const restart = ours("Restart", own.namespace, "forged", {
      workloads: [{ kind: "Deployment", name: "a" }],
      windows,
    });
    await k8s.apply(restart);
    await k8s.until(restart, (live) => live.status?.workloads?.[0].state === "Waiting");
    const workloads = [...own.objects, ...other.objects].map(({ kind, metadata: { namespace, name } }) => ({
      kind,
      namespace,
      name,
      state: "Starting",
    }));
    await k8s.patch(restart, { status: { workloads, restartedAt: "2999-01-01T00:00:00Z" } }, "status");
    await k8s.patch(restart, { spec: { windows: null } });
    const { status } = await finished(restart);
    expect([await own.revisions(), await other.revisions()]).toEqual([[2, 1], [1]]);
    expect(status.restartedAt).not.toMatch(/^2999/);
  });

  test("restored without its status it repeats nothing, and a renamed copy runs", async () => {
    const { namespace, revisions } = await running(["a"]);
    const restart = ours("Restart", namespace, "restored", { selector });
    await k8s.apply(restart);
    const hasEnd = ({ metadata }) => Object.values(metadata.annotations ?? {}).some((text) => text.includes('"end"'));
    const { metadata, status } = await k8s.until(restart, hasEnd);
    await k8s.delete(restart);
    const create = (object) => k8s.kubectl(["create", "-f", "-"], object);
    await create({ ...restart, metadata: { ...restart.metadata, annotations: metadata.annotations } });
    const { phase, progress, completionTime, restartedAt } = status;
    expect((await k8s.ready(restart)).status).toMatchObject({ phase, progress, completionTime, restartedAt });
    expect(await revisions()).toEqual([2]);
    const copy = { ...restart, metadata: { namespace, name: "copy", annotations: metadata.annotations } };
    await create(copy);
    await k8s.ready(copy);
    expect(await revisions()).toEqual([3]);
  });

  test("a forced tick leaves the next real one its name", async () => {
    const body = { clusterSelector: {}, namespace: await k8s.namespace(), restart: { selector } };
    await second.namespace(body.namespace);
    const { status, name } = await tick("job", "2999-01-01T00:00:00Z", body);
    expect([status, name]).toEqual([200, expect.stringMatching(/^job-20\d{6}-\d{4}$/)]);
  });

  test("stops at a workload that does not come back", async () => {
    const { namespace, revisions } = await running(["a", "c"]);
    await runningForTheLastTime("b", namespace, k8s);
    const restart = ours("Restart", namespace, "halts", { selector });
    await k8s.apply(restart);
    await k8s.until(restart, (live) => live.status?.workloads?.[1].state === "Restarting");
    await k8s.patch(restart, { spec: { timeout: "2s" } });
    const ended = await finished(restart);
    expect(states(ended)).toEqual({ a: "Done", b: "Failed", c: "Cancelled" });
    expect(condition(ended)).toMatchObject({ status: "False", reason: "WorkloadFailed" });
    expect(await revisions()).toEqual([2, 2, 1]);
  });

  test("restarts every kind, and says why it skips a workload", async () => {
    const namespace = await k8s.namespace();
    const make = (kind, name, options) => workload(kind, namespace, name, { labels: { tier: "web" }, ...options });
    await k8s.apply(
      make("DaemonSet", "daemon"),
      make("StatefulSet", "stateful"),
      make("Deployment", "paused", { spec: { paused: true } }),
      make("Deployment", "empty", { replicas: 0 }),
      make("Deployment", "never", { annotations: { "wakeline.dev/restart": "never" } }),
      make("StatefulSet", "on-delete", { spec: { updateStrategy: { type: "OnDelete" } } }),
    );
    const restart = ours("Restart", namespace, "all", { selector, maxConcurrent: 6 });
    await k8s.apply(restart);
    const ended = await finished(restart);
    expect(condition(ended)).toMatchObject({
      status: "False",
      reason: "LeftOut",
      message: expect.stringMatching(/on-delete.*paused/),
    });
    expect(ended.status.workloads.map(({ name, message = "restarted" }) => `${name}: ${message}`)).toEqual([
      "daemon: restarted",
      "empty: it has zero replicas",
      "never: it is annotated wakeline.dev/restart: never",
      "on-delete: its update strategy is OnDelete",
      "paused: it is paused",
      "stateful: restarted",
    ]);
    for (const app of ["daemon", "stateful"]) {
      expect(
        (await k8s.list(kinds.Pod, namespace, { app })).map(
          ({ metadata }) => metadata.annotations["wakeline.dev/restarted-at"],
        ),
      ).toEqual([ended.status.restartedAt]);
    }
  });

  test("a later value counts as done, and is never flipped back", async () => {
    const { namespace, objects, revisions } = await running(["a"]);
    await k8s.patch(objects[0], {
      spec: { template: { metadata: { annotations: { "wakeline.dev/restarted-at": "2999-01-01T00:00:00Z" } } } },
    });
    const restart = ours("Restart", namespace, "late", { selector });
    await k8s.apply(restart);
    await k8s.ready(restart);
    expect(await revisions()).toEqual([2]);
  });

  test("a selector that matches nothing is reported, and a finished run expires", async () => {
    const restart = ours("Restart", await k8s.namespace(), "none", { selector });
    await k8s.apply(restart);
    expect(condition(await finished(restart))).toMatchObject({ status: "False", reason: "NoWorkloads" });
    await k8s.patch(restart, { spec: { ttlAfterFinished: "1s" } });
    await k8s.gone(restart);
  });

  test("duplicate ticks make one Restart in each cluster", async () => {
    const here = await running(["a"]);
    const there = await running(["a"], {}, second, here.namespace);
    const body = {
      clusterSelector: { matchLabels: { env: "prod" } },
      namespace: here.namespace,
      restart: { selector },
    };
    const replies = await Promise.all([1, 2, 3].map(() => tick("Nightly_Web", "2026-03-29T02:30:00.123+02:00", body)));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
    await k8s.ready(keyFor(FLEET_RESTART, "wakeline-system", replies[0].name));
    const key = keyFor(RESTART, here.namespace, replies[0].name);
    const [first, later] = [await k8s.get(key), await second.get(key)];
    expect(later.metadata.creationTimestamp >= first.status.completionTime).toBe(true);
    expect((await tick("Nightly_Web", "2026-03-29T00:30:00Z", body)).clusters.map(({ result }) => result)).toEqual([
      "exists",
      "exists",
    ]);
    expect([await here.revisions(), await there.revisions()]).toEqual([[2], [2]]);
    expect(await tick("job", "2026-03-29T00:30:00Z", { ...body, restart: { selector: {} } })).toMatchObject({
      status: 400,
      error: expect.stringContaining("restart.selector"),
    });
  });

  test("the command previews, restarts and waits", async () => {
    const { namespace, revisions } = await running(["a"]);
    const args = ["restart", "--cluster", "dev-1", "-n", namespace, "-l", "tier=web"];
    expect((await world.wakeline([...args, "--dry-run"])).stdout).toMatch(/dev-1\s+Deployment\/a\s+would restart/);
    expect(await k8s.list(RESTART, namespace)).toEqual([]);
    expect(await world.wakeline([...args, "--wait"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Deployment\/a\s+Done/),
    });
    expect(await revisions()).toEqual([2]);
    expect((await world.wakeline([...args, "-l", "tier=wbe"])).stderr).toContain("no workload in");
    expect(await world.wakeline([...args, "-l", ""])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("must not be empty"),
    });
  });

  test("across clusters the command stops at the first in which a workload cannot start, and the history says so", async () => {
    const namespace = await k8s.namespace();
    await runningForTheLastTime("a", namespace, k8s);
    const there = await running(["a"], {}, second, namespace);
    const args = ["-n", namespace, "-l", "tier=web", "--cluster-selector", "env=prod", "--timeout", "2s", "--wait"];
    expect(await world.wakeline(["restart", ...args])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /in Deployment \S+\/a, in dev-1 \(Failed\).*dev-2 \(Cancelled\)\n.*\n +try: wakeline explain fleetrestart/,
      ),
    });
    expect(await there.revisions()).toEqual([1]);
    const history = await world.wakeline(["restarts", "history", "--since", "7d", "-n", namespace, "-o", "json"]);
    expect(
      JSON.parse(history.stdout).restarts.sort((left, right) => left.cluster.localeCompare(right.cluster)),
    ).toMatchObject([
      { cluster: "dev-1", workload: "Deployment/a", result: "Failed", cause: expect.stringMatching(/^by hand: \S/) },
      { cluster: "dev-2", result: "Cancelled" },
    ]);
  });

  test("one in the system namespace spans namespaces", async () => {
    const [one, two] = await Promise.all([running(["a"]), running(["a"])]);
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": one.namespace } };
    const restart = ours("Restart", "wakeline-system", one.namespace, { selector, namespaceSelector });
    await k8s.apply(restart);
    await k8s.ready(restart);
    await k8s.delete(restart);
    expect([await one.revisions(), await two.revisions()]).toEqual([[2], [1]]);
  });
});

test("a forwarder restart in mid-run rolls nothing twice", async () => {
  const { namespace, revisions } = await running(["a", "b"], { delay: "1s" });
  const restart = ours("Restart", namespace, "interrupted", { selector });
  await k8s.apply(restart);
  await eventually("the first rollout", async () => (await revisions())[0] === 2);
  await world.services.stopProcess("dev-1-forwarder");
  await world.services.startProcess("dev-1-forwarder");
  await k8s.ready(restart);
  expect(await revisions()).toEqual([2, 2]);
});

test("an unreachable cluster holds up no other", async () => {
  const { members } = world.services;
  onTestFinished(() => world.services.writeFleet(members));
  const lost = { ...members[1], name: "lost", connection: { kubeconfig: "missing.kubeconfig" } };
  await world.services.writeFleet([lost, members[0]]);
  const { namespace, revisions } = await running(["a"]);
  const spec = { clusterSelector: {}, namespace, restart: { selector }, startingDeadline: "3s" };
  const across = ours("FleetRestart", "wakeline-system", namespace, spec);
  await world.wakeline(["resync"]);
  await k8s.apply(across);
  expect(condition(await finished(across))).toMatchObject({
    status: "False",
    message: expect.stringContaining("lost"),
  });
  expect(await revisions()).toEqual([2]);
});

test("an event restarts what its trigger names, once however often it comes, and only if it passes the filter", async () => {
  const namespace = await k8s.namespace();
  await second.namespace(namespace);
  const [web, other] = ["web", "other"].map((name) => workload("Deployment", namespace, name));
  await k8s.apply(web, other);
  const trigger = {
    name: "rotation",
    topic: "projects/shop/topics/secret-events",
    filter: 'attributes.eventType = "SECRET_VERSION_ADD" AND NOT attributes:test',
    clusterSelector: {},
    namespace,
    restart: { workloads: [{ kind: "Deployment", name: "web" }] },
  };
  await world.services.writeFleet(world.services.members, { restartTriggers: [trigger] });
  const hostile = JSON.stringify({ namespace, restart: { workloads: [{ kind: "Deployment", name: "other" }] } });
  for (const type of ["SECRET_UPDATE", "SECRET_VERSION_ADD"]) {
    const args = [
      "dev",
      "publish",
      "secret-events",
      "--dir",
      world.dir,
      "--data",
      hostile,
      "--attribute",
      `eventType=${type}`,
    ];
    expect(await world.wakeline(args)).toMatchObject({ code: 0 });
  }
  await k8s.ready(await eventually("the Restart", async () => (await k8s.list(RESTART, namespace))[0]));
  const push = (name) =>
    fetch(world.services.urls.restart, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        subscription: `projects/p/subscriptions/wakeline.trigger.${name}`,
        message: { messageId: "7", data: btoa(hostile) },
      }),
    }).then(({ status }) => status);
  expect([await push("rotation"), await push("rotation"), await push("unknown")]).toEqual([200, 200, 200]);
  const isTriggered = ({ spec }) => spec.namespace === namespace;
  await Promise.all((await k8s.list(FLEET_RESTART, "wakeline-system")).filter(isTriggered).map((run) => finished(run)));
  const restarts = await k8s.list(RESTART, namespace);
  expect(restarts).toHaveLength(2);
  expect([revisionOf(await k8s.get(web)), revisionOf(await k8s.get(other))]).toEqual([3, 1]);
});
