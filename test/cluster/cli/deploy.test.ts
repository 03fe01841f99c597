import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { keyFor } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { formatYamlStream } from "../../../shared/core/values/yaml.ts";
import { chartOf, findProgram, KEPT_PASSWORD, showing } from "../../support/charts.ts";
import { run } from "../../support/cli.ts";
import { condition } from "../../support/offline.ts";
import { configMap, containerOf, crdOf, job, secret, stackOf, web } from "../../support/stacks.ts";
import { ours, workload } from "../../support/workloads.ts";
import { eventually, useWorld } from "../../support/world.ts";

const world = useWorld({
  modules: ["stacks", "sources", "fleet"],
  clusters: 2,
  registryPort: 0,
  configure: (member) => ({
    ...member,
    labels: { env: member.hub ? "staging" : "prod" },
    stackAccounts: ["default/deployer"],
    stackKinds: ["queues.listed.example.com"],
  }),
});
const [hub, member] = world.clusters;
const HOME = "wakeline-system";

const command = (args, objects = []) => world.wakeline(args, { input: formatYamlStream(objects) });
const deployWith = (flags, objects) =>
  command(["deploy", "-f", "-", "--kubeconfig", hub.kubeconfig, "--timeout", "2m", ...flags], objects);
const deploy = (...objects) => deployWith([], objects);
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
  expect(expectCode(await deploy(...files), 1).stderr).toMatch(
    /RolledBack: .*no spaces.*, in dev-1 \(Failed\).*\n +at: .*\n +try: wakeline explain /,
  );
  const history = JSON.parse((await command(["rollout", "history", app.name, "-o", "json"])).stdout);
  expect(history.map(({ outcome, inForce, sources }) => [outcome, inForce, sources[0].commit])).toEqual([
    ["Completed", false, "sha1:1.0.0"],
    ["Completed", true, "sha1:1.1.0"],
    ["Abandoned", false, "sha1:1.2.0"],
  ]);
  expect(expectCode(await command(["rollout", "undo", app.name, "--to", "3"]), 1).stderr).toContain("never passed");
  expect(expectCode(await command(["rollout", "undo", app.name, "--wait"]), 0).stdout).toMatch(
    /returning to revision 1-\w+ \(app-\w+ 1\.0\.0@/,
  );
  expectCode(await deploy(app.source, app.rollout({ onFailure: "Rollback", timeout: "1h" })), 1);
  expect(await app.versions()).toEqual(["one", "one"]);
  expectCode(await command(["rollout", "status", app.name, "--watch"]), 1);
  const { bundle } = (await hub.get(app.rollout())).status.history[1];
  await hub.delete(keyFor(kinds.Secret, HOME, `${app.name}.revision-${bundle.digest}-001`));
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
  const sources = [{ objects: [found, kept, made] }];
  expect(expectCode(await deploy(app.rollout({ sources }, stack)), 1).stderr).toMatch(
    /found exists and is not this rollout's/,
  );
  expectCode(await deploy(app.rollout({ sources, adopt: true }, stack)), 0);
  await member.patch(made, { data: { a: btoa("by hand") } });
  await app.states("Ready", "Drifted");
  expectCode(await deploy(app.rollout({ sources, onDrift: "Repair" }, stack)), 0);
  expect((await member.get(made)).data.a).toBe(btoa("b"));
  expectCode(await deploy(app.rollout({ sources }, stack)), 0);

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

test.concurrent("a hotfix below the newest version goes out as it is named, and no promotion acts on another", async () => {
  const app = newApp();
  const files = [app.source, app.rollout({ waves: [{ count: 1 }, { approval: true }] })];
  const awaiting = (number) =>
    hub.until(
      files[1],
      ({ status }) => status?.phase === "AwaitingApproval" && status.revision.startsWith(`${number}-`),
    );
  const promote = (number) => command(["rollout", "promote", app.name, "--revision", number]);
  await app.push("1.1.0", version("stable"));
  await hub.apply(...files);
  await awaiting(1);
  expectCode(await promote("1"), 0);
  await hub.ready(files[1]);
  await app.push("1.2.0", version("next"));
  const superseded = deploy(...files);
  await awaiting(2);

  await app.push("1.1.1", version("hotfix"));
  const hotfix = deployWith(["--source", `${app.name}=1.1.1`], files);
  await awaiting(3);
  expect(expectCode(await superseded, 1).stderr).toContain("Superseded");
  expect(expectCode(await promote("2"), 1).stderr).toMatch(/3-\w+ \(app-\w+ 1\.1\.1@\w+\) has taken its place/);
  expect(expectCode(await promote("3"), 0).stdout).toMatch(/from 1-\w+ \(\S+ 1\.1\.0@\w+\) to 3-\w+ \(\S+ 1\.1\.1@/);
  expectCode(await hotfix, 0);
  expect(await app.versions()).toEqual(["hotfix", "hotfix"]);

  await app.push("1.1.1", version("moved"));
  const { revision } = (await hub.get(app.source)).status;
  expect(expectCode(await command(["refresh", app.name, "-n", HOME, "--cluster", "dev-1"]), 0).stdout).toContain(
    revision,
  );
  const pinOf = async () => (await hub.get(app.source)).metadata.annotations["wakeline.dev/pin"];
  const pin = await pinOf();
  expect(expectCode(await deployWith(["--source", `${app.name}=1.3.0`], files), 1).stderr).toContain("NotFound");
  expect(await pinOf()).toBe(pin);
  expect(expectCode(await deployWith(["--source", "other=1.1.1"], files), 1).stderr).toContain("no such Source");
  expectCode(await deploy(app.source, app.rollout()), 0);
  expect(await app.versions()).toEqual(["next", "next"]);
});

test.concurrent("diff compares local files in place of a Source's, and says which version it compared", async () => {
  const app = newApp();
  const files = [app.source, app.rollout()];
  await app.push("1.0.0", version("one"), job("migrate:1"));
  expectCode(await deploy(...files), 0);
  const same = expectCode(await command(["diff", "-f", "-"], files), 0).stdout;
  expect(same).toMatch(/comparing 1\.0\.0@sha256.*in dev-1, dev-2: 0 objects would change/s);
  const folder = join(world.dir, app.name);
  mkdirSync(join(folder, "deep"), { recursive: true });
  writeFileSync(join(folder, "deep", "all.yaml"), formatYamlStream([version("two"), job("migrate:2")]));
  const { stdout } = expectCode(await command(["diff", "-f", "-", "--source", `${app.name}=${folder}`], files), 0);
  expect(stdout).toMatch(
    /comparing the files in .*, where it last fetched 1\.0\.0@.*in dev-1, dev-2: 2 objects would change/s,
  );
  expect(stdout).toMatch(/replace Job \S+migrate: the object and its pods will be deleted.*data\.v: "two"/s);
  expect(await app.versions()).toEqual(["one", "one"]);
});

test.concurrent("deploys at the same time take turns, and no revision has a part of each", async () => {
  const app = newApp();
  const names = ["a", "b", "c", "d"].map((part) => `${app.name}-${part}`);
  const filesOf = (v) => [
    ...names.map((name) => configMap(name, { all: formatYamlStream([configMap(name, { v })]) }, { namespace: HOME })),
    app.rollout({}, { sources: names.map((name) => ({ configMap: { name } })) }),
  ];
  const results = await Promise.all(["one", "two", "three"].map((v) => deploy(...filesOf(v))));
  for (const { code, stderr } of results) expect(code === 0 || stderr.includes("Superseded"), stderr).toBe(true);
  const { metadata, status } = await hub.ready(app.rollout());
  expect([status.history.length, metadata.annotations["wakeline.dev/hold-until"]]).toEqual([3, undefined]);
  const values = await Promise.all(
    names.map(async (name) => (await member.get(keyFor(kinds.ConfigMap, app.name, name))).data.v),
  );
  expect(new Set(values).size).toBe(1);
});

test.concurrent("once a missing right is granted, a deploy of the same files succeeds", async () => {
  const app = newApp();
  const home = { namespace: "default" };
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "deployer", ...home } };
  const rbac = (kind, rest) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind,
    metadata: account.metadata,
    ...rest,
  });
  const role = (verbs) => rbac("Role", { rules: [{ apiGroups: ["apps"], resources: ["deployments"], verbs }] });
  const binding = rbac("RoleBinding", {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "deployer" },
    subjects: [{ kind: "ServiceAccount", ...account.metadata }],
  });
  await hub.apply(account, role(["get", "list"]), binding);
  const rollout = app.rollout(
    { waves: [{ count: 1 }] },
    { ...home, serviceAccountName: "deployer", sources: [{ objects: [web()] }] },
  );
  expect(expectCode(await deploy(rollout), 1).stderr).toContain("forbidden");
  await hub.apply(role(["get", "list", "create", "patch"]));
  expectCode(await deploy(rollout), 0);
});

