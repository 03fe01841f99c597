import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findBinaries } from "../../infra/local/binaries.ts";
import { Emulator } from "../../infra/local/emulator.ts";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { podsReadiness } from "../../shared/core/objects/workload.ts";
import { run, WAKELINE, wakeline } from "../support/cli.ts";
import * as kcc from "../support/config-connector.ts";
import * as releases from "../support/releases.ts";
import * as sizing from "../support/sizing.ts";
import { configMap, stackOf } from "../support/stacks.ts";
import { batchReleaseCrd, connectorCrds, kruiseWebhooks, vpaCrd } from "../support/upstream-crds.ts";
import { workload } from "../support/workloads.ts";
import { eventually, TestCluster } from "../support/world.ts";

// One story, on a cluster of its own: it runs three upstream systems, joins by the manual's steps, and leaves again.

const { kubectl } = await findBinaries(process.env, console.error);
const dir = mkdtempSync(join(tmpdir(), "wakeline-switch-"));
const only = (member, ...names) => ({ ...member, modules: Object.fromEntries(names.map((name) => [name, {}])) });
const MODULES = ["releases", "sizing", "config-connector", "stacks"];
const emulator = new Emulator({
  clusters: 1,
  dir,
  progress: () => {},
  configure: (member) => only(member, ...MODULES),
});
const { services } = emulator;
const PROCESSES = ["reconcile", "dev-1-forwarder"];
const env = { HOME: dir, KUBECONFIG: emulator.kubeconfig, WAKELINE_FLEET: services.fleetFile };
let k8s;

const cli = (...args) => wakeline(args, { env });
const joinWith = (...flags) => cli("join", "--cluster", "dev-1", "--image", "forwarder:1", ...flags);

function fleetOf(member) {
  const path = join(dir, "other-fleet.json");
  writeFileSync(path, JSON.stringify({ clusters: [member] }));
  return path;
}

/** Runs the steps under a heading of the manual with only `modules` on. The functions are not running yet, so it does not wait. */
async function followManual(heading, modules) {
  const [, section] = readFileSync("docs/reference/switching-over.md", "utf8").split(`### ${heading}\n`);
  const [, steps] = /```sh\n(.*?)```/s.exec(section);
  const tools = `wakeline() { [ "$1" = join ] && set -- "$@" --no-wait; "$NODE" "$WAKELINE" "$@"; }; kubectl() { "$KUBECTL" "$@"; }`;
  const names = { NODE: process.execPath, WAKELINE, KUBECTL: kubectl, CLUSTER: "dev-1", IMAGE: "forwarder:1" };
  const more = { RELEASE: join(dir, "release"), WAKELINE_FLEET: fleetOf(only(services.members[0], ...modules)) };
  const options = { cwd: dir, env: { ...process.env, ...env, ...names, ...more } };
  expect(await run("bash", ["-euo", "pipefail", "-c", `${tools}\n${steps}`], options)).toMatchObject({ code: 0 });
}

const web = releases.workload("Deployment", "shop", "web:1", { "batch-soak": "manual", batches: "1,100%" });
const oldRelease = releases.release(
  releases.workload("Deployment", "shop", "web:1"),
  [1],
  { enableExtraWorkloadForCanary: false },
  "old",
);
const autoscaler = sizing.vpa("sized");
const context = kcc.context("team", { experiments: { controllerOverrides: { Thing0: "direct" } } });
const tuning = kcc.customization(
  "NamespacedControllerReconciler",
  kcc.MANAGER,
  { rateLimit: { qps: 80, burst: 40 }, pprof: { support: "all" } },
  "team",
);
const STORED = [oldRelease, autoscaler, kcc.connector(), context, tuning];
const contents = async () =>
  (await Promise.all(STORED.map(k8s.get))).map(({ metadata, spec, status }) => ({ uid: metadata.uid, spec, status }));
let before;

