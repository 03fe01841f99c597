import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { committedFiles } from "../../../infra/generated.ts";
import { wakeline } from "../../support/cli.ts";
import { condition, rendered } from "../../support/offline.ts";
import { ours } from "../../support/workloads.ts";

const cell = (components, metadata = {}) => ({
  apiVersion: "internal.events.cloud.google.com/v1alpha1",
  kind: "BrokerCell",
  metadata: { name: "c", ...metadata },
  spec: { components },
});

test("the committed CRDs and RBAC are current", async () => {
  const paths = ["infra/crds", "infra/rbac"].flatMap((folder) =>
    readdirSync(folder).map((name) => `${folder}/${name}`),
  );
  expect(new Map(paths.map((path) => [path, readFileSync(path, "utf8")])), "run `npm run generate`").toEqual(
    await committedFiles(),
  );
});

describe("wakeline render", () => {
  test("is repeatable, and its output renders to itself", async () => {
    const args = ["render", "-f", "examples/brokercell.yaml"];
    const [first, second] = await Promise.all([wakeline(args), wakeline(args)]);
    expect(first).toEqual({ code: 0, stdout: second.stdout, stderr: "" });
    expect((await wakeline(["render", "-f", "-"], { input: first.stdout })).stdout).toBe(first.stdout);
  });

  test.each([
    ["staging", 2, { server: "https://127.0.0.1:1" }],
    ["prod", 3, { dialOut: {} }],
  ])("shows what a rollout gives %s, which is not the hub", async (env, replicas, connection) => {
    const modules = { fleet: {}, releases: {}, gates: {} };
    const clusters = [
      { name: "hub", hub: true, modules, connection: { server: "https://127.0.0.1:1" } },
      { name: "member", labels: { env }, modules, connection },
    ];
    const folder = mkdtempSync(join(tmpdir(), "wakeline-render-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const fleet = join(folder, "fleet.json");
    writeFileSync(fleet, JSON.stringify({ revision: 1, clusters }));
    const input = ["-f", "examples/tutorial/rollout.yaml", "--source", "web=examples/tutorial/deploy"];
    const { code, stdout } = await wakeline([
      "render",
      ...input,
      "--fleet",
      fleet,
      "--cluster",
      "member",
      "--strict",
      "-o",
      "json",
    ]);
    const deployment = JSON.parse(stdout).items.find(({ kind }) => kind === "Deployment");
    expect([code, deployment?.spec.replicas]).toEqual([0, replicas]);
  });

  test("names the file, line and field, and exits 1", async () => {
    const input = readFileSync("examples/brokercell.yaml", "utf8").replace("maxReplicas: 20", "maxReplicas: many");
    const { code, stdout, stderr } = await wakeline(["render", "-f", "-"], { input });
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toContain(
      "standard input:16: BrokerCell events/default: spec.components.fanout.maxReplicas: Invalid value",
    );
  });

  test("a wrong call exits 2", async () => {
    const codes = await Promise.all(
      [["render"], ["render", "-f", "x", "-o", "xml"], ["nope"], ["render", "-f", "missing.yaml"]].map((args) =>
        wakeline(args),
      ),
    );
    expect(codes.map(({ code }) => code)).toEqual([2, 2, 2, 1]);
  });

  test("a failed reconcile exits 1 only with --strict", async () => {
    const input = JSON.stringify(ours("Restart", "a", "b", { selector: { matchLabels: { a: "b" } } }));
    expect(await wakeline(["render", "-f", "-"], { input })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("NoWorkloads"),
    });
    expect((await wakeline(["render", "-f", "-", "--strict"], { input })).code).toBe(1);
  });
});

describe("a BrokerCell", () => {
  const resourcesOf = async (ingress, ...more) => {
    const { find } = await rendered([cell({ ingress }), ...more]);
    const { metrics } = find("HorizontalPodAutoscaler", "c-brokercell-ingress-hpa").spec;
    const { resources } = find("Deployment", "c-brokercell-ingress").spec.template.spec.containers[0];
    return { ...resources, target: metrics[1]?.resource.target.averageValue };
  };

  test("derives what it can, and leaves out what it cannot", async () => {
    expect(await resourcesOf({ resources: { limits: { cpu: "2", memory: "512Mi" } } })).toEqual({
      requests: { cpu: "2", memory: "512Mi" },
      limits: { cpu: "2", memory: "512Mi" },
      target: "375809638",
    });
    expect(await resourcesOf({ resources: { requests: { cpu: "0.5", memory: "" } } })).toEqual({
      requests: { cpu: "500m" },
    });
  });

  test("removes a limit that another writer left", async () => {
    const containers = [{ name: "ingress", resources: { limits: { cpu: "4" } } }];
    const old = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "c-brokercell-ingress" },
      spec: { template: { spec: { containers } } },
    };
    expect((await resourcesOf({}, old)).limits).toEqual({ memory: "1000Mi" });
  });

  test("reports equal errors once, in upstream's words", async () => {
    await expect(rendered([cell({ retry: { minReplicas: 11 }, fanout: { minReplicas: 11 } })])).rejects.toThrow(
      "invalid value: 11: spec.components.fanout.MinReplicas, spec.components.retry.MinReplicas\nMinReplicas value can not exceed the value of MaxReplicas",
    );
    await expect(rendered([cell({}, { name: "x".repeat(64) })])).rejects.toThrow("metadata.name");
  });

  test("keeps a targets message that differs only in order", async () => {
    const annotations = { "eventing.knative.dev/broker.class": "googlecloud" };
    const broker = (name) => ({
      apiVersion: "eventing.knative.dev/v1beta1",
      kind: "Broker",
      metadata: { name, annotations },
    });
    const targets = async (...objects) => (await rendered([cell({}), ...objects])).find("ConfigMap");
    const [a, b, both] = [
      await targets(broker("a")),
      await targets(broker("b")),
      await targets(broker("b"), broker("a")),
    ];
    const joined = (...parts) =>
      Buffer.concat(parts.map((part) => Buffer.from(part.binaryData.targets, "base64"))).toString("base64");
    expect(both.binaryData.targets).toBe(joined(a, b));
    const kept = await targets(broker("a"), broker("b"), { ...both, binaryData: { targets: joined(b, a) } });
    expect(kept.binaryData.targets).toBe(joined(b, a));
  });

  test("a pause stops all writes for it, and shows", async () => {
    for (const { find } of [
      await rendered([cell({}, { annotations: { "wakeline.dev/paused": "true" } })]),
      await rendered([cell({})], { member: { paused: true } }),
    ]) {
      expect([find("Deployment"), condition(find("BrokerCell"), "Paused").status]).toEqual([undefined, "True"]);
    }
  });
});