test.concurrent("objects keep their uids when two Stacks swap them, and when their Stack is renamed", async () => {
  const app = newApp();
  const [left, right] = [configMap("left"), web()];
  const rollout = (stacks) =>
    app.rollout({
      prune: true,
      stacks: stacks.map(([name, object, dependsOn]) => ({
        name,
        namespace: app.name,
        deletionPolicy: "Delete",
        dependsOn,
        sources: [{ objects: [object] }],
      })),
    });
  const owners = () =>
    Promise.all(
      [left, right].map(async (object) => {
        const { metadata } = await member.get({ ...object, metadata: { ...object.metadata, namespace: app.name } });
        return { uid: metadata.uid, stack: metadata.labels["wakeline.dev/stack"] };
      }),
    );
  expectCode(
    await deploy(
      rollout([
        ["a", left],
        ["b", right, ["a"]],
      ]),
    ),
    0,
  );
  const [first, second] = await owners();
  expectCode(
    await deploy(
      rollout([
        ["a", right],
        ["b", left, ["a"]],
      ]),
    ),
    0,
  );
  expect(await owners()).toEqual([
    { ...first, stack: "b" },
    { ...second, stack: "a" },
  ]);
  expectCode(
    await deploy(
      rollout([
        ["renamed", right],
        ["b", left],
      ]),
    ),
    0,
  );
  await member.gone(ours("Stack", app.name, "a", {}));
  expect(await owners()).toEqual([
    { ...first, stack: "b" },
    { ...second, stack: "renamed" },
  ]);
});

