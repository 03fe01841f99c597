import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { requestToken } from "../../../infra/local/join.ts";
import { writeKubeconfig } from "../../../infra/local/kubeconfig.ts";
import { Supervisor } from "../../../infra/local/processes.ts";
import { readContext } from "../../../shared/adapters/kube/kubeconfig.ts";
import { releases } from "../../../shared/controllers/releases/module.ts";
import { keyFor } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { policyManifests } from "../../../shared/operations/manifests/policies.ts";
import { STANDALONE_PARTS } from "../../../shared/standalone/names.ts";
import { ensureCertificate } from "../../../shared/standalone/own-certificate.ts";
import { WAKELINE, wakeline } from "../../support/cli.ts";
import { containerOf, secret, stackOf, web } from "../../support/stacks.ts";
import { MUTATING, reviewThroughService, VALIDATING } from "../../support/standalone.ts";
import { eventually, useWorld } from "../../support/world.ts";

const world = useWorld({
  modules: ["stacks", "restarts"],
  configure: (member) => ({ ...member, vars: { TAG: "7" } }),
});
const [k8s] = world.clusters;
const supervisor = new Supervisor();
const own = (resource, name) => keyFor(resource, "wakeline-system", name);

afterAll(() => supervisor.stop());

const ADMIN = ["--kubeconfig", k8s.kubeconfig, "--context", "dev-1"];
const JOIN = ["join", ...ADMIN, "--cluster", "dev-1", "--image", "wakeline:test", "--no-crds", "--no-wait"];

/** Joins with the world's fleet file, and gives the changes. */
async function install(...flags) {
  const { code, stdout, stderr } = await world.wakeline([...JOIN, ...flags]);
  expect(code, stderr).toBe(0);
  return stdout;
}

/** Runs `serve all` with the installed fleet file and account. */
async function serve(...flags) {
  const fleet = join(world.dir, "installed.yaml");
  writeFileSync(fleet, (await k8s.get(own(kinds.ConfigMap, "wakeline-fleet"))).data["fleet.yaml"]);
  const context = {
    ...readContext(k8s.kubeconfig, "dev-1"),
    user: { token: await requestToken(k8s.store, "wakeline") },
  };
  const logs = [];
  const child = supervisor.start({
    name: "serve all",
    command: process.execPath,
    args: [WAKELINE, "serve", "all", "--fleet", fleet, "--port", "0", ...flags],
    env: { KUBECONFIG: await writeKubeconfig(join(world.dir, "own.kubeconfig"), [context]) },
    logFile: join(world.dir, "logs", "all.log"),
    onLine: (line) => logs.push(line.startsWith("{") ? JSON.parse(line) : { message: line }),
  });
  const logged = (message) => logs.find((entry) => entry.message === message);
  const { port, probePort } = await child.until(eventually("its ports", () => logged("listening")));
  const get = async (path) => (await fetch(`http://127.0.0.1:${probePort}${path}`)).text();
  await eventually("it to be ready", async () => expect(await get("/readyz")).toBe("ok\n") ?? true);
  return { child, logs, logged, port, get, fleet };
}