test.each([
  ["restart", {}, "kind: wakeline.dev has no restart"],
  ["Restart", { selector: {} }, "spec.selector: Invalid value: must not be empty"],
  ["Restart", { selector: { matchLabels: { a: "b" } }, timeout: "soon" }, "spec.timeout"],
  ["Restart", { selector: { matchLabels: { a: "b" } }, maxConcurent: 2 }, "spec.maxConcurent: unknown field"],
  [
    "Restart",
    { selector: { matchLabels: { a: "b" } }, namespaceSelector: { matchLabels: { a: "b" } } },
    "spec.namespaceSelector: Forbidden",
  ],
  ["RestartSchedule", { schedule: "often", restart: { selector: { matchLabels: { a: "b" } } } }, "spec.schedule"],
  [
    "RestartSchedule",
    { schedule: "@daily", timeZone: "Mars/Olympus", restart: { selector: { matchLabels: { a: "b" } } } },
    "spec.timeZone",
  ],
  [
    "LayeredConfig",
    { type: "Generic", base: { name: "a", key: "b" }, output: { name: "a", key: "c" } },
    "one of its own inputs",
  ],
  [
    "LayeredConfig",
    { type: "Kubelet", flags: ["--nope"], output: { name: "a", key: "c" } },
    "spec.flags: Invalid value: unknown flag",
  ],
])("a wrong %s is refused, naming the field (%#)", async (kind, spec, error) => {
  await expect(rendered([ours(kind, "a", "b", spec)])).rejects.toThrow(error);
});

test("a Stack cannot reach other namespaces through a LayeredConfig's restart", async () => {
  const selector = { matchLabels: { a: "b" } };
  const spec = { type: "Generic", output: { name: "a", key: "a" }, restart: { selector, namespaceSelector: selector } };
  const objects = [ours("LayeredConfig", "wakeline-system", "c", spec)];
  const { find } = await rendered([ours("Stack", "wakeline-system", "s", { sources: [{ objects }] })]);
  expect([condition(find("Stack")).reason, find("LayeredConfig")]).toEqual(["Forbidden", undefined]);
});

test("a miscased kind and an impossible name are warned of, with their lines", async () => {
  const text = [
    "apiVersion: apps/v1\nkind: deployment\nmetadata: {name: web}",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: My_Map}",
    "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: 'system:Reader'}",
  ].join("\n---\n");
  expect((await rendered(text)).warnings).toEqual([
    "in.yaml:2: kind: a cluster would refuse deployment; it is spelt Deployment",
    expect.stringContaining('in.yaml:7: metadata.name: a cluster would refuse "My_Map"'),
  ]);
});

test.each([
  ["release", "replicas: 10", 'replicas: "10"', "replicas: a cluster would refuse text here"],
  ["shop/chart", "- port: 8080", '- port: "8080"', "port: a cluster would refuse text here"],
  ["sizing", "kind: Deployment", "kind: deployment", "kind: no cluster has deployment; it is spelt Deployment"],
])("render warns of a slip in examples/%s.yaml", async (name, right, wrong, warning) => {
  const input = readFileSync(`examples/${name}.yaml`, "utf8").replace(right, wrong);
  expect((await wakeline(["render", "-f", "-"], { input })).stderr).toContain(warning);
});