test.concurrent("an undo passes over what was undone, and an abort lets out nothing that a pause held back", async () => {
  const app = newApp();
  const rollout = (v, waves) => app.rollout({ waves }, { sources: [{ objects: [version(v)] }] });
  const order = async (verb, ...flags) => expectCode(await command(["rollout", verb, app.name, ...flags]), 0);
  for (const v of ["good", "bad", "next"]) {
    expectCode(await deploy(rollout(v)), 0);
    if (v !== "good") await order("undo", "--wait");
  }
  expect(await app.versions()).toEqual(["good", "good"]);

  const waves = [{ count: 1 }, { approval: true }];
  await hub.apply(rollout("waiting", waves));
  await hub.until(rollout(), ({ status }) => status.phase === "AwaitingApproval");
  // Waves without the approval come with a source that is wrong.
  expectCode(await deploy(app.rollout({}, { sources: [{ configMap: { name: "absent" } }] })), 1);
  expect(await world.reconcile(rollout())).toMatchObject({ writes: 0 });
  expect(await app.versions()).toEqual(["waiting", "good"]);

  await order("pause");
  await hub.apply(rollout("held back", waves));
  await hub.until(rollout(), ({ status }) => status.conditions.some(({ type }) => type === "Paused"));
  expect((await order("abort")).stderr).toContain("stays out too");
  await hub.until(rollout(), ({ status }) => status.phase === "RolledBack");
  expect(await app.versions()).toEqual(["good", "good"]);
});

test.concurrent("an object moves between a Stack and the rollout's sources, and a renamed rollout adopts it all", async () => {
  const app = newApp();
  const moving = (v) => configMap("v", { v }, { namespace: app.name });
  const inStack = (v) => app.rollout({ prune: true }, { sources: [{ objects: [configMap("other"), moving(v)] }] });
  const inSources = (v) =>
    app.rollout({ prune: true, sources: [{ objects: [moving(v)] }] }, { sources: [{ objects: [configMap("other")] }] });
  expectCode(await deploy(inStack("one")), 0);
  const { uid } = (await member.get(moving())).metadata;
  expectCode(await deploy(inSources("two")), 0);
  expectCode(await deploy(inStack("three")), 0);
  expectCode(await command(["rollout", "undo", app.name, "--wait"]), 0);
  expect(await app.versions()).toEqual(["two", "two"]);

  await hub.delete(app.rollout());
  const { spec } = inSources("two");
  expectCode(await deploy(ours("FleetRollout", HOME, `${app.name}-new`, { ...spec, adopt: true })), 0);
  expect((await member.get(moving())).metadata.uid).toBe(uid);
});

test.concurrent("diff hides what came out of a Secret, and shows what a pruned Stack takes with it", async () => {
  const app = newApp();
  const hidden = (v) =>
    secret(
      app.name,
      { all: formatYamlStream([configMap("hidden", { v }, { namespace: app.name })]) },
      { namespace: HOME },
    );
  const sources = [{ secret: { name: app.name } }];
  const rollout = app.rollout(
    { sources, prune: true },
    { deletionPolicy: "Delete", sources: [{ objects: [version("one")] }] },
  );
  expectCode(await deploy(hidden("hunter2"), rollout), 0);
  const without = { ...rollout, spec: { ...rollout.spec, stacks: undefined } };
  const { stdout } = expectCode(await command(["diff", "-f", "-"], [hidden("hunter3"), without]), 0);
  expect(stdout).toMatch(/delete ConfigMap \S+\/v\n.*delete Stack \S+\/app\n.*update ConfigMap \S+\/hidden/s);
  expect(stdout).not.toContain("hunter");
});

