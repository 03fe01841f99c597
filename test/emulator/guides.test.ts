import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findBinaries } from "../../infra/local/binaries.ts";
import { Emulator } from "../../infra/local/emulator.ts";
import { listenOnLoopback } from "../../infra/local/processes.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds, wakelineResource } from "../../shared/core/objects/resources.ts";
import { findProgram } from "../support/charts.ts";
import { run, WAKELINE } from "../support/cli.ts";
import { eventually, TestCluster } from "../support/world.ts";

// Runs each `sh` block of the tutorial and the guides, in one emulator. The pages call their application `web`.
// A `bash` block is for a terminal of its own, or needs the network, and is not run.
// Each story here has another name for it, so that the stories can run side by side.

async function freePort() {
  const server = createServer();
  const port = await listenOnLoopback(server);
  await new Promise((resolve) => server.close(resolve));
  return port;
}

const { kubectl } = await findBinaries(process.env, console.error);
const home = mkdtempSync(join(tmpdir(), "wakeline-guides-"));
const [registryPort, metricsPort] = [await freePort(), await freePort()];
const prometheus = { url: `http://127.0.0.1:${metricsPort}` };
const emulator = new Emulator({
  clusters: 3,
  // The cheapest way to run. The demo's test covers the functions.
  standalone: true,
  dialOut: ["dev-3"],
  dir: join(home, "emulator"),
  registryPort,
  progress: () => {},
  configure: (member) => ({ ...member, prometheus, ...(member.name === "dev-3" && { labels: { env: "edge" } }) }),
});
const env = {
  ...process.env,
  HOME: home,
  KUBECONFIG: emulator.kubeconfig,
  WAKELINE_FLEET: emulator.services.fleetFile,
  IMAGE: "wakeline:1",
  NEW_PASSWORD: "new",
};
const PAGES = ["tutorial", ...readdirSync("docs/guides").map((file) => `guides/${basename(file, ".md")}`)];
const blocksOf = (page) =>
  [...readFileSync(`docs/${page}.md`, "utf8").matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
const notRun = new Set(PAGES.flatMap((page) => blocksOf(page).map((_, index) => `${page} ${index}`)));
let staging;
let prod;
let metrics;

/** A folder with the tutorial's files, for the application `name`. */
function story(name) {
  const cwd = join(home, name);
  const localize = (text) =>
    text
      .replaceAll(/\bweb\b/g, name)
      .replaceAll(":5000", `:${registryPort}`)
      .replaceAll("9090", metricsPort)
      .replaceAll("shop-17", "dev-3")
      .replaceAll("-context hub", "-context dev-1");
  const write = (path, text) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), localize(text));
  };
  for (const path of readdirSync("examples/tutorial", { recursive: true }))
    if (statSync(`examples/tutorial/${path}`).isFile()) write(path, readFileSync(`examples/tutorial/${path}`, "utf8"));
  const sh = async (script, code = 0) => {
    const result = await run("bash", ["-euo", "pipefail", "-c", localize(script)], { cwd, env });
    const output = result.stdout + result.stderr;
    expect(result.code, `${script}\n${output}`).toBe(code);
    return output;
  };
  const pods = async (cluster) =>
    (await cluster.list(kinds.Pod, name)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const tags = async (cluster) => (await pods(cluster)).map(({ spec }) => spec.containers[0].image.split(":")[1]);
  return {
    cwd,
    sh,
    write,
    pods,
    tags,
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    uids: async (cluster) => (await pods(cluster)).map(({ metadata }) => metadata.uid),
    follow(page, index, code) {
      notRun.delete(`${page} ${index}`);
      return sh(blocksOf(page)[index], code);
    },
    runs: (tag) =>
      eventually(`five pods of ${tag}`, async () => {
        return `${await tags(staging)} ${await tags(prod)}` === `${tag},${tag} ${tag},${tag},${tag}`;
      }),
  };
}

const DEPLOYMENT = `kubectl create namespace web
kubectl create deployment web -n web --image web:1 --replicas 2`;
const READY = "kubectl rollout status -n web deployment/web";
const tutorial = story("first");
const incident = story("second");

