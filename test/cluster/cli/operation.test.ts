import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openStore, writeKubeconfig } from "../../../infra/local/kubeconfig.ts";
import { listenOnLoopback } from "../../../infra/local/processes.ts";
import { readContext } from "../../../shared/adapters/kube/kubeconfig.ts";
import { keyFor } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { annotateHeartbeat, beat, HEARTBEAT_KEY, PING } from "../../../shared/engine/watch/heartbeat.ts";
import { systemClock } from "../../../shared/sdk/clock.ts";
import { condition } from "../../support/offline.ts";
import { ours, workload } from "../../support/workloads.ts";
import { eventually, useWorld } from "../../support/world.ts";

const world = useWorld({ modules: ["restarts", "configs", "brokercells"] });
const [k8s] = world.clusters;

const json = async (...args) => JSON.parse((await world.wakeline([...args, "-o", "json"])).stdout);
const results = async () =>
  Object.fromEntries((await json("doctor")).clusters[0].checks.map(({ check, result }) => [check, result]));

function fleetWith(...connections) {
  const path = join(world.dir, "other-fleet.yaml");
  const [member] = world.services.members;
  writeFileSync(
    path,
    JSON.stringify({
      clusters: connections.map((connection, index) => ({ ...member, hub: false, name: `c${index}`, connection })),
    }),
  );
  return path;
}

test("the printed manifests are accepted, and the forwarder meets the restricted pod standard", async () => {
  const { stdout } = await world.wakeline(["manifests", "--cluster", "dev-1", "--image", "forwarder:1"]);
  expect(
    await k8s.kubectl(["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"], stdout),
  ).toMatchObject({ code: 0, stdout: expect.stringContaining("mutatingwebhookconfiguration") });
  const namespace = await k8s.namespace();
  await k8s.patch(keyFor(kinds.Namespace, "", namespace), {
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  });
  const { template } = (await k8s.get(keyFor(kinds.Deployment, "wakeline-system", "wakeline-forwarder"))).spec;
  await k8s.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "forwarder", namespace }, spec: template.spec });
});

test("the doctor passes a sound cluster, and names each thing that is broken", async () => {
  expect(await results()).toMatchObject({
    credentials: "ok",
    CRDs: "ok",
    permissions: "ok",
    forwarder: "ok",
    webhook: "ok",
    "round trip": "ok",
  });
  const binding = await k8s.delete(keyFor(kinds.ClusterRoleBinding, "", "wakeline-functions-configs"));
  const upstream = workload("Deployment", await k8s.namespace("cloud-run-events"), "controller");
  await k8s.apply(upstream);
  const admin = fleetWith({ kubeconfig: k8s.kubeconfig, context: "dev-1" });
  await Promise.all(["admit", "dev-1-forwarder"].map((name) => world.services.stopProcess(name)));
  const { code, stdout } = await world.wakeline(["doctor", "--fleet", admin]);
  await Promise.all([
    k8s.apply(binding),
    k8s.delete(upstream),
    ...["admit", "dev-1-forwarder"].map((name) => world.services.startProcess(name)),
  ]);
  expect(code).toBe(1);
  for (const words of [
    "permissions: not allowed: .*layeredconfigs",
    "upstream controllers: also running",
    "webhook",
    "round trip",
  ]) {
    expect(stdout).toMatch(new RegExp(`failed +${words}.*\n +to fix: `));
  }
});

test("the doctor names the account that lacks a right, and its remedy works as it is printed", async () => {
  const forwarder = keyFor(kinds.Deployment, "wakeline-system", "wakeline-forwarder");
  const { template } = (await k8s.get(forwarder)).spec;
  await k8s.delete(keyFor(kinds.ClusterRoleBinding, "", "wakeline-functions-configs"));
  const env = { KUBECONFIG: k8s.kubeconfig };
  const { stdout } = await world.wakeline(["doctor", "-o", "json"], { env });
  const { detail, remedy } = JSON.parse(stdout).clusters[0].checks.find(({ check }) => check === "permissions");
  expect(detail).toMatch(/^not allowed: system:serviceaccount:wakeline-system:wakeline-functions: .*layeredconfigs/);
  expect(remedy).toMatch(/^wakeline join .*--fleet .* --context dev-1$/);
  const pasted = await world.wakeline(remedy.split(" ").slice(1), { env });
  expect(pasted).toMatchObject({ code: 0, stdout: expect.stringContaining("permissions: all granted") });
  expect((await k8s.get(forwarder)).spec.template).toEqual(template);
  await k8s.patch(forwarder, { spec: { replicas: 0 } });
});

