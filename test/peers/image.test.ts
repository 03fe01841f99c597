import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Emulator } from "../../infra/local/emulator.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { FORWARDER_KEY } from "../../shared/operations/membership/installation.ts";
import { DEPLOYMENT_KEY } from "../../shared/standalone/names.ts";
import { wakeline } from "../support/cli.ts";
import { couldNotRun, describeWith } from "../support/peers.ts";
import { containerOf, stackOf, web } from "../support/stacks.ts";
import { MUTATING, reviewThroughService, VALIDATING } from "../support/standalone.ts";
import { eventually, TestCluster } from "../support/world.ts";
import { buildImage, runPod } from "./container.ts";

const WEB = keyFor(kinds.Deployment, "default", "web");

const REPORT_CONFINEMENT = `
  const capabilities = /CapBnd:\\s*(\\w+)/.exec(fs.readFileSync("/proc/self/status", "utf8"))[1];
  fs.writeFile("/app/x", "", (error) => console.log(process.getuid(), Number("0x" + capabilities), error?.code));`;

function suite() {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-image-"));
  const configure = (member) => ({ ...member, modules: { stacks: {}, restarts: {} } });
  const emulator = new Emulator({ dir, clusters: 1, configure, progress() {} });
  let image;
  let k8s;
  beforeAll(async () => {
    image = await buildImage(dir);
    await emulator.start();
    await emulator.services.stopProcess("dev-1-forwarder");
    k8s = new TestCluster("dev-1", emulator.kubeconfig);
    for (const key of [VALIDATING, MUTATING]) await k8s.delete(key);
  });
  afterAll(() => emulator.stop().then(() => rmSync(dir, { recursive: true, force: true })));

  async function command(...args) {
    const env = { KUBECONFIG: emulator.kubeconfig, WAKELINE_FLEET: emulator.services.fleetFile };
    const { code, stdout, stderr } = await wakeline([...args, "--cluster", "dev-1"], { env });
    expect(code, stderr).toBe(0);
    return stdout;
  }

  /** Runs the pod of an installed Deployment, and waits for its own probes to pass. */
  async function start(key, options) {
    const deployment = await k8s.get(key);
    const pod = await runPod(image, k8s, deployment, options);
    const { livenessProbe, readinessProbe } = containerOf(deployment);
    for (const { path, port } of [livenessProbe.httpGet, readinessProbe.httpGet]) {
      const url = `http://127.0.0.1:${pod.ports[port]}${path}`;
      // fetch can hang on a connection that closes at once, as a relay's does until the pod listens.
      const probe = async () => (await fetch(url, { signal: AbortSignal.timeout(2000) })).ok;
      await pod.child.until(eventually(path, probe));
    }
    return pod;
  }

  async function release(tag) {
    await k8s.apply(stackOf([web({ image: tag })], {}, { namespace: "default" }));
    return k8s.until(WEB, (live) => containerOf(live).image === tag);
  }

  test("the forwarder runs as its manifest says, and brings a Stack to the functions", async () => {
    await command("join", "--image", "wakeline", "--no-wait");
    const { PUBSUB_EMULATOR_HOST, METADATA_SERVER_DETECTION, GCE_METADATA_HOST } = emulator.services.env;
    const pod = await start(FORWARDER_KEY, {
      env: { PUBSUB_EMULATOR_HOST, METADATA_SERVER_DETECTION, GCE_METADATA_HOST },
      reaches: [Number(PUBSUB_EMULATOR_HOST.split(":")[1])],
    });
    await release("web:1");
    expect(await pod.terminate()).toContain("exit 0");
  });

  test("`serve all` runs as its manifest says, takes over with nothing rolled, and drains", async () => {
    await command("join", "--standalone", "--image", "wakeline", "--no-wait");
    await emulator.services.stopProcess("reconcile");
    const pod = await start(DEPLOYMENT_KEY);
    expect(await reviewThroughService(k8s, pod.ports.webhook)).toMatchObject({ allowed: false });
    await eventually("a pass", () => pod.lines.some((line) => line.includes("default/shop")));
    await release("web:2");
    await k8s.ready(stackOf([], {}, { namespace: "default" }));
    expect(await k8s.list(kinds.ReplicaSet, "default")).toHaveLength(2);
    expect(await pod.terminate()).toMatch(/exit 0[\s\S]*"stopped"/);
  });

  test("such a pod is not root, has no capability, and cannot write to its image", async () => {
    const deployment = await k8s.get(DEPLOYMENT_KEY);
    Object.assign(containerOf(deployment), { command: ["node", "-e", REPORT_CONFINEMENT], args: [] });
    const { child, lines } = await runPod(image, k8s, deployment);
    await child.ended;
    expect(lines).toEqual(["65532 0 EROFS"]);
  });

  test("leave removes all of a standalone installation, and no workload", async () => {
    expect(await command("leave")).toContain("delete Namespace wakeline-system");
    const roles = (await k8s.list(kinds.ClusterRole)).map(({ metadata }) => metadata.name);
    expect(roles.filter((name) => name.startsWith("wakeline"))).toEqual([]);
    expect(containerOf(await k8s.get(WEB)).image).toBe("web:2");
  });
}

if (process.getuid?.() === 0) describeWith(["buildah", "runc", "unshare", "ip"], "the image", suite);
else couldNotRun("the image", "its private namespaces need root", { installable: false });