beforeAll(async () => {
  await emulator.start();
  k8s = new TestCluster("dev-1", emulator.kubeconfig);
  await Promise.all(PROCESSES.map((name) => services.stopProcess(name)));
  const crds = [batchReleaseCrd, vpaCrd, ...connectorCrds];
  await Promise.all(crds.map((crd) => k8s.delete(crd).then(() => k8s.gone(crd))));
  const controllers = [
    workload("Deployment", "kruise-rollout", "kruise-rollout-controller-manager"),
    ...["vpa-updater", "vpa-admission-controller"].map((name) => workload("Deployment", "kube-system", name)),
    workload("StatefulSet", "configconnector-operator-system", "configconnector-operator"),
  ];
  for (const name of ["kruise-rollout", "configconnector-operator-system", "shop", "sized", "team"])
    await k8s.namespace(name);
  const ids = configMap("namespace-id", { team: "upstreamsid" }, { namespace: "configconnector-operator-system" });
  await k8s.apply(...crds, ...kruiseWebhooks, ...controllers, ids, web, ...STORED);
  const condition = {
    type: "Progressing",
    status: "False",
    reason: "Done",
    message: "",
    lastUpdateTime: "2026-01-01T00:00:00Z",
  };
  await k8s.patch(oldRelease, { status: { phase: "Completed", conditions: [condition] } }, "status");
  await k8s.patch(autoscaler, sizing.recommendation({ target: { cpu: "300m" } }), "status");
  kcc.writeRelease(join(dir, "release"), kcc.release());
  before = await contents();
}, 180_000);

afterAll(async () => {
  await k8s?.store.http.close();
  await emulator.stop();
  rmSync(dir, { recursive: true, force: true });
}, 60_000);

test("join names all that is in the way, and changes nothing", async () => {
  const { code, stdout, stderr } = await joinWith();
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  for (const words of [
    "kube-system/vpa-updater is running",
    "kruise-rollout-mutating",
    "CRD batchreleases",
    "CRD configconnectors",
  ])
    expect(stderr).toContain(words);
  expect((await joinWith("--take-over")).stderr).toContain("configconnector-operator is running");
  expect((await joinWith("--no-upstream-crds")).stderr).toContain("depends on upstream's conversion webhook");
  expect((await cli("join", "--cluster", "other", "--image", "i", "--fleet", "")).stderr).toContain(
    "has joined as dev-1",
  );
  expect((await k8s.get(batchReleaseCrd)).spec.conversion.strategy).toBe("Webhook");
});

test("the manual's steps for Kruise Rollouts, VPA and Config Connector keep every object whole", async () => {
  await followManual("Kruise Rollouts", MODULES.slice(0, 1));
  await followManual("VPA", MODULES.slice(0, 2));
  await followManual("Config Connector", MODULES);
  expect(await contents()).toEqual(before);
});

test("a dry run changes nothing and shows no secret; a join ends when doctor passes; a second changes nothing", async () => {
  const accounts = { stackAccounts: ["add-ons/installer"], stackAccountRoles: { "add-ons/installer": "view" } };
  const [member] = services.members;
  const rotated = fleetOf({ ...member, ...accounts, admissionSecrets: ["n".repeat(24)] });
  const { stdout } = await joinWith("--dry-run", "--fleet", rotated, "--image", "forwarder:2");
  expect(stdout).toMatch(/create Namespace add-ons\n.*\+ .*image: "forwarder:2".*update MutatingWebhook/s);
  for (const secret of ["n".repeat(24), ...member.admissionSecrets]) expect(stdout).not.toContain(secret);
  expect(await k8s.get(keyFor(kinds.Namespace, "", "add-ons"))).toBeUndefined();

  await services.writeFleet([{ ...member, ...accounts }]);
  await Promise.all(PROCESSES.map((name) => services.startProcess(name)));
  expect(await joinWith("--write-kubeconfigs", dir)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/ok +round trip/),
  });
  expect(await joinWith("--no-wait")).toMatchObject({ code: 0, stdout: "" });
  expect(await contents()).toMatchObject(before.map(({ uid, spec }) => ({ uid, spec })));

  const can = async (...args) => (await run(kubectl, ["auth", "can-i", ...args], { env })).stdout.trim();
  const [functions, admit] = ["credentials", "admit-credentials"].map((name) => join(dir, name, "dev-1", "kubeconfig"));
  expect(await can("list", "pods", "--as", "system:serviceaccount:add-ons:installer")).toBe("yes");
  expect(await can("patch", "deployments", "--kubeconfig", functions)).toBe("yes");
  expect(await can("patch", "deployments", "--kubeconfig", admit)).toBe("no");
  expect(statSync(functions).mode & 0o777).toBe(0o600);
});

test("upstream's objects are carried on: the manager keeps its id and flags, and pods get the recommendation", async () => {
  await k8s.until(tuning, ({ status }) => status?.healthy);
  const manager = await k8s.get(keyFor(kinds.StatefulSet, "cnrm-system", `${kcc.MANAGER}-upstreamsid`));
  expect(manager.spec.template.spec.containers[0].args).toEqual([
    "--enable-pprof=true",
    "--qps=80",
    "--burst=40",
    "--scoped-namespace=team",
  ]);
  await k8s.apply(sizing.workload("sized"));
  const pod = await eventually("a pod", async () => (await k8s.list(kinds.Pod, "sized"))[0]);
  expect(sizing.resourcesOf(pod).requests.cpu).toBe("300m");
});

