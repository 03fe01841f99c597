import { spawn } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { unzipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { guardThisProcess, localEnvironment } from "../../../infra/local/environment.ts";
import { writeKubeconfig } from "../../../infra/local/kubeconfig.ts";
import { freePort, listenOnLoopback } from "../../../infra/local/processes.ts";
import { provision } from "../../../infra/local/pubsub/provision.ts";
import { EmbeddedPubSub } from "../../../infra/local/pubsub/server.ts";
import { FORWARDER_FLAGS } from "../../../infra/local/services.ts";
import { createAuthority } from "../../../shared/adapters/pki/authority.ts";
import { encodeMessage, ordersSubscription } from "../../../shared/adapters/pubsub/message.ts";
import { connectPubSub } from "../../../shared/adapters/pubsub/publisher.ts";
import { SUBSCRIPTION } from "../../../shared/adapters/pubsub/subscription.ts";
import { waitFor } from "../../../shared/operations/wait.ts";
import { wakeline } from "../../support/cli.ts";

const FLEET = resolve("infra/terraform/tests/fleet.json");
const FRAMEWORK = "node_modules/@google-cloud/functions-framework";

test("the emulator, and so the benchmark, runs the forwarder with the image's flags", () => {
  const entrypoint = /^ENTRYPOINT (.*)$/m.exec(readFileSync("infra/Containerfile", "utf8"))[1];
  expect(JSON.parse(entrypoint)).toEqual(["node", ...FORWARDER_FLAGS, "/app/index.js"]);
});

test("the emulator's subscriptions have the Terraform module's settings", async () => {
  guardThisProcess();
  const pubsub = new EmbeddedPubSub();
  await pubsub.start();
  onTestFinished(() => pubsub.stop());
  const client = await connectPubSub({ GOOGLE_CLOUD_PROJECT: "p", PUBSUB_EMULATOR_HOST: pubsub.address });
  await provision(client, ["edge"], "http://127.0.0.1:1/", SUBSCRIPTION).finally(() => client.close());
  const module = JSON.parse(readFileSync("infra/terraform/subscription.json", "utf8"));
  expect(pubsub.broker.subscription("projects/p/subscriptions/wakeline-edge").config).toMatchObject({
    ordered: true,
    ackDeadlineMs: module.ackDeadlineSeconds * 1000,
    retry: { minimumMs: module.minimumBackoffSeconds * 1000, maximumMs: module.maximumBackoffSeconds * 1000 },
    deadLetter: { topic: "projects/p/topics/wakeline.dead-letters", maxAttempts: module.maxDeliveryAttempts },
  });
  const { filter } = pubsub.broker.subscription("projects/p/subscriptions/wakeline-edge.orders").config;
  const attributesOf = (isOrder) => encodeMessage({ group: "", kind: "A", name: "a", isOrder }, "sender").attributes;
  expect([true, undefined].map((isOrder) => filter(attributesOf(isOrder)))).toEqual([true, false]);
  expect(readFileSync("infra/terraform/pubsub.tf", "utf8")).toContain(`"${ordersSubscription("edge").filter}"`);
});

function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), "wakeline-artifact-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function start(cwd, args, env, port, path = "/") {
  const local = localEnvironment({}, { address: "127.0.0.1:1", project: "p" });
  const child = spawn(process.execPath, args, { cwd, env: { ...local, ...env }, stdio: "ignore" });
  onTestFinished(() => child.kill("SIGKILL"));
  const request = path === "/" ? { method: "POST", headers: { "content-type": "application/json" }, body: "{}" } : {};
  return waitFor("an answer", () => fetch(`http://127.0.0.1:${port}${path}`, request), { timeoutMs: 30_000 });
}

// The framework's command has no option for the address, and would listen on every interface.
const ON_LOOPBACK = `data:text/javascript,import { Server } from "node:net"; const { listen } = Server.prototype;
Server.prototype.listen = function (port, done) { return listen.call(this, Number(port), "127.0.0.1", done); };`;

