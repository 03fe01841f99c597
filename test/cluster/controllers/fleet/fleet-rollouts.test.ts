import { randomBytes } from "node:crypto";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { writeKubeconfig } from "../../../../infra/local/kubeconfig.ts";
import { readContext } from "../../../../shared/adapters/kube/kubeconfig.ts";
import { keyFor } from "../../../../shared/core/objects/object.ts";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { formatYamlStream } from "../../../../shared/core/values/yaml.ts";
import { dialOutCases } from "../../../support/dial-out-cases.ts";
import { condition } from "../../../support/offline.ts";
import { annotated, configMap, containerOf, job, secret, stackOf, web } from "../../../support/stacks.ts";
import { eventually, useWorld } from "../../../support/world.ts";

const world = useWorld({
  modules: ["stacks", "restarts", "releases", "fleet"],
  clusters: 3,
  configure: (member) => ({ ...member, labels: { env: member.name === "dev-2" ? "staging" : "prod" } }),
});
const [hub, staging, last] = world.clusters;
const ONE_BY_ONE = [{ count: 1 }, { count: 2 }, { count: "100%" }];

/** The functions reach dev-3 through this relay, so that a test can cut it off and still look into it. */
const relay = { open: true, sockets: new Set(), server: createServer() };
beforeAll(async () => {
  const context = readContext(join(world.dir, "wakeline-functions.kubeconfig"), "dev-3");
  const { hostname, port } = new URL(context.cluster.server);
  relay.server.on("connection", (client) => {
    if (!relay.open) return void client.destroy();
    const upstream = connect(Number(port), hostname);
    for (const socket of [client, upstream]) relay.sockets.add(socket.on("error", () => {}));
    client.pipe(upstream).pipe(client);
  });
  await new Promise((resolve) => relay.server.listen(0, "127.0.0.1", resolve));
  const kubeconfig = join(world.dir, "relayed.kubeconfig");
  const server = `https://127.0.0.1:${relay.server.address().port}`;
  await writeKubeconfig(kubeconfig, [{ ...context, cluster: { ...context.cluster, server } }]);
  const relayed = (member) =>
    member.name === "dev-3" ? { ...member, connection: { kubeconfig, context: "dev-3" } } : member;
  await useMembers(world.services.members.map(relayed));
});

function cutOff() {
  relay.open = false;
  for (const socket of relay.sockets) socket.destroy();
}

/** A new process, so that no test has to wait for the old one to notice the edit. */
async function useMembers(members) {
  await world.services.stopProcess("reconcile");
  await world.services.writeFleet(members);
  await world.services.startProcess("reconcile");
}

afterAll(() => {
  cutOff();
  relay.server.close();
});

/** A rollout of a Stack whose image is in its source ConfigMap, so a new image leaves the Stack's generation alone. */
function newRollout(spec = {}) {
  const name = `shop-${randomBytes(3).toString("hex")}`;
  const stack = (more) => stackOf([], { sources: [{ configMap: { name: "source" } }], ...more }, { namespace: name });
  const manifest = (image, { extra = [], stackSpec } = {}) => {
    const source = configMap("source", { "web.yaml": formatYamlStream([web({ image })]) }, { namespace: name });
    const objects = [stack(stackSpec), source, { apiVersion: "v1", kind: "Namespace", metadata: { name } }, ...extra];
    return {
      apiVersion: "wakeline.dev/v1alpha1",
      kind: "FleetRollout",
      metadata: { name, namespace: "wakeline-system" },
      spec: { sources: [{ objects }], waves: ONE_BY_ONE, ...spec },
    };
  };
  const key = manifest("");
  const deployment = keyFor(kinds.Deployment, name, "web");
  const deployments = () => Promise.all(world.clusters.map((cluster) => cluster.get(deployment)));
  const until = (holds) =>
    hub.until(key, (live) => live.status?.observedGeneration === live.metadata.generation && holds(live.status));
  const apply = (image, more, change) =>
    hub.apply({ ...manifest(image, more), spec: { ...manifest(image, more).spec, ...change } });
  return {
    name,
    key,
    stack: stack(),
    deployment,
    deployments,
    until,
    apply,
    /** The timeout is cut only once the image has arrived, since a busy machine could miss any short one. */
    async failFirstCluster(image, more) {
      await apply(image, more);
      await hub.until(deployment, (live) => containerOf(live).image === "web:broken" && rolls(live) === "2");
      await apply(image, more, { timeout: "1s" });
    },
    phase: (phase) => until((status) => status.phase === phase),
    images: async () => (await deployments()).map((live) => live && containerOf(live).image),
    cli: (verb, ...flags) => world.wakeline(["rollout", verb, name, ...flags]),
  };
}

