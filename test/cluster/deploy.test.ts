import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { formatYamlStream } from "../../shared/core/values/yaml.ts";
import { condition } from "../support/offline.ts";
import { configMap, containerOf, secret, web } from "../support/stacks.ts";
import { ours } from "../support/workloads.ts";
import { eventually, useWorld } from "../support/world.ts";

const world = useWorld({ modules: ["stacks", "sources", "fleet"], clusters: 2, registryPort: 0 });
const [hub, member] = world.clusters;
const HOME = "wakeline-system";

const command = (args, objects = []) => world.wakeline(args, { input: formatYamlStream(objects) });
const deploy = (...objects) =>
  command(["deploy", "-f", "-", "--kubeconfig", hub.kubeconfig, "--timeout", "2m"], objects);
const expectCode = (result, code) => {
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
};

function newApp() {
  const name = `app-${randomBytes(3).toString("hex")}`;
  const url = `oci://${world.services.registryHost}/${name}`;
  const rollout = (spec, stack) =>
    ours("FleetRollout", HOME, name, {
      stacks: [{ name: "app", namespace: name, sources: [{ source: { name } }], ...stack }],
      waves: [{ count: 1 }, {}],
      ...spec,
    });
  return {
    name,
    url,
    rollout,
    source: ours("Source", HOME, name, { oci: { url, semver: "1.x", insecure: true } }),
    stack: ours("Stack", name, "app", {}),
    push: async (tag, ...objects) =>
      expectCode(
        await command(["push", `${url}:${tag}`, "-f", "-", "--insecure", "--revision", `sha1:${tag}`], objects),
        0,
      ),
    versions: () =>
      Promise.all(
        world.clusters.map(async (cluster) => (await cluster.get(keyFor(kinds.ConfigMap, name, "v")))?.data.v),
      ),
    states: (...states) =>
      hub.until(rollout(), ({ status }) => status.clusters.map(({ state }) => state).join() === states.join()),
  };
}

const version = (v) => configMap("v", { v });

test.concurrent("push and deploy take a change to the fleet; a known failure exits 1 at once, and undo returns", async () => {
  const app = newApp();
  const files = [app.source, app.rollout({ onFailure: "Rollback" })];
  await app.push("1.0.0", version("one"));
  expectCode(await deploy(...files), 0);
  await app.push("1.1.0", version("two"));
  const { stdout } = expectCode(await command(["diff", "-f", "-"], files), 0);
  expect(stdout).toMatch(/in dev-1, dev-2: 1 object would change.*- +data\.v: "one"\n\+ +data\.v: "two"/s);
  expect(await app.versions()).toEqual(["one", "one"]);
  expectCode(await deploy(...files), 0);
  expect(await app.versions()).toEqual(["two", "two"]);

  await app.push("1.2.0", version("three"), configMap("bad", { "no spaces": "" }));
  expect(expectCode(await deploy(...files), 1).stderr).toMatch(/RolledBack: .*failed in dev-1: .*no spaces/);
  const history = JSON.parse((await command(["rollout", "history", app.name, "-o", "json"])).stdout);
  expect(history.map(({ outcome, inForce, sources }) => [outcome, inForce, sources[0].commit])).toEqual([
    ["Completed", false, "sha1:1.0.0"],
    ["Completed", true, "sha1:1.1.0"],
    ["Abandoned", false, "sha1:1.2.0"],
  ]);
  expect(expectCode(await command(["rollout", "undo", app.name, "--to", "3"]), 1).stderr).toContain("never passed");
  expect(expectCode(await command(["rollout", "undo", app.name, "--wait"]), 0).stderr).toContain("Any edit");
  expect(await app.versions()).toEqual(["one", "one"]);
  expectCode(await command(["rollout", "status", app.name, "--watch"]), 1);
  await hub.delete(keyFor(kinds.Secret, HOME, `${app.name}.revision-${history[1].revision}-001`));
  expect(expectCode(await command(["rollout", "undo", app.name, "--to", "2"]), 1).stderr).toContain("are gone");
});

