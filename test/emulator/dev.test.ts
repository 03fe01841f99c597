import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../infra/local/binaries.ts";
import { listenOnLoopback } from "../../infra/local/processes.ts";
import { BROKER_CELL } from "../../shared/controllers/brokercells/names.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { HEARTBEAT_KEY } from "../../shared/engine/watch/heartbeat.ts";
import { run, wakeline } from "../support/cli.ts";
import { childrenOf, startDev, statOf } from "../support/dev.ts";

const { kubectl } = await findBinaries(process.env, console.error);

/** It needs a cluster that no other test shares. */
async function uninstallsCleanly(k8s) {
  const pods = async () => (await k8s.list(kinds.Pod, "events")).map(({ metadata }) => metadata.uid);
  const before = await pods();
  const left = await wakeline(["leave", "--cluster", "dev-1", "--delete-upstream-crds"], {
    env: { KUBECONFIG: k8s.kubeconfig },
  });
  expect(left).toMatchObject({ code: 0, stdout: expect.stringContaining("delete Namespace wakeline-system") });
  const deployments = await k8s.list(kinds.Deployment, "events");
  expect(deployments.map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined, undefined, undefined]);
  expect(await pods()).toEqual(before);
  const installed = [...(await k8s.list(kinds.CustomResourceDefinition)), ...(await k8s.list(kinds.ClusterRole))];
  expect(installed.map(({ metadata }) => metadata.name).filter((name) => /wakeline|brokercells/.test(name))).toEqual(
    [],
  );
}

test("dev never asks a metadata server, is silent when idle, can leave its cluster, and leaves no process behind", async () => {
  const asked = [];
  const metadata = createServer((request, response) => response.end(String(asked.push(request.url))));
  onTestFinished(() => metadata.close());
  const env = {
    GCE_METADATA_HOST: `127.0.0.1:${await listenOnLoopback(metadata)}`,
    METADATA_SERVER_DETECTION: "assume-present",
  };
  // The trap works: a client that is left to itself does ask.
  const unguarded =
    'import("google-auth-library").then(({ GoogleAuth }) => new GoogleAuth({ projectId: "p" }).getAccessToken()).catch(() => {})';
  await run(process.execPath, ["-e", unguarded], { env: { ...env, HOME: tmpdir() } });
  expect(asked.splice(0)).not.toEqual([]);

  const { dev, dir, lines, k8s } = await startDev(["--prometheus", "http://127.0.0.1:9"], env);
  expect(readFileSync(`${dir}/fleet.yaml`, "utf8")).toMatch(/prometheus:\s+url: "?http:\/\/127.0.0.1:9\b/);
  expect((await run(kubectl, ["--kubeconfig", k8s.kubeconfig, "apply", "-f", "examples/brokercell.yaml"])).code).toBe(
    0,
  );
  await k8s.ready(keyFor(BROKER_CELL, "events", "default"));

  // A chart's own webhook has no pod here, and must not stop what it guards.
  const guard = {
    name: "guard.example.com",
    clientConfig: { service: { name: "guard", namespace: "default" } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["podtemplates"] }],
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const configuration = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "guard" },
    webhooks: [guard],
  };
  await k8s.apply(configuration);
  await k8s.until(configuration, ({ webhooks }) => webhooks[0].matchConditions?.[0].expression === "false");

  // A renewed heartbeat shows that the forwarder was alive while nothing was invoked.
  const nextBeat = async () => {
    const { spec } = await k8s.get(HEARTBEAT_KEY);
    await k8s.until(HEARTBEAT_KEY, (lease) => lease.spec.renewTime !== spec.renewTime);
    return lines.length;
  };
  // The first may come while the last passes are still due.
  const [first, second] = [await nextBeat(), await nextBeat()];
  expect(second === first ? first : await nextBeat()).toBe(second);
  expect(lines[1]).toMatch(/^dev-1 BrokerCell\S+\/events\/default done writes=\d+ \d+ms$/);

  await uninstallsCleanly(k8s);

  const children = childrenOf(dev.pid);
  expect(children.length).toBeGreaterThanOrEqual(5);
  dev.kill("SIGTERM");
  expect(await once(dev, "exit")).toEqual([0, null]);
  expect(children.filter(statOf)).toEqual([]);
  expect(asked).toEqual([]);
});