test.each([
  ["reconcile", 204],
  ["admit", 404],
  ["restart", 400],
  ["gcr", 204],
  ["receive", 404],
])("%s starts from its archive under the framework's own command", async (name, status) => {
  const folder = emptyFolder();
  for (const [path, bytes] of Object.entries({
    ...unzipSync(readFileSync(`dist/functions/${name}.zip`)),
    [FRAMEWORK]: undefined,
  })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (bytes) writeFileSync(join(folder, path), bytes);
    else symlinkSync(resolve(FRAMEWORK), join(folder, path));
  }
  const port = await freePort();
  const env = { PORT: String(port), FUNCTION_TARGET: name, WAKELINE_FLEET: FLEET };
  expect((await start(folder, ["--import", ON_LOOPBACK, `${FRAMEWORK}/build/src/main.js`], env, port)).status).toBe(
    status,
  );
});

test("gcr acks an event although no cluster with Sources answers", async () => {
  const [folder, port] = [emptyFolder(), await freePort()];
  const cluster = { server: `https://127.0.0.1:${await freePort()}` };
  const kubeconfig = await writeKubeconfig(join(folder, "config"), [{ name: "dead", cluster, user: { token: "t" } }]);
  const clusters = [{ name: "dead", modules: { sources: {} }, connection: { kubeconfig } }];
  writeFileSync(join(folder, "fleet.json"), JSON.stringify({ sourceHosts: ["registry.test"], clusters }));
  const env = { PORT: String(port), FUNCTION_TARGET: "gcr", WAKELINE_FLEET: join(folder, "fleet.json") };
  await start("dist/functions/gcr", ["--import", ON_LOOPBACK, resolve(FRAMEWORK, "build/src/main.js")], env, port);
  const body = JSON.stringify({ message: { data: btoa('{"tag":"registry.test/shop:1"}') } });
  const headers = { "content-type": "application/json" };
  expect((await fetch(`http://127.0.0.1:${port}/`, { method: "POST", headers, body })).status).toBe(204);
});

test.each(["reconcile", "admit", "restart", "gcr", "receive", "forward"])(
  "%s starts without the code for Git, SSH, sigstore and AWS",
  (name) => {
    const read = (path) => readFileSync(path, "utf8");
    const started = new Set([resolve("dist/functions", name, "index.js")]);
    for (const path of started)
      for (const [, part] of read(path).matchAll(/(?:from|import) ?"(\.[^"]+\.js)"/g))
        started.add(resolve(dirname(path), part));
    const signs = ["GIT_ALLOC_LIMIT", "SSH-2.0-", "tuf-repo-cdn.sigstore.dev", "AWS4-HMAC-SHA256", "SigEd25519"];
    const signsIn = (paths) => signs.filter((sign) => paths.some((path) => read(path).includes(sign)));
    expect(signsIn([...started])).toEqual([]);
    const parts = resolve("dist/functions/reconcile/parts");
    expect(signsIn(readdirSync(parts).map((part) => join(parts, part)))).toEqual(signs);
  },
);