test("a cluster moves from the functions to the standalone installation and back, and nothing rolls", async () => {
  const namespace = await k8s.namespace("shop");
  const shop = stackOf([web({ image: "web:${TAG?}" })], {}, { namespace });
  const deployment = keyFor(kinds.Deployment, namespace, "web");
  await k8s.apply(shop);
  await k8s.ready(shop);
  const before = await k8s.get(deployment);
  expect(containerOf(before).image).toBe("web:7");
  await world.services.stopProcess("dev-1-forwarder");
  await k8s.delete(VALIDATING).then(() => k8s.delete(MUTATING));
  await install();
  expect(await wakeline([...JOIN, "--standalone"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("would lose its vars"),
  });

  expect(await install("--standalone")).toContain("delete Deployment wakeline-system/wakeline-forwarder");
  const printed = await world.wakeline(["manifests", "--standalone", "--image", "wakeline:test"]);
  expect(printed.stdout).toContain("TAG: ");
  expect(printed.stdout).not.toContain(world.services.members[0].admissionSecrets[0]);
  const replicas = await Promise.all([serve("--own-certificate"), serve("--own-certificate")]);
  const passesOf = ({ logs }) => logs.filter(({ key }) => key?.endsWith(`${namespace}/shop`));
  for (const replica of replicas) {
    await eventually("a pass", () => passesOf(replica).length > 0);
    for (const pass of passesOf(replica)) expect(pass).toMatchObject({ outcome: "done", writes: 0 });
    expect(await reviewThroughService(k8s, replica.port)).toMatchObject({ allowed: false });
  }

  expect(await install("--standalone")).toBe("");

  const [first, second] = replicas;
  await k8s.apply(stackOf([web({ image: "web:${MISSING?}" }, {}, "other")], {}, { namespace, name: "wrong" }));
  const notReady = 'wakeline_objects_not_ready{cluster="dev-1",kind="Stack"} 1\n';
  const counted = /wakeline_passes_total{cluster="dev-1",controller="\w+",outcome="invalid"} \d/;
  await eventually("the metrics", () =>
    first.get("/metrics").then((all) => all.includes(notReady) && counted.test(all)),
  );
  // With no fleet file, doctor reads the installed one. The emulator's API servers cannot reach a Service.
  const doctor = await wakeline(["doctor", "--cluster", "dev-1", "-o", "json"], {
    env: { KUBECONFIG: k8s.kubeconfig },
  });
  const failed = JSON.parse(doctor.stdout).clusters[0].checks.filter(({ result }) => result !== "ok");
  expect(failed).toMatchObject([{ check: "webhook", remedy: expect.stringContaining("logs deployment/wakeline") }]);
  const outside = { name: "dev-1", modules: { stacks: {} }, connection: { kubeconfig: "own.kubeconfig" } };
  writeFileSync(join(world.dir, "outside.yaml"), JSON.stringify({ clusters: [outside] }));
  const asItself = await wakeline(["doctor", "--fleet", join(world.dir, "outside.yaml")]);
  expect(asItself.stdout).toContain("permissions: all granted");

  for (const { child, logged } of [first, second]) {
    child.signal("SIGTERM");
    expect((await child.ended).message).toContain("exit 0");
    expect(logged("stopped")).toBeDefined();
  }

  await install();
  for (const key of STANDALONE_PARTS) expect(await k8s.get(key)).toBeUndefined();
  const { webhooks } = await k8s.get(MUTATING);
  expect(webhooks.map(({ clientConfig }) => Object.keys(clientConfig).sort())).toEqual([["caBundle", "url"]]);
  await eventually("a pass by the function", async () => (await world.reconcile(shop)).outcome === "done");
  expect((await k8s.get(deployment)).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
});

test("with no certificate it says so, and an edit of the fleet file comes into force by itself", async () => {
  await k8s.apply(...(await policyManifests([releases])));
  expect(await install("--standalone", "--no-webhooks")).toContain(
    "delete ValidatingAdmissionPolicy wakeline-releases",
  );
  const { logged, fleet, child } = await serve();
  expect(logged("running without admission, since no certificate was given")).toMatchObject({ severity: "WARNING" });
  const { data } = await k8s.get(own(kinds.ConfigMap, "wakeline-fleet"));
  writeFileSync(fleet, data["fleet.yaml"].replace(/TAG: .*/, 'TAG: "8"'));
  await k8s.until(keyFor(kinds.Deployment, "shop", "web"), (live) => containerOf(live).image === "web:8");
  await child.stop();
});

test("an upgrade that names only the new image keeps the cluster's name, modules and settings", async () => {
  const installed = async () => (await k8s.get(own(kinds.ConfigMap, "wakeline-fleet"))).data;
  const before = await installed();
  const upgrade = ["join", ...ADMIN, "--standalone", "--image", "wakeline:new", "--no-webhooks"];
  const { code, stdout, stderr } = await wakeline([...upgrade, "--no-crds", "--no-wait"]);
  expect([code, stdout.trim()], stderr).toEqual([0, "update Deployment wakeline-system/wakeline"]);
  expect(await installed()).toEqual(before);

  expect((await wakeline([...upgrade, "--cluster", "other"])).stderr).toContain("has joined as dev-1");
  const ofProject = before["fleet.yaml"].replace("stacks:", "websites:");
  await k8s.patch(own(kinds.ConfigMap, "wakeline-fleet"), { data: { "fleet.yaml": ofProject } });
  expect(await wakeline(upgrade)).toMatchObject({ code: 1, stderr: expect.stringContaining("give --config") });
  await k8s.patch(own(kinds.ConfigMap, "wakeline-fleet"), { data: before });
});

test("join neither lowers the installed revision, nor touches another's object that has one of our names", async () => {
  const fromFlags = await wakeline([...JOIN, "--standalone", "--modules", "stacks"]);
  expect(fromFlags).toMatchObject({ code: 1, stderr: expect.stringContaining("give --fleet") });

  const theirs = secret("wakeline-tls", { a: "b" }, { namespace: "wakeline-system" });
  await k8s.apply(theirs);
  const refused = await world.wakeline([...JOIN, "--standalone"]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("wakeline-tls is not ours") });
  await expect(ensureCertificate(k8s.cluster, new Date())).rejects.toThrow("is not ours");
  expect(await install()).not.toContain("wakeline-tls");
  await k8s.delete(theirs);
});

test("a certificate is renewed before it expires, and the CA before it stays trusted", async () => {
  const inDays = (days) => ensureCertificate(k8s.cluster, new Date(Date.now() + days * 24 * 3_600_000));
  const first = await inDays(0);
  expect(await inDays(200)).toEqual(first);
  const second = await inDays(300);
  expect(second.cert).not.toBe(first.cert);
  expect(second).toMatchObject({ pathSecret: first.pathSecret, bundle: expect.stringContaining(first.bundle) });
  expect((await inDays(600)).bundle).not.toContain(first.bundle);

  await k8s.patch(own(kinds.Secret, "wakeline-tls"), { data: { "tls.key": btoa("broken") } });
  expect((await inDays(600)).key).toContain("PRIVATE KEY");
});