beforeAll(async () => {
  const helm = await findProgram("helm");
  const programs = { wakeline: `"${process.execPath}" "${WAKELINE}"`, kubectl: `"${kubectl}"`, helm: `"${helm}"` };
  mkdirSync(join(home, "bin"));
  for (const [name, command] of Object.entries(programs))
    writeFileSync(join(home, "bin", name), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  Object.assign(env, { PATH: `${join(home, "bin")}:${env.PATH}`, WAKELINE_RENDER_BIN: dirname(helm) });
  metrics = spawn(process.execPath, ["metrics.mjs"], { cwd: tutorial.cwd, stdio: "ignore" });
  await emulator.start();
  [staging, prod] = ["dev-1", "dev-2"].map((name) => new TestCluster(name, emulator.kubeconfig));
}, 240_000);

afterAll(async () => {
  metrics?.kill();
  await Promise.all([staging, prod].map((cluster) => cluster?.store.http.close()));
  await emulator.stop();
  rmSync(home, { recursive: true, force: true });
}, 60_000);

test.concurrent("the tutorial goes from a preview to an undo, and its bad version never reaches prod", async () => {
  const { follow, runs, read, write, sh, uids } = tutorial;
  // A newcomer's slips, in a Namespace that does not exist yet.
  const slips = { "batch-gates": "batch-gate", "env: prod": "env: production" };
  write(
    "slips.yaml",
    read("rollout.yaml").replaceAll(/batch-gates|env: prod/g, (text) => slips[text]),
  );
  const preview = await sh("wakeline diff -f slips.yaml --source web=./deploy", 1);
  for (const words of ["WriteRefused", "batch-gate", "dev-2 is left out", "selects no cluster", "is new, so"])
    expect(preview).toContain(words);
  await follow("tutorial", 0);
  await runs("6.7.0");
  const change = /dev-2.*- .*podinfo:6\.7\.0.*\+ .*podinfo:6\.7\.1/s;
  expect(await follow("tutorial", 1)).toMatch(change);
  expect(await follow("guides/preview-a-pull-request", 0)).toMatch(change);
  await follow("guides/preview-a-pull-request", 1);
  expect(read("objects.yaml")).toContain("podinfo:6.7.1");
  await runs("6.7.0");
  await follow("tutorial", 2);
  await runs("6.7.1");
  const before = await uids(prod);
  expect(await follow("tutorial", 3, 1)).toContain("error-rate is 0.2");
  await runs("6.7.1");
  expect(await uids(prod)).toEqual(before);
  await follow("tutorial", 4);
  await runs("6.7.2");
  const history = await follow("tutorial", 5);
  expect(history).toContain("1.1.1");
  expect(history).toMatch(/3-\w+ was given up: .*error-rate is 0\.2/);
  await runs("6.7.1");
});

test.concurrent("a bad release is aborted, and a hotfix below it is shipped in a freeze", async () => {
  const { follow, runs, read, write, sh, tags } = incident;
  // Without batches, since the tutorial's story has them, and decides what the gate measures.
  write("rollout.yaml", read("rollout.yaml").replace(/ {6}# A new version.*/s, ""));
  await follow("tutorial", 0);
  write("deploy/version.yaml", "image: { tag: broken }");
  await sh(`wakeline push oci://127.0.0.1:5000/web:1.1.0 --insecure --files deploy
    kubectl annotate -n wakeline-system source web wakeline.dev/pin-`);
  await eventually("the bad pod", async () => (await tags(staging)).includes("broken"));
  expect(await follow("guides/stop-a-bad-release", 0)).toContain("the fleet is back at");
  await runs("6.7.0");
  write("deploy/version.yaml", "image: { tag: fixed }");
  write(
    "rollout.yaml",
    `${read("rollout.yaml")}  windows: [{ name: sale, kind: Deny, from: 2020-01-01, until: 2099-01-01 }]`,
  );
  await follow("guides/ship-a-hotfix", 0);
  await runs("fixed");
});

test.concurrent("a Helm release is adopted with its pods", async () => {
  const { follow, sh, uids } = story("adopted");
  await sh(`helm install web deploy/chart -n web --create-namespace --set replicaCount=2\n${READY}`);
  const before = await uids(staging);
  await follow("guides/move-from-helm", 0);
  await follow("guides/move-from-helm", 1);
  const { metadata } = await staging.get(keyFor(kinds.Deployment, "adopted", "adopted"));
  expect(metadata.labels["wakeline.dev/stack"]).toBe("adopted");
  expect(await uids(staging)).toEqual(before);
  expect(await sh("helm list -n web -q")).toBe("");
});

test.concurrent("a Flux repository becomes a rollout that adopts, with the steps to take", async () => {
  const { follow, write, read } = story("imported");
  write(
    "clusters/prod/web.yaml",
    `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: { name: charts, namespace: web }
spec: { url: "https://charts.example.com" }
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: web, namespace: web }
spec: { chart: { spec: { chart: web, version: 1.0.0, sourceRef: { kind: HelmRepository, name: charts } } } }`,
  );
  expect(await follow("guides/move-from-flux", 0)).toMatch(/suspend/i);
  expect(read("wakeline.yaml")).toMatch(/kind: FleetRollout.*adopt: true/s);
});

test.concurrent("a rotated Secret restarts its workload once", async () => {
  const { follow, sh } = story("rotated");
  await sh(`${DEPLOYMENT}
    kubectl create secret generic db -n web --from-literal=password=old
    kubectl set env -n web deployment/web --from secret/db\n${READY}`);
  const revisions = async () => (await staging.list(kinds.ReplicaSet, "rotated")).length;
  const before = await revisions();
  await follow("guides/rotate-a-secret", 0);
  await follow("guides/rotate-a-secret", 1);
  await eventually("the restart", async () => (await revisions()) > before);
  await staging.ready(keyFor(wakelineResource("Reload"), "rotated", "rotated-deployment"));
  expect(await revisions()).toBe(before + 1);
});

test.concurrent("a restart by hand is in the history, and the schedule has its next run", async () => {
  const { follow, sh } = story("nightly");
  await sh(`${DEPLOYMENT}\n${READY}`.replaceAll("kubectl", "kubectl --context dev-2"));
  await follow("guides/restart-every-night", 0);
  expect(await follow("guides/restart-every-night", 1)).toMatch(/dev-2 +nightly +Deployment\/nightly +Restarted/);
  const { status } = await staging.get(keyFor(wakelineResource("RestartSchedule"), "wakeline-system", "nightly"));
  expect(status.nextScheduleTime).toMatch(/T0[12]:00:00Z$/);
});

test.concurrent("with sizing off, pods return to their template's request", async () => {
  const { follow, sh, write, pods } = story("sized");
  const requests = async () => (await pods(staging)).map(({ spec }) => spec.containers[0].resources.requests?.cpu);
  write(
    "vpa.yaml",
    `apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: { name: web, namespace: web }
spec: { targetRef: { apiVersion: apps/v1, kind: Deployment, name: web } }
status: { recommendation: { containerRecommendations: [{ containerName: web, target: { cpu: 250m } }] } }`,
  );
  const autoscaler = "kubectl apply --server-side -f vpa.yaml";
  await sh(`${DEPLOYMENT.replace("\n", `\n${autoscaler}\n${autoscaler} --subresource status\n`)}\n${READY}`);
  expect(await requests()).toEqual(["250m", "250m"]);
  await follow("guides/turn-sizing-off", 0);
  expect(await requests()).toEqual([undefined, undefined]);
});

test.concurrent("a private cluster joins, and the hub hears from it", async () => {
  expect(await story("private").follow("guides/add-a-private-cluster", 0)).toMatch(/dev-3 .*alive/);
});

test("a restored hub keeps its rollouts' history, replaces no pod, and can undo that hotfix", async () => {
  const { follow, sh, uids } = incident;
  const key = keyFor(wakelineResource("FleetRollout"), "wakeline-system", "second");
  const state = async () => {
    const { revision, history } = (await staging.get(key)).status;
    return { revision, kept: history.map((entry) => entry.revision), pods: [await uids(staging), await uids(prod)] };
  };
  const before = await state();
  await follow("guides/restore-the-hub", 0);
  expect(await sh("kubectl delete -f rollouts.yaml; kubectl delete --ignore-not-found -f revisions.yaml")).toContain(
    "second",
  );
  await follow("guides/restore-the-hub", 1);
  expect(await state()).toEqual(before);
  await follow("guides/stop-a-bad-release", 1);
  await Promise.all([tutorial.runs("6.7.1"), incident.runs("6.7.0")]);
});

test("every command of the tutorial and the guides has been run", () => {
  expect([...notRun]).toEqual([]);
});