test.concurrent("the hub hears of a member's lapse, repairs only if asked to, and prunes only what it created", async () => {
  const app = newApp();
  const inApp = { namespace: app.name };
  const found = configMap("found", {}, inApp);
  const kept = configMap("kept", {}, { ...inApp, annotations: { "helm.sh/resource-policy": "keep" } });
  const made = secret("made", { a: "b" }, inApp);
  const stack = { sources: [{ objects: [web()] }] };
  await member.namespace(app.name);
  await member.apply(found);
  expectCode(await deploy(app.rollout({ sources: [{ objects: [found, kept, made] }] }, stack)), 0);

  const overrides = [{ target: { kind: "Deployment" }, containers: [{ name: "app", image: "web:by-hand" }] }];
  await member.patch(app.stack, { spec: { overrides } });
  expect(condition(await app.states("Ready", "Drifted"))).toMatchObject({ status: "False", reason: "Drifted" });
  await member.patch(app.stack, { spec: { overrides: null } });
  await app.states("Ready", "Ready");

  const deployment = keyFor(kinds.Deployment, app.name, "web");
  const broken = { template: { spec: { containers: [{ name: "app", image: "web:broken" }] } } };
  await member.patch(deployment, { spec: broken, metadata: { annotations: { "wakeline.dev/paused": "true" } } });
  expect((await app.states("Ready", "Degraded")).status.phase).toBe("Complete");
  await member.patch(deployment, { metadata: { annotations: { "wakeline.dev/paused": null } } });
  await app.states("Ready", "Ready");

  expectCode(await deploy(app.rollout({ prune: true, onDrift: "Repair" }, stack)), 0);
  const exists = (cluster) => Promise.all([found, kept, made].map(async (object) => !!(await cluster.get(object))));
  expect([await exists(hub), await exists(member)]).toEqual([
    [false, true, false],
    [true, true, false],
  ]);
  await member.delete(app.stack);
  await member.delete(deployment);
  await member.until(deployment, (live) => containerOf(live).image === containerOf(web()).image);
  await app.states("Ready", "Ready");
});

test.concurrent("rollouts share a namespace without a fight, and each still removes its own labels", async () => {
  const app = newApp();
  const namespace = (labels) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name: app.name, labels } });
  const part = (name, labels) =>
    ours("FleetRollout", HOME, `${app.name}-${name}`, {
      sources: [{ objects: [namespace(labels)] }],
      stacks: [{ name, namespace: app.name, sources: [{ objects: [configMap(name)] }] }],
    });
  const labels = async () => (await member.get(namespace())).metadata.labels;
  expectCode(await deploy(part("a", { team: "a" })), 0);
  expectCode(await deploy(part("b")), 0);
  expect(await labels()).toMatchObject({ team: "a", "wakeline.dev/rollout": `${app.name}-a` });
  expectCode(await deploy(part("b", { tier: "b" })), 0);
  expectCode(await deploy(part("a")), 0);
  expect([(await labels()).team, (await labels()).tier]).toEqual([undefined, "b"]);
});

test.concurrent("a Stack follows its Source, which a registry's event wakes and a bad artifact leaves in force", async () => {
  const app = newApp();
  await member.namespace(app.name);
  const source = { ...app.source, metadata: { name: "app", namespace: app.name } };
  const value = (v) => member.until(keyFor(kinds.ConfigMap, app.name, "v"), ({ data }) => data.v === v);
  await app.push("1.0.0", version("one"));
  await member.apply(source, { ...app.stack, spec: { sources: [{ source: { name: "app" } }] } });
  await value("one");
  await world.services.addFunction("gcr");
  await world.services.startProcess("gcr");
  const { stdout } = await app.push("1.0.1", version("two"));
  const data = Buffer.from(JSON.stringify({ action: "INSERT", digest: stdout.trim() })).toString("base64");
  const body = JSON.stringify({ message: { data }, subscription: "projects/p/subscriptions/wakeline.gcr.p" });
  const headers = { "content-type": "application/json" };
  expect((await fetch(world.services.urls.gcr, { method: "POST", headers, body })).status).toBe(204);
  await value("two");

  await member.patch(source, { spec: { oci: { semver: "2.x" } } });
  const refresh = await command(["refresh", "app", "-n", app.name, "--cluster", "dev-2"]);
  expect(expectCode(refresh, 1).stderr).toMatch(/NotFound: no tag .* 1\.0\.1@sha256:\w+ stays in force/);
  await member.delete(keyFor(kinds.ConfigMap, app.name, "v"));
  await value("two");
});

test("`rollout status --watch` does not take the revision before for the result", async () => {
  const app = newApp();
  const bundle = (v) => configMap(app.name, { all: formatYamlStream([version(v)]) }, { namespace: HOME });
  await hub.apply(bundle("one"), app.rollout({}, { sources: [{ configMap: { name: app.name } }] }));
  await hub.ready(app.rollout());
  await world.services.stopProcess("reconcile");
  await hub.apply(bundle("two"));
  let shown = "";
  const watching = world.wakeline(["rollout", "status", app.name, "--watch"], { onOutput: (text) => (shown += text) });
  await eventually("it to say what it waits for", () => shown.includes("has not been handled yet"));
  await world.services.startProcess("reconcile");
  expectCode(await watching, 0);
  expect(await app.versions()).toEqual(["two", "two"]);

  // Nor does `deploy` let out the half of a change that does not need the Source which fails.
  expect(expectCode(await deploy(bundle("three"), app.source), 1).stderr).toContain("NotFound");
  expect((await hub.get(bundle())).data).toEqual(bundle("two").data);
});