const states = ({ status }) => status.clusters.map(({ state }) => state);
const rolls = (live) => live.metadata.annotations["deployment.kubernetes.io/revision"];

describe.concurrent("a FleetRollout", () => {
  test("goes wave by wave, and then a pass writes nothing", async () => {
    const rollout = newRollout({
      waves: [{ clusterSelector: { matchLabels: { env: "staging" } }, soak: "1h" }, { maxConcurrent: 1 }],
    });
    await rollout.apply("web:1");
    await rollout.phase("Soaking");
    expect(await rollout.images()).toEqual([undefined, "web:1", undefined]);
    expect((await rollout.cli("status")).stdout).toMatch(
      /wave 1 \(soak 1h\)\n {2}✔ dev-2 +Ready.*\nwave 2 \(1 at a time\)\n {2}· dev-1 +Pending/,
    );
    await rollout.cli("promote");
    expect(await rollout.cli("status", "--watch")).toMatchObject({ code: 0 });
    expect(await rollout.images()).toEqual(["web:1", "web:1", "web:1"]);
    const [first, , third] = (await hub.ready(rollout.key)).status.clusters;
    expect(first.since < third.since).toBe(true);
    expect(await world.reconcile(rollout.key)).toMatchObject({ outcome: "done", writes: 0 });
  });

  test("halts at the first cluster when only a source ConfigMap has the broken image, and an abort returns", async () => {
    const rollout = newRollout();
    await rollout.apply("web:1");
    const { completedRevision } = (await hub.ready(rollout.key)).status;
    await rollout.failFirstCluster("web:broken");
    const halted = await rollout.phase("Halted");
    expect([states(halted), (await hub.get(rollout.stack)).metadata.generation]).toEqual([
      ["Failed", "Pending", "Pending"],
      1,
    ]);
    const cause = new RegExp(`^pod web-\\S+: CrashLoopBackOff;.*, in Deployment ${rollout.name}/web`);
    await rollout.until((status) => cause.test(status.clusters[0].message));
    expect(await rollout.images()).toEqual(["web:broken", "web:1", "web:1"]);
    expect((await rollout.cli("abort")).stdout).toContain(`returning to ${completedRevision}`);
    await rollout.phase("RolledBack");
    expect(await rollout.images()).toEqual(["web:1", "web:1", "web:1"]);
  });

  test("rolls a broken override back by itself, without editing its spec or touching later waves", async () => {
    const rollout = newRollout({ onFailure: "Rollback", revisionHistoryLimit: 1 });
    await rollout.apply("web:1");
    await hub.ready(rollout.key);
    const untouched = await last.get(rollout.stack);
    const overrides = [{ target: { kind: "Deployment" }, containers: [{ name: "app", image: "web:broken" }] }];
    await rollout.failFirstCluster("web:1", { stackSpec: { overrides } });
    const back = await rollout.phase("RolledBack");
    expect([back.metadata.generation, condition(back).status, states(back)]).toEqual([
      3,
      "False",
      ["Ready", "Ready", "Ready"],
    ]);
    expect((await rollout.deployments()).map((live) => [containerOf(live).image, rolls(live)])).toEqual([
      ["web:1", "3"],
      ["web:1", "1"],
      ["web:1", "1"],
    ]);
    expect((await last.get(rollout.stack)).metadata.resourceVersion).toBe(untouched.metadata.resourceVersion);
    expect(await rollout.cli("status", "--watch")).toMatchObject({ code: 1 });
    await rollout.apply("web:2");
    await hub.ready(rollout.key);
    expect(await rollout.images()).toEqual(["web:2", "web:2", "web:2"]);
    const stored = () => hub.list(kinds.Secret, "wakeline-system", { "wakeline.dev/revision-of": rollout.name });
    // One bundle of files, one that names it, and the empty witness.
    await eventually("the old revisions to go", async () => (await stored()).length === 3);
  });

  test("waits for approval, which holds for one revision only, and for the end of a pause", async () => {
    const rollout = newRollout({ waves: [{ count: 1 }, { approval: true }] });
    await rollout.apply("web:1");
    await rollout.phase("AwaitingApproval");
    expect(await rollout.images()).toEqual(["web:1", undefined, undefined]);
    await rollout.cli("promote", "--all");
    await hub.ready(rollout.key);
    expect(await rollout.cli("promote")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("nothing to promote"),
    });
    await rollout.apply("web:2");
    await rollout.phase("AwaitingApproval");
    await rollout.cli("pause");
    expect(await rollout.cli("promote")).toMatchObject({ code: 1, stderr: expect.stringContaining("resume it first") });
    const { revision } = (await hub.get(rollout.key)).status;
    await hub.patch(rollout.key, { metadata: { annotations: { "wakeline.dev/approve": `${revision}/2` } } });
    expect(await world.reconcile(rollout.key)).toMatchObject({ outcome: "paused" });
    expect(await rollout.images()).toEqual(["web:2", "web:1", "web:1"]);
    await rollout.cli("resume");
    const { orders } = (await hub.ready(rollout.key)).status;
    expect(orders.map(({ verb }) => verb).sort()).toEqual(["pause", "promote", "promote", "resume"]);
    expect(orders.map(({ by }) => by)).toEqual(
      expect.arrayContaining(["test", expect.stringContaining(" as system:")]),
    );
    expect(await rollout.images()).toEqual(["web:2", "web:2", "web:2"]);
  });

  test("does not pass a wave whose cluster breaks during the soak", async () => {
    const rollout = newRollout({ waves: [{ count: 1, soak: "1h" }, {}] });
    await rollout.apply("web:1");
    await rollout.phase("Soaking");
    const broken = { spec: { template: { spec: { containers: [{ name: "app", image: "web:broken" }] } } } };
    // Without the pause, the Stack would mend it.
    await hub.patch(rollout.deployment, { ...broken, metadata: { annotations: { "wakeline.dev/paused": "true" } } });
    await hub.ready(rollout.stack, "False");
    const { revision } = (await hub.get(rollout.key)).status;
    await hub.patch(rollout.key, { metadata: { annotations: { "wakeline.dev/end-soak": `${revision}/1` } } });
    await rollout.until(({ orders, phase }) => orders && phase === "Progressing");
    expect(await rollout.images()).toEqual(["web:broken", undefined, undefined]);
  });

  test("returns without waiting for a release's promotion or running an old Job, and waits out a paused workload", async () => {
    const rollout = newRollout({ waves: [{ count: 1, soak: "1h" }] });
    const metadata = {
      labels: { "wakeline.dev/release": "batched" },
      annotations: { "wakeline.dev/batches": "100%", "wakeline.dev/batch-soak": "manual" },
    };
    const publish = (version) => {
      const sources = [{ configMap: { name: "source" } }, { objects: [job(`migrate:${version}`)] }];
      const overrides = [{ target: { kind: "Deployment" }, patch: { metadata } }];
      return rollout.apply(`web:${version}`, { stackSpec: { sources, overrides } });
    };
    const pause = (value) =>
      hub.patch(rollout.deployment, { metadata: { annotations: { "wakeline.dev/paused": value } } });
    await publish(1);
    await rollout.phase("Soaking");
    await rollout.cli("promote");
    await hub.ready(rollout.key);

    await publish(2);
    await rollout.until(({ clusters }) => clusters[0].message?.includes("wakeline release status"));
    await pause("true");
    await rollout.until(({ clusters }) => clusters[0].state === "Paused");
    await pause(null);
    await eventually("the promotion", async () => {
      const args = ["release", "promote", "--all", "deployment/web", "-n", rollout.name, "--cluster", "dev-1"];
      return (await world.wakeline(args)).code === 0;
    });
    await rollout.phase("Soaking");
    const migration = await hub.get(keyFor(kinds.Job, rollout.name, "migrate"));

    await rollout.cli("abort");
    await rollout.phase("RolledBack");
    const back = await hub.get(rollout.deployment);
    expect([containerOf(back).image, back.spec.paused]).toEqual(["web:1", undefined]);
    expect(back.metadata.annotations["wakeline.dev/batch-soak"]).toBe("manual");
    expect((await hub.get(migration)).metadata.uid).toBe(migration.metadata.uid);
    expect((await hub.get(rollout.stack)).status.warnings).toEqual([expect.stringContaining("not run again")]);
  });

  test("runs the hooks for a rollback, also once it and its revisions have been restored", async () => {
    const rollout = newRollout({ waves: [{ count: 1 }] });
    const hook = (name, version) => annotated(job(`job:${version}`), { "helm.sh/hook": name }, name);
    const publish = async (version) => {
      const objects = [hook("pre-rollback", version), hook("pre-upgrade", 0)];
      await rollout.apply(`web:${version}`, {
        stackSpec: { sources: [{ configMap: { name: "source" } }, { objects }] },
      });
      await hub.ready(rollout.key);
    };
    const jobs = async () =>
      (await hub.list(kinds.Job, rollout.name)).map((live) => [containerOf(live).image, live.metadata.uid]);
    const revisions = () => hub.list(kinds.Secret, "wakeline-system", { "wakeline.dev/revision-of": rollout.name });
    for (const version of [1, 2]) await publish(version);
    const upgraded = await jobs();

    const backup = [await revisions(), [await hub.get(rollout.key)]].map((objects) =>
      objects.map(({ metadata: { uid, resourceVersion, ...metadata }, status, ...rest }) => ({ ...rest, metadata })),
    );
    await hub.patch(rollout.key, { metadata: { annotations: { "wakeline.dev/paused": "true" } } });
    await hub.delete(rollout.key);
    await hub.gone(rollout.key);
    expect(await revisions()).toEqual([]);
    const create = async (items) =>
      expect(await hub.kubectl(["create", "-f", "-"], { apiVersion: "v1", kind: "List", items })).toMatchObject({
        code: 0,
      });
    await create(backup[0]);
    await eventually("the garbage collector", async () =>
      (await revisions()).every(({ metadata }) => !metadata.ownerReferences),
    );
    await create(backup[1]);
    await hub.ready(rollout.key);

    expect(await rollout.cli("undo", "--wait")).toMatchObject({ code: 0 });
    expect(containerOf(await hub.get(rollout.deployment)).image).toBe("web:1");
    expect(await jobs()).toEqual([["job:1", expect.any(String)], ...upgraded]);

    const kept = (await revisions()).length;
    await hub.kubectl(["delete", "fleetrollout", rollout.name, "-n", "wakeline-system", "--cascade=orphan"]);
    expect(await revisions()).toHaveLength(kept);
  });

  test("restarts a workload once in every cluster, and not again for a later revision", async () => {
    const rollout = newRollout();
    await rollout.apply("web:1");
    await hub.ready(rollout.key);
    const restart = {
      apiVersion: "wakeline.dev/v1alpha1",
      kind: "Restart",
      metadata: { name: "new-certificate", namespace: rollout.name },
      spec: { selector: { matchLabels: { app: "web" } } },
    };
    for (const timeout of ["10m", "11m"]) {
      await rollout.apply("web:1", { extra: [restart] }, { timeout });
      await hub.ready(rollout.key);
      expect((await rollout.deployments()).map(rolls)).toEqual(["2", "2", "2"]);
    }
  });

  test("deletes nothing in a member, reports what is left, and shows no Secret", async () => {
    const rollout = newRollout({ waves: [{}] });
    const key = secret("key", { password: "hunter2" }, { namespace: rollout.name });
    await rollout.apply("web:1", { extra: [key] });
    await hub.ready(rollout.key);
    await rollout.apply("web:1", {}, { clusterSelector: { matchLabels: { env: "prod" } } });
    const done = await hub.ready(rollout.key);
    expect([states(done), done.status.clusters[0].leftBehind]).toEqual([
      ["Ready", "Left", "Ready"],
      [`Secret ${rollout.name}/key`],
    ]);
    expect(JSON.stringify([done.status, world.logs])).not.toMatch(/hunter2|aHVudGVyMg/);
    const diff = await world.wakeline(["diff", "-f", "-", "--cluster", "dev-1"], {
      input: JSON.stringify(rollout.key),
    });
    expect(diff.stdout).toContain(`FleetRollout wakeline-system/${rollout.name} in dev-1, dev-3: `);
    expect(diff.stdout).not.toMatch(/hunter2|aHVudGVyMg/);
    await hub.delete(rollout.key);
    expect((await rollout.cli("status")).stdout).toContain(`dev-2: left behind: Stack ${rollout.name}/shop`);
    for (const cluster of world.clusters) expect(await cluster.get(key)).toBeDefined();
  });

  test("is honoured nowhere but in wakeline-system of the hub", async () => {
    const { key } = newRollout();
    const elsewhere = { ...key, metadata: { ...key.metadata, namespace: await hub.namespace() } };
    for (const [cluster, object] of [
      [staging, key],
      [hub, elsewhere],
    ]) {
      await cluster.apply(object);
      expect(condition(await cluster.ready(object, "False")).reason).toBe("NotInHub");
      await cluster.delete(object);
    }
  });
});