test("the forwarder starts in an empty folder, and is not ready without its cluster", async () => {
  const folder = emptyFolder();
  cpSync("dist/functions/forward", folder, { recursive: true });
  const port = await freePort();
  const env = {
    WAKELINE_CLUSTER: "edge",
    WAKELINE_MODULES: "restarts",
    WAKELINE_PROBE_PORT: String(port),
    KUBECONFIG: join(folder, "missing"),
  };
  expect(await (await start(folder, ["index.js"], env, port, "/metrics")).text()).toContain(
    "wakeline_forwarder_healthy 0",
  );
  expect((await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(503);
});

test("the bundle signs in through a kubeconfig's exec plugin", async () => {
  const tokens = new Set();
  const authority = await createAuthority("test");
  const apiServer = createServer(await authority.issue("server"), (request, response) => {
    tokens.add(request.headers.authorization);
    response.writeHead(503).end();
  });
  onTestFinished(() => void apiServer.close().closeAllConnections());
  const credential = { apiVersion: "client.authentication.k8s.io/v1", status: { token: "from-plugin" } };
  const exec = { apiVersion: credential.apiVersion, command: "echo", args: [JSON.stringify(credential)] };
  const cluster = {
    server: `https://127.0.0.1:${await listenOnLoopback(apiServer)}`,
    "certificate-authority-data": btoa(authority.cert),
  };
  const KUBECONFIG = await writeKubeconfig(join(emptyFolder(), "config"), [{ name: "edge", cluster, user: { exec } }]);
  const port = await freePort();
  const env = { WAKELINE_CLUSTER: "edge", WAKELINE_MODULES: "", WAKELINE_PROBE_PORT: String(port), KUBECONFIG };
  await start("dist/functions/forward", ["index.js"], { ...env, PATH: process.env.PATH }, port, "/livez");
  await waitFor("a request", () => tokens.size > 0);
  expect([...tokens]).toEqual(["Bearer from-plugin"]);
});

test("manifests follow the fleet file that Terraform writes", async () => {
  const print = async (cluster, ...flags) =>
    JSON.parse(
      (await wakeline(["manifests", "--fleet", FLEET, "--cluster", cluster, "--image", "f:1", "-o", "json", ...flags]))
        .stdout,
    ).items;
  const [edge, gke, bare, hooks] = await Promise.all([
    print("edge"),
    print("gke"),
    print("gke", "--no-crds", "--no-webhooks"),
    print("gke", "--only-webhooks"),
  ]);
  const crds = (items) =>
    items
      .filter(({ kind }) => kind === "CustomResourceDefinition")
      .map(({ spec }) => spec.names.kind)
      .sort();
  expect([crds(edge), crds(gke), crds(bare)]).toEqual([
    ["FleetRestart", "LayeredConfig", "Restart", "RestartSchedule"],
    ["FleetRestart", "Restart", "RestartSchedule"],
    [],
  ]);
  expect(JSON.stringify(bare)).not.toContain("0123456789abcdefghijklmn");
  expect(hooks.at(-1).webhooks[0].clientConfig.url).toContain("run.app/gke/0123456789abcdefghijklmn/");
  expect(JSON.parse(edge.find(({ kind }) => kind === "ConfigMap").data["google.json"]).audience).toMatch(
    /^\/\/iam.googleapis.com\/projects\/123456\//,
  );
  expect(
    gke.find(({ kind, metadata }) => kind === "ClusterRoleBinding" && metadata.name === "wakeline-functions-restarts")
      .subjects,
  ).toContainEqual(expect.objectContaining({ kind: "User" }));
  const forwarderRules = edge
    .filter(({ kind, metadata }) => kind === "ClusterRole" && metadata.name.includes("forwarder"))
    .flatMap(({ rules }) => rules);
  expect(new Set(forwarderRules.flatMap(({ verbs }) => verbs))).toEqual(new Set(["list", "watch"]));
});

test("admit's account can only read, and upstream's CRDs can be left out alone", async () => {
  const args = ["manifests", "--cluster", "any", "--image", "f:1", "--no-upstream-crds", "-o", "json"];
  const { items } = JSON.parse((await wakeline(args)).stdout);
  const roles = items
    .filter(({ subjects }) => subjects?.some(({ name }) => name === "wakeline-admit"))
    .map(({ roleRef }) => items.find(({ kind, metadata }) => kind === roleRef.kind && metadata.name === roleRef.name));
  expect(new Set(roles.flatMap(({ rules }) => rules.flatMap(({ verbs }) => verbs)))).toEqual(new Set(["get", "list"]));
  const groups = items.filter(({ kind }) => kind === "CustomResourceDefinition").map(({ spec }) => spec.group);
  expect(new Set(groups)).toEqual(new Set(["wakeline.dev"]));
});