test("a heartbeat is not lost to a ping that is written between its read and its write", async () => {
  await world.services.stopProcess("dev-1-forwarder");
  onTestFinished(() => world.services.startProcess("dev-1-forwarder"));
  const get = vi.fn(k8s.cluster.get).mockImplementationOnce(async (key) => {
    const live = await k8s.cluster.get(key);
    await annotateHeartbeat(k8s.cluster, PING, "in-between");
    return live;
  });
  await beat({ problems: [], cluster: { ...k8s.cluster, get }, holder: "racing", clock: systemClock, log() {} });
  expect((await k8s.get(HEARTBEAT_KEY)).spec.holderIdentity).toBe("racing");
});

test("status shows what is not ready, and a dead cluster does not hang it", async () => {
  const silent = createServer((socket) => socket.on("error", () => {}).resume());
  onTestFinished(() => void silent.close());
  const context = readContext(k8s.kubeconfig, "dev-1");
  const dead = await writeKubeconfig(join(world.dir, "dead"), [
    { ...context, cluster: { server: `https://127.0.0.1:${await listenOnLoopback(silent)}` } },
  ]);
  const restart = ours("Restart", await k8s.namespace(), "nothing", { selector: { matchLabels: { a: "b" } } });
  await k8s.apply(restart);
  await k8s.ready(restart, "False");
  const { code, stdout } = await world.wakeline([
    "status",
    "-n",
    restart.metadata.namespace,
    "--fleet",
    fleetWith({ kubeconfig: dead }, world.services.members[0].connection),
  ]);
  expect(stdout).toMatch(/c0 +unreachable.*\nc1 +reachable +alive +0\/1/);
  expect(stdout).toMatch(/Restart\/nothing +NoWorkloads/);
  expect(code).toBe(1);
});

test("a resync brings an edit of the fleet file into force, and a paused cluster resumes by itself", async () => {
  const cell = {
    apiVersion: "internal.events.cloud.google.com/v1alpha1",
    kind: "BrokerCell",
    metadata: { name: "c", namespace: await k8s.namespace() },
  };
  await k8s.apply(cell);
  await k8s.ready(cell);
  const [member] = world.services.members;
  const edited = {
    ...member,
    modules: { ...member.modules, brokercells: { ...member.modules.brokercells, retryImage: "retry:2" } },
  };
  await world.services.writeFleet([{ ...edited, paused: true }]);
  await eventually(
    "the pause to show",
    async () => (await world.wakeline(["resync"])).code === 0 && condition(await k8s.get(cell), "Paused"),
  );
  const retry = keyFor(kinds.Deployment, cell.metadata.namespace, "c-brokercell-retry");
  const image = (live) => live.spec.template.spec.containers[0].image;
  expect(image(await k8s.get(retry))).toBe("broker-retry:local");
  await world.services.writeFleet([edited]);
  await k8s.until(retry, (live) => image(live) === "retry:2");
});

test("the functions' reads never queue in the same level as their writes", async () => {
  const { http } = openStore(join(world.dir, "wakeline-functions.kubeconfig"), "dev-1");
  onTestFinished(() => http.close());
  const levelOf = async (request) => {
    const response = await http.stream({ path: "/api/v1/namespaces/default/configmaps", ...request });
    return response.resume().headers["x-kubernetes-pf-prioritylevel-uid"];
  };
  const { metadata } = await k8s.get({
    group: "flowcontrol.apiserver.k8s.io",
    kind: "PriorityLevelConfiguration",
    name: "wakeline-reads",
  });
  expect(await levelOf({ method: "GET" })).toBe(metadata.uid);
  expect(await levelOf({ method: "POST", body: "{}" })).not.toBe(metadata.uid);
});

test("the messages of a resync carry a new id, which makes a function read the fleet file again", async () => {
  const publish = vi.spyOn(world.services.pubsub.broker, "publish");
  onTestFinished(() => publish.mockRestore());
  const ids = () => new Set(publish.mock.calls.flatMap(([, [{ attributes }]]) => attributes.resync ?? []));
  for (const round of [1, 2]) {
    const known = ids();
    expect((await world.wakeline(["resync"])).code).toBe(0);
    await eventually(`the id of resync ${round}`, () => [...ids()].some((id) => !known.has(id)));
  }
});