test.concurrent("a hotfix skips a freeze by a named order, and diff says who would get a changed Secret", async () => {
  const app = newApp();
  const reader = (object) => {
    containerOf(object).envFrom = [{ secretRef: { name: "db" } }];
    return object;
  };
  const bystander = reader(workload("Deployment", app.name, "bystander"));
  const windows = [{ name: "sale", kind: "Deny", from: "2020-01-01T00:00", until: "2999-01-01T00:00" }];
  const rollout = (password, spec) =>
    app.rollout(spec, { sources: [{ objects: [version(password), secret("db", { password }), reader(web())] }] });
  expectCode(await deploy(rollout("one")), 0);
  await hub.apply(bystander);
  const { stdout } = expectCode(await command(["diff", "-f", "-"], [rollout("two")]), 0);
  expect(stdout).toMatch(/bystander uses it and will not restart.*\n.*Deployment \S+\/web will restart/);
  await hub.apply(rollout("two", { windows }));
  await hub.until(rollout("two"), (live) => condition(live).message.includes("sale forbids changes until 2999-01-01"));
  expect(await app.versions()).toEqual(["one", "one"]);
  expectCode(await deployWith(["--skip-windows"], [rollout("fix", { windows })]), 0);
  expect(await app.versions()).toEqual(["fix", "fix"]);
  expect((await command(["rollout", "history", app.name])).stdout).toMatch(
    /admin.*past the windows|past the windows.*admin/,
  );
});

test("a full quota refuses a revision whole and says so, and an abort needs no room", async () => {
  const app = newApp();
  const rollout = (v, waves) => app.rollout({ waves }, { sources: [{ objects: [version(v)] }] });
  const soaking = [{ soak: "1h" }];
  expectCode(await deploy(rollout("good")), 0);
  await hub.apply(rollout("bad", soaking));
  await hub.until(rollout(), ({ status }) => status.phase === "Soaking");
  const stored = async () => (await hub.list(kinds.Secret, HOME, { "wakeline.dev/revision-of": app.name })).length;
  // Room for one of the two Secrets that a revision needs.
  const [before, hard] = [await stored(), { secrets: String((await hub.list(kinds.Secret, HOME)).length + 1) }];
  const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "few", namespace: HOME }, spec: { hard } };
  await hub.apply(quota);
  onTestFinished(() => hub.delete(quota));
  await hub.until(quota, ({ status }) => status?.used);
  expect(expectCode(await deploy(rollout("mended", soaking)), 1).stderr).toContain("exceeded quota: few");
  await eventually("no part of it to stay", async () => (await stored()) === before);
  expectCode(await command(["rollout", "abort", app.name]), 0);
  await hub.until(rollout(), ({ status }) => status.phase === "RolledBack");
  expect(await app.versions()).toEqual(["good", "good"]);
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
  const retry = await command(["rollout", "retry", app.name, "--timeout", "1s"]);
  expect(expectCode(retry, 1).stderr).toContain("has not taken the order up");
  await world.services.startProcess("reconcile");
  expectCode(await watching, 0);
  expect((await hub.get(app.rollout())).status.orders).toMatchObject([
    { refused: expect.stringContaining("has taken the place") },
  ]);
  expect(await app.versions()).toEqual(["two", "two"]);

  // Nor does `deploy` let out the half of a change that does not need the Source which fails.
  expect(expectCode(await deploy(bundle("three"), app.source), 1).stderr).toContain("NotFound");
  expect((await hub.get(bundle())).data).toEqual(bundle("two").data);
});

function folderWith(name, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(world.dir, name, path)), { recursive: true });
    writeFileSync(join(world.dir, name, path), text);
  }
  return join(world.dir, name);
}