test("with upstream's own CRD, which serves another version, the manager keeps being tuned", async () => {
  const crd = connectorCrds.at(-1);
  await k8s.patch(crd, { spec: { versions: crd.spec.versions } });
  const manager = keyFor(kinds.StatefulSet, "cnrm-system", `${kcc.MANAGER}-upstreamsid`);
  for (const qps of [90, 80]) {
    await k8s.patch(tuning, { spec: { rateLimit: { qps } } });
    await k8s.until(manager, ({ spec }) => spec.template.spec.containers[0].args.includes(`--qps=${qps}`));
  }
});

test("doctor, with the functions' credentials, notices a VPA that the provider manages", async () => {
  const label = (mode) => k8s.patch(vpaCrd, { metadata: { labels: { "addonmanager.kubernetes.io/mode": mode } } });
  await label("Reconcile");
  const [doctor, joined] = await Promise.all([cli("doctor"), joinWith("--take-over")]).finally(() => label(null));
  expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/failed +managed add-ons: verticalpod/) });
  expect(joined).toMatchObject({ code: 1, stderr: expect.stringContaining("is managed by") });
});

test("a release runs to its end on upstream's schema, and leave refuses until then", async () => {
  await k8s.patch(batchReleaseCrd, { spec: { versions: batchReleaseCrd.spec.versions } });
  await k8s.until(web, ({ status }) => status.readyReplicas === 10);
  await k8s.patch(web, { spec: { template: { spec: { containers: [{ name: "web", image: "web:2" }] } } } });
  const release = (verb, ...flags) => cli("release", verb, "deployment/web", "-n", "shop", ...flags);
  expect(await release("status")).toMatchObject({ code: 0, stdout: expect.stringContaining("AwaitingPromotion") });
  expect(await cli("leave")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("a release is in progress"),
  });
  await release("abort");
  expect(await release("status")).toMatchObject({ code: 1, stdout: expect.stringMatching(/reverted.*\nAborted/s) });
  const { status } = (await k8s.list(BATCH_RELEASE, "shop")).find(({ metadata }) => metadata.name !== "old");
  expect([status.phase, status.ending, releases.imageOf(await k8s.get(web))]).toEqual([
    "Completed",
    undefined,
    "web:1",
  ]);
});

test("leave keeps workloads, what Stacks made and upstream's objects, and takes every right away", async () => {
  const kept = configMap("kept", { a: "b" }, { namespace: "shop" });
  const stack = stackOf([kept], { deletionPolicy: "Delete" }, { namespace: "shop" });
  await k8s.apply(stack);
  await k8s.ready(stack);
  const pods = async () =>
    (await k8s.list(kinds.Pod))
      .filter(({ metadata }) => metadata.namespace !== "wakeline-system" && !metadata.deletionTimestamp)
      .map(({ metadata }) => metadata.uid);
  // The package's autoscaler takes its time to add a second pod, which must not be taken for the work of `leave`.
  await k8s.until(keyFor(kinds.Deployment, "cnrm-system", "cnrm-webhook-manager"), ({ spec }) => spec.replicas === 2);
  for (const kind of [kinds.Deployment, kinds.StatefulSet])
    for (const live of await k8s.list(kind)) await k8s.until(live, (now) => podsReadiness(now).state === "ready");
  const running = await pods();
  const planned = await cli("leave", "--dry-run");
  expect(await cli("leave")).toMatchObject({ code: 0, stdout: planned.stdout });
  expect(planned.stdout).toContain(
    "keep Namespace wakeline-system (it holds ConfigMap wakeline-system/configconnector-",
  );
  expect(await pods()).toEqual(running);
  expect(await k8s.get(kept)).toBeDefined();
  expect(await contents()).toMatchObject(before.map(({ uid, spec }) => ({ uid, spec })));
  await k8s.gone(keyFor(kinds.CustomResourceDefinition, "", "stacks.wakeline.dev"));
  const types = [
    kinds.ClusterRole,
    kinds.ClusterRoleBinding,
    kinds.Role,
    kinds.RoleBinding,
    kinds.ServiceAccount,
    kinds.MutatingWebhookConfiguration,
    kinds.ValidatingAdmissionPolicy,
    kinds.ValidatingAdmissionPolicyBinding,
  ];
  const names = (await Promise.all(types.map((type) => k8s.list(type)))).flat().map(({ metadata }) => metadata.name);
  expect(names.filter((name) => name.includes("wakeline"))).toEqual([]);
});