test("a stopped member slows no other, and catches up when it returns", async () => {
  const rollout = newRollout({
    waves: [{ clusterSelector: { matchLabels: { env: "prod" } } }, {}],
    failureThreshold: 1,
  });
  cutOff();
  await rollout.apply("web:1");
  const done = await hub.ready(rollout.key);
  expect([states(done), await rollout.images()]).toEqual([
    ["Ready", "Ready", "Unreachable"],
    ["web:1", "web:1", undefined],
  ]);
  expect(done.metadata.annotations).toHaveProperty(["wakeline.dev/wake-at"]);
  relay.open = true;
  const caughtUp = await rollout.until(({ clusters }) => clusters[2].state === "Ready");
  expect(await rollout.images()).toEqual(["web:1", "web:1", "web:1"]);
  expect(caughtUp.metadata.annotations).not.toHaveProperty(["wakeline.dev/wake-at"]);
});

test("a misspelt label takes a cluster out and rolls nothing, and diff shows what a wave for that label would do", async () => {
  const { members } = world.services;
  const waveOf = (env) => ({ clusterSelector: { matchLabels: { env } } });
  const rollout = newRollout({ waves: [waveOf("staging")] });
  const containers = [{ name: "app", image: "web:staging" }];
  const overrides = [{ ...waveOf("staging"), target: { kind: "Deployment" }, containers }];
  await rollout.apply("web:1", { stackSpec: { overrides } });
  const { spec } = await hub.ready(rollout.key);
  await useMembers(
    members.map((member) => (member.name === "dev-2" ? { ...member, labels: { env: "stage" } } : member)),
  );
  try {
    await world.reconcile(rollout.key);
    await world.reconcile(rollout.stack, "dev-2");
    await staging.until(rollout.stack, ({ status }) => status.warnings?.[0].includes("no longer match its rollout"));
    expect(await rollout.images()).toEqual([undefined, "web:staging", undefined]);
    const input = JSON.stringify({ ...rollout.key, spec: { ...spec, waves: [waveOf("stage")] } });
    const { stdout } = await world.wakeline(["diff", "-f", "-"], { input });
    expect(stdout).toMatch(/in dev-2: 1 object would change\nupdate Deployment .*\n-.*"web:staging"\n\+.*"web:1"/);
  } finally {
    await useMembers(members);
  }
});

test("a cluster that joins later catches up", async () => {
  const { members } = world.services;
  const rollout = newRollout({ waves: [{}] });
  await useMembers(members.filter(({ name }) => name !== "dev-2"));
  await rollout.apply("web:1");
  await hub.ready(rollout.key);
  await useMembers(members);
  await world.wakeline(["resync"]);
  await rollout.until(({ clusters }) => clusters.length === 3 && clusters.every(({ state }) => state === "Ready"));
  expect(await rollout.images()).toEqual(["web:1", "web:1", "web:1"]);
});

test("an invalid spec that got past the webhook ends `rollout status --watch` with exit 1 and the reason", async () => {
  const rollout = newRollout({ waves: [{ soak: "soon" }] });
  await world.services.stopProcess("admit");
  await rollout.apply("web:1").finally(() => world.services.startProcess("admit"));
  const { code, stdout, stderr } = await rollout.cli("status", "--watch");
  expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
  expect(stdout).toMatch(/InvalidSpec: .*waves\[0\]\.soak/);
});

// Last, since they take wakeline out of dev-3, and end the hub's built-in controllers.
describe("a cluster that dials out", () => dialOutCases(world, useMembers));