test.concurrent("a chart's generated password survives adoption from Helm, two upgrades and an undo, with each cluster's own values", async () => {
  const app = newApp();
  const template = showing(
    "{{ .Chart.Version }} {{ .Values.size }} {{ toJson .Values.extra }} {{ .Capabilities.KubeVersion.Minor }} {{ .Release.IsUpgrade }} {{ randAlpha 9 }}",
    "v",
  );
  const chartAt = (version) =>
    folderWith(
      app.name,
      chartOf(
        { db: KEPT_PASSWORD, template },
        {
          "Chart.yaml": `apiVersion: v2\nname: app\nversion: ${version}`,
          "values.yaml": "size: small\nextra: {a: {b: 1}}",
        },
      ),
    );
  const push = async (version) =>
    expectCode(await command(["push", `${app.url}:${version}`, "--files", chartAt(version), "--insecure"]), 0);
  const passwords = () =>
    Promise.all(
      world.clusters.map(async (cluster) => (await cluster.get(keyFor(kinds.Secret, app.name, "db"))).data.password),
    );
  const filesWith = (extra) => {
    const helm = {
      values: { extra },
      overrides: [{ clusterSelector: { matchLabels: { env: "prod" } }, values: { size: "large" } }],
    };
    return [app.source, app.rollout({}, { adopt: true, sources: [{ source: { name: app.name }, helm }] })];
  };
  const helmFlags = [
    "--namespace",
    app.name,
    "--create-namespace",
    "--kubeconfig",
    member.kubeconfig,
    "--kube-context",
    member.name,
  ];
  expectCode(await run(await findProgram("helm"), ["install", "app", chartAt("1.0.0"), ...helmFlags]), 0);
  const installed = (await member.get(keyFor(kinds.Secret, app.name, "db"))).data.password;

  await push("1.0.0");
  expectCode(await deploy(...filesWith({ a: { c: 2 } })), 0);
  const first = await passwords();
  expect(first).toEqual([expect.not.stringContaining(installed), installed]);
  expect(await app.versions()).toEqual([
    expect.stringMatching(/^1.0.0 small {"a":{"b":1,"c":2}} 34 false/),
    expect.stringMatching(/^1.0.0 large .* true/),
  ]);

  const { stdout } = expectCode(
    await command(["diff", "-f", "-", "--source", `${app.name}=${chartAt("1.1.0")}`], filesWith({ a: null })),
    0,
  );
  expect(stdout).toMatch(/in dev-1: .*1\.1\.0 small {}.*in dev-2: .*1\.1\.0 large {}/s);
  expect(stdout).not.toContain("Secret");
  await push("1.1.0");
  expectCode(await deploy(...filesWith({ a: null })), 0);
  const second = await app.versions();
  expect(second).toEqual([expect.stringMatching(/^1.1.0 small {} 34 true/), expect.stringMatching(/^1.1.0 large {}/)]);
  await push("1.2.0");
  expectCode(await deploy(...filesWith({ a: null })), 0);
  expect([(await app.versions())[1].slice(0, 5), await passwords()]).toEqual(["1.2.0", first]);

  expectCode(await command(["rollout", "undo", app.name, "--wait"]), 0);
  expect([await app.versions(), await passwords()]).toEqual([second, first]);
  await member.delete(keyFor(kinds.Secret, app.name, "db"));
  await member.until(keyFor(kinds.Secret, app.name, "db"), ({ data }) => data.password === installed);
});

test.concurrent("with no account, a Stack writes and watches the kinds in stackKinds and those added to edit, and no other", async () => {
  const namespace = await member.namespace();
  const [listed, added, other] = ["listed", "added", "other"].map((name) => `${name}.example.com`);
  const role = (to, verbs) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: `queues-${to}`, labels: { [`rbac.authorization.k8s.io/aggregate-to-${to}`]: "true" } },
    rules: [{ apiGroups: [added], resources: ["queues"], verbs }],
  });
  await member.apply(
    ...[listed, added, other].map(crdOf),
    role("view", ["get", "list", "watch"]),
    role("edit", ["create", "patch", "delete"]),
  );
  for (const name of ["functions", "forwarder"])
    await member.until(keyFor(kinds.ClusterRole, undefined, `wakeline-${name}-stacks-added`), ({ rules }) =>
      JSON.stringify(rules ?? []).includes(added),
    );
  const queue = (group) => ({
    apiVersion: `${group}/v1`,
    kind: "Queue",
    metadata: { name: "q", namespace },
    spec: { size: 1 },
  });
  const stack = (...groups) => stackOf(groups.map(queue), {}, { namespace });
  await member.apply(stack(listed, added));
  expect((await member.ready(stack())).status.unwatched).toBeUndefined();
  await member.patch(queue(added), { spec: { size: 2 } });
  await member.until(queue(added), ({ spec }) => spec.size === 1);
  await member.apply(stack(listed, other));
  expect(condition(await member.ready(stack(), "False")).message).toContain(`queues.${other} in stackKinds`);
  await member.apply(stack(listed));
  await member.gone(queue(added));
});
