import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds, namespacedResource, wakelineResource } from "../../shared/core/objects/resources.ts";
import { formatYaml, parseYaml } from "../../shared/core/values/yaml.ts";
import { run } from "../support/cli.ts";
import { scaffold, tutorialFiles } from "../support/project.ts";
import { startReceiver } from "../support/receiver.ts";
import { eventually, TestCluster } from "../support/world.ts";

// A user's way from `init` to a fleet, with the packed package. It needs the package registry.

const WEBSITE = namespacedResource("example.com/v1", "Website");
const key = (resource, name, namespace = "default") => keyFor(resource, namespace, name);
const website = (name, spec, namespace = "default") => ({
  apiVersion: "example.com/v1",
  kind: "Website",
  metadata: { name, namespace },
  spec,
});
const reasonOf = (live) => findCondition(live.status, "Ready")?.reason;

let project, dev, receiver, hub, member, fleet;
const lines = [];
const env = { ...process.env, KUBECONFIG: "/dev/null", WAKELINE_FLEET: undefined, PUBSUB_EMULATOR_HOST: undefined };
const installed = () => join(project.dir, "node_modules/wakeline/dist/cli/wakeline.js");

async function succeed(command, args, cwd = project.dir) {
  const { code, stdout, stderr } = await run(command, args, { cwd, env });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

const withConfig = (...args) =>
  succeed(process.execPath, [installed(), ...args, "--fleet", fleet, "--config", "wakeline.config.ts"]);

async function save(files, answer = /^reloaded/) {
  const seen = lines.length;
  project.write(files);
  await eventually(`dev to say ${answer}`, () => lines.slice(seen).some((line) => answer.test(line)), 180_000).catch(
    (error) => {
      throw new Error(`${error.message}\n${lines.slice(seen).join("\n")}`);
    },
  );
}

beforeAll(async () => {
  [project, receiver] = [await scaffold(), await startReceiver()];
  const [{ filename }] = JSON.parse(await succeed("npm", ["pack", "--json", "--pack-destination", project.home], "."));
  await succeed("npm", ["install", "--no-audit", "--prefer-offline", join(project.home, filename)]);
});

afterAll(async () => {
  await Promise.all([hub, member].map((cluster) => cluster?.store.http.close()));
  if (dev?.kill()) await once(dev, "close");
  receiver?.close();
  project?.remove();
});

test("the new project type-checks against the shipped types, passes its tests, and builds", async () => {
  await succeed("npx", ["tsc", "--skipLibCheck", "false"]);
  expect(await succeed("npm", ["test"])).toMatch(/pass 2\n.*fail 0/);
  expect(await succeed("npx", ["wakeline", "build"])).toContain("dist/functions/reconcile.zip");
});

test("dev finds the controller, and runs it on the real API server through Pub/Sub", async () => {
  dev = spawn(process.execPath, [installed(), "dev", "--clusters", "2"], { cwd: project.dir, env });
  for (const input of [dev.stdout, dev.stderr]) createInterface({ input }).on("line", (line) => lines.push(line));
  await eventually(
    "the ready line",
    () => dev.exitCode !== null || lines.some((line) => line.startsWith("ready")),
    400_000,
  );
  expect(dev.exitCode, lines.join("\n")).toBeNull();
  fleet = join(project.dir, ".wakeline/fleet.yaml");
  [hub, member] = ["dev-1", "dev-2"].map((name) => new TestCluster(name, join(project.dir, ".wakeline/kubeconfig")));

  await hub.apply(...parseYaml(project.read("example.yaml"), "example.yaml"));
  expect((await hub.ready(key(WEBSITE, "hello"))).status).toMatchObject({
    available: 2,
    url: "http://hello.default.svc",
  });
  const passes = readFileSync(join(project.dir, ".wakeline/logs/reconcile.log"), "utf8");
  expect(passes).toMatch(/"controller":"websites".*created Deployment.*"messageId":"/);

  await hub.patch(key(kinds.Deployment, "hello"), { spec: { replicas: 5 } });
  await hub.until(key(kinds.Deployment, "hello"), ({ spec }) => spec.replicas === 2);
  await expect(hub.apply(website("wrong", { image: "web:1", replicas: -1 }))).rejects.toThrow("spec.replicas");
  // The Deployment could have this name, and the Service cannot.
  await hub.apply(website("1st", { image: "web:1" }));
  await hub.until(key(WEBSITE, "1st"), (live) => reasonOf(live) === "WriteRefused");
  expect(await hub.get(key(kinds.Deployment, "1st"))).toBeUndefined();
  await hub.delete(key(WEBSITE, "1st"));
});

test("a save reloads the code, its kinds and its rights, and a wrong one changes nothing", async () => {
  await hub.namespace("apps");
  const [document] = parseYaml(readFileSync(fleet, "utf8"), fleet);
  document.notifications = [{ name: "chat", type: "webhook", url: receiver.url("/chat") }];
  document.clusters[0].stackAccounts = ["apps/installer"];
  writeFileSync(fleet, formatYaml(document));

  await save({ "wakeline.config.ts": "export default {" }, /wakeline.config.ts:1:17/);
  await hub.patch(key(WEBSITE, "hello"), { spec: { replicas: 1 } });
  await hub.until(key(WEBSITE, "hello"), ({ status }) => status.available === 1);

  await save(tutorialFiles(), /^reloaded: websites, banners, quotas, censuses/);
  await hub.patch(key(kinds.Namespace, "apps", ""), { metadata: { labels: { team: "a" } } });
  await hub.until(key(kinds.ResourceQuota, "team", "apps"));
  await hub.patch(key(kinds.Namespace, "apps", ""), { metadata: { labels: { team: null } } });
  await hub.gone(key(kinds.ResourceQuota, "team", "apps"));
  const census = { apiVersion: "example.com/v1", kind: "Census", metadata: { name: "all", namespace: "default" } };
  const banner = { ...census, kind: "Banner", spec: { from: "news", until: "2099-01-01T00:00:00Z" } };
  await hub.apply(census, banner);
  await hub.until(census, ({ status }) => status?.pods === 1);
  await hub.ready(banner, "False");
  await hub.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "news", namespace: "default" },
    data: { text: "Hi" },
  });
  await hub.until(key(kinds.ConfigMap, "all-banner"), ({ data }) => data.text === "Hi");
});

test("the tutorial's code type-checks", () => succeed("npx", ["tsc"]));

test("a controller that throws fails one object, and people hear of it and of the recovery", async () => {
  const fault = 'if (image === "odd") throw new Error("odd image");\n const labels =';
  await save({ "src/website.ts": project.read("src/website.ts").replace("const labels =", fault) });
  await hub.apply(website("odd", { image: "odd" }), website("even", { image: "web:1" }));
  await hub.ready(key(WEBSITE, "even"));
  const heard = (pattern) => eventually(`${pattern}`, () => receiver.posts.some(({ text }) => pattern.test(text)));
  await heard(/failed.*odd image/is);
  expect(await withConfig("status")).toMatch(/odd.*odd image/);
  await hub.patch(key(WEBSITE, "odd"), { spec: { image: "web:1" } });
  await heard(/recovered/i);
  await hub.delete(key(WEBSITE, "odd"));
  await hub.gone(key(kinds.Service, "odd"));
});

test("a FleetRollout carries the kind, and so does a Stack that acts as an account", async () => {
  const ours = (kind, namespace, spec) => ({
    apiVersion: "wakeline.dev/v1alpha1",
    kind,
    metadata: { name: "sites", namespace },
    spec,
  });
  await hub.apply(
    ours("FleetRollout", "wakeline-system", {
      onDrift: "Repair",
      sources: [{ objects: [website("carried", { image: "web:1" })] }],
    }),
  );
  await hub.ready(key(wakelineResource("FleetRollout"), "sites", "wakeline-system"));
  expect((await member.get(key(WEBSITE, "carried"))).status.available).toBe(1);
  await member.patch(key(WEBSITE, "carried"), { spec: { replicas: 4 } });
  await member.until(key(WEBSITE, "carried"), ({ spec }) => spec.replicas === undefined);

  const rbac = "rbac.authorization.k8s.io";
  const metadata = { name: "installer", namespace: "apps" };
  await hub.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    {
      apiVersion: `${rbac}/v1`,
      kind: "Role",
      metadata,
      rules: [{ apiGroups: ["example.com"], resources: ["*"], verbs: ["*"] }],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "RoleBinding",
      metadata,
      roleRef: { apiGroup: rbac, kind: "Role", name: "installer" },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    },
    ours("Stack", "apps", {
      serviceAccountName: "installer",
      sources: [{ objects: [website("held", { image: "web:1" }, "apps")] }],
    }),
  );
  await hub.ready(key(wakelineResource("Stack"), "sites", "apps"));
  expect((await hub.get(key(WEBSITE, "held", "apps"))).status.available).toBe(1);
});

test("the commands that read the fleet file take the configuration", async () => {
  expect(await withConfig("rollout", "status", "sites")).toContain("dev-2");
  expect(await withConfig("doctor")).toContain("dev-2");
  const diff = await run(
    process.execPath,
    [installed(), "diff", "-f", "example.yaml", "--cluster", "dev-1", "--fleet", fleet, "--config", project.config],
    { cwd: project.dir, env },
  );
  expect(diff.stdout).toMatch(/Deployment.*hello.*replicas/s);
});
