import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../../../infra/local/paths.ts";
import { withFlag } from "../../../../shared/controllers/stacks/render/container-flags.ts";
import { goMemoryLimit } from "../../../../shared/core/objects/containers.ts";
import { objectsOfFiles } from "../../../../shared/core/objects/files.ts";
import { filesOfPackage, pack, packageOf } from "../../../../shared/core/objects/package.ts";
import { substitute } from "../../../../shared/core/render/placeholders.ts";
import { formatYamlStream } from "../../../../shared/core/values/yaml.ts";
import { Masker } from "../../../../shared/operations/diff/masking.ts";
import { wakeline } from "../../../support/cli.ts";
import { condition, rendered } from "../../../support/offline.ts";
import { autoscaler, configMap, containerOf, job, secret, stackOf, web } from "../../../support/stacks.ts";

const seeded = { seed: 3, numRuns: 200 };
const target = { kind: "Deployment" };
const fromSource = stackOf([], { sources: [{ configMap: { name: "source" } }] });

describe("placeholders", () => {
  test("a value lands as it is, whatever it holds", () =>
    fc.assert(
      fc.property(fc.oneof(fc.string(), fc.constantFrom("${A?}", "$&", "a: [b]\nc: d")), (text) => {
        expect(substitute({ a: ["<${A?}>"] }, new Map([["A", text]]))).toEqual({
          value: { a: [`<${text}>`] },
          problems: [],
        });
      }),
      seeded,
    ));

  test("shell syntax passes through, and a doubled dollar escapes", () => {
    expect(substitute("$A ${A} ${A:-x} $$ $${A?} ${A?}", new Map([["A", "1"]])).value).toBe(
      "$A ${A} ${A:-x} $$ ${A?} 1",
    );
  });
});

describe("overrides", () => {
  test("keep other values, move GOMEMLIMIT, and the last one wins", async () => {
    const container = {
      env: [
        { name: "GOMEMLIMIT", value: "1MiB" },
        { name: "MODE", value: "slow" },
      ],
      resources: { requests: { cpu: "1", memory: "64Mi" }, limits: { memory: "128Mi" } },
    };
    const overrides = [
      {
        target,
        containers: [
          { name: "app", image: "web:2", resources: { requests: { memory: "320Mi" } }, env: { MODE: "fast" } },
        ],
      },
      { target, containers: [{ name: "app", image: "web:${TAG?}", resources: { limits: { memory: "1024Mi" } } }] },
      {
        target,
        clusterSelector: { matchLabels: { tier: "prod" } },
        jsonPatch: [{ op: "add", path: "/spec/paused", value: true }],
      },
      { target: { kind: "Absent" }, clusterSelector: { matchLabels: { tier: "test" } } },
    ];
    const { find } = await rendered([stackOf([web(container)], { overrides, vars: { TAG: 3 } })], {
      member: { labels: { tier: "prod" } },
    });
    expect(find("Deployment").spec.paused).toBe(true);
    expect(containerOf(find("Deployment"))).toEqual({
      name: "app",
      image: "web:3",
      env: [
        { name: "GOMEMLIMIT", value: "272MiB" },
        { name: "MODE", value: "fast" },
      ],
      resources: { requests: { cpu: "1", memory: "320Mi" }, limits: { memory: "1Gi" } },
    });
  });

  test.each([
    [1, [1, 4]],
    [9, [9, 9]],
  ])("replicas %i moves an autoscaler's bounds to %j", async (replicas, bounds) => {
    const { find } = await rendered([stackOf([web(), autoscaler(2, 4)], { overrides: [{ target, replicas }] })]);
    const { minReplicas, maxReplicas } = find("HorizontalPodAutoscaler").spec;
    expect([minReplicas, maxReplicas]).toEqual(bounds);
  });

  test.each([
    [{ args: ["--qps=1", "--qps-burst=2", "--qps=3"] }, "80", { args: ["--qps=80", "--qps-burst=2"] }],
    [{ args: ["--qps", "1", "run"] }, "80", { args: ["--qps", "80", "run"] }],
    [{ args: ["--qps", "run"] }, "false", { args: ["--qps=false", "run"] }],
    [{ command: ["app", "-qps=1"] }, "80", { command: ["app", "-qps=80"] }],
    [{ args: ["run", "--", "file"] }, "80", { args: ["run", "--qps=80", "--", "file"] }],
  ])("a flag replaces its earlier value in %j", (container, value, result) => {
    expect(withFlag(container, "qps", value)).toEqual(result);
  });

  test("GOMEMLIMIT is 85 percent of the request, rounded down", () =>
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 2 ** 20 }), (mebibytes) => {
        const [, amount, unit] = /^(\d+)([KMGT]i)?B$/.exec(goMemoryLimit(`${mebibytes}Mi`));
        expect(amount * 1024 ** [undefined, "Ki", "Mi", "Gi", "Ti"].indexOf(unit)).toBe(
          Math.floor((mebibytes * 2 ** 20 * 17) / 20),
        );
      }),
      seeded,
    ));
});

describe("bad input names its place and applies nothing", () => {
  const overriding = (override, more = []) => [
    stackOf([web({ resources: { limits: { cpu: "1" } } }), ...more], {
      overrides: [{ name: "big", target, ...override }],
    }),
  ];
  const ours = (kind, spec) => ({ apiVersion: "wakeline.dev/v1alpha1", kind, metadata: { name: "x" }, spec });
  const privileged = (object) => [stackOf([web(), object], { serviceAccountName: "admin" })];
  test.each([
    ["spec.sources[0]: ConfigMap default/source does not exist", [fromSource]],
    ["ConfigMap default/source, key a.yaml:2: ", [fromSource, configMap("source", { "a.yaml": "a: b\n c: d" })]],
    ["spec.sources[0]: ConfigMap source renders nothing", [fromSource, configMap("source", { a: "# none" })]],
    ["key a: the gzip data is damaged", [fromSource, { ...configMap("source"), binaryData: { a: "H4sIAAAA" } }]],
    [
      "is this Stack or one of its sources",
      [fromSource, configMap("source", { a: formatYamlStream([configMap("source")]) })],
    ],
    [
      "objects[1]: Deployment default/web is given twice; the first is at spec.sources[0].objects[0]",
      [stackOf([web(), web({ image: "web:2" })])],
    ],
    ["spec.overrides[0] (big): its target matches no object", overriding({ target: { name: "api" } })],
    ["no object; those of its kind are web", overriding({ target: { kind: "Deployment", name: "api" } })],
    ["has a container sidecar", overriding({ containers: [{ name: "sidecar" }] })],
    [
      "container app: cpu limit 1 is less than cpu request 2",
      overriding({ containers: [{ name: "app", resources: { requests: { cpu: 2 } } }] }),
    ],
    ["replicas must be at least 1", overriding({ replicas: 0 }, [autoscaler(1, 2)])],
    ["jsonPatch[0] (remove /spec/absent)", overriding({ jsonPatch: [{ op: "remove", path: "/spec/absent" }] })],
    [
      "may not change an object's kind, namespace or name",
      overriding({ patch: { metadata: { namespace: "kube-system" } } }),
    ],
    [
      "needs spec.serviceAccountName to write a Role",
      [stackOf([web(), { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "x" } }])],
    ],
    ["may never create a FleetRollout", privileged(ours("FleetRollout", {}))],
    ["restart that spans namespaces", privileged(ours("Restart", { namespaceSelector: {} }))],
    ["restart that spans namespaces", privileged(ours("RestartSchedule", { restart: { namespaceSelector: {} } }))],
  ])("%s", async (message, objects) => {
    const { find } = await rendered(objects, { member: { stackAccounts: ["default/admin"] } });
    expect(condition(find("Stack"))).toMatchObject({ status: "False", message: expect.stringContaining(message) });
    expect(find("Deployment")).toBeUndefined();
  });

  test("a source that unpacks without end is refused", () => {
    const binaryData = { a: gzipSync(Buffer.alloc(33 * 2 ** 20, " ")).toString("base64") };
    expect(() => filesOfPackage({ ...configMap("source"), binaryData })).toThrow("more than the limit of 32 MiB");
  });

  test("a failed patch of a Secret does not quote it", async () => {
    const overrides = [{ target: { kind: "Secret" }, jsonPatch: [{ op: "test", path: "/stringData/a", value: "x" }] }];
    const { failures } = await rendered([stackOf([secret("key", { a: "hunter2" })], { overrides })]);
    expect(failures).toHaveLength(1);
    expect(JSON.stringify(failures)).not.toContain("hunter2");
  });
});

test("Helm's test, delete and rollback hooks are skipped with a warning, and its others are applied", async () => {
  const hook = (name, hooks) => ({ ...job("x"), metadata: { name, annotations: { "helm.sh/hook": hooks } } });
  const hooks = [hook("a", "test"), hook("b", "pre-delete, post-rollback"), hook("c", "pre-install,pre-rollback")];
  const { objects, find, warnings } = await rendered([stackOf(hooks)]);
  expect(objects.filter(({ kind }) => kind === "Job").map(({ metadata }) => metadata.name)).toEqual(["c"]);
  expect([warnings.length, find("Stack").status.warnings.length]).toEqual([2, 2]);
});

test("a mask hides a Secret within a source, and still shows that it changed", () => {
  const masker = new Masker(randomBytes(8));
  const masked = (value) =>
    JSON.stringify(masker.secrets(configMap("source", { a: formatYamlStream([secret("key", { a: value })]) })));
  expect(masked("hunter2")).not.toContain("hunter2");
  expect(new Set(["a", "a", "b"].map(masked)).size).toBe(2);
});

describe("packaging", () => {
  test("objects come back from their bundles whole and in order", () =>
    fc.assert(
      fc.property(
        fc.array(fc.string({ unit: "grapheme" })),
        fc.boolean(),
        fc.constantFrom("ConfigMap", "Secret"),
        (texts, compress, kind) => {
          const objects = texts.map((text, index) => configMap(`c${index}`, { text }));
          const bundles = pack(objects, { compress, aimBytes: 300 }).map((packed) =>
            packageOf(kind, { name: "b" }, packed),
          );
          expect(
            bundles.flatMap((bundle) => objectsOfFiles(filesOfPackage(bundle))).map(({ object }) => object),
          ).toEqual(objects);
        },
      ),
      seeded,
    ));

  test("2 MB of manifests become sources that kubectl can apply, with Secrets in a Secret", async () => {
    const bulk = Array.from({ length: 40 }, (_, index) =>
      configMap(`c${index}`, { a: randomBytes(25_000).toString("hex") }),
    );
    const input = formatYamlStream([...bulk, secret("key", { a: "hunter2" })]);
    const { items } = JSON.parse(
      (await wakeline(["package", "stack", "shop", "-n", "shop", "-f", "-", "-o", "json"], { input })).stdout,
    );
    expect(Math.max(...items.map((item) => JSON.stringify(item).length))).toBeLessThan(256 * 1024);
    expect(
      JSON.stringify(
        items.filter(({ kind }) => kind === "ConfigMap").flatMap((bundle) => objectsOfFiles(filesOfPackage(bundle))),
      ),
    ).not.toContain("hunter2");
    const { find } = await rendered(items);
    expect([condition(find("Stack")).status, find("Stack").status.inventory.length]).toEqual(["True", 41]);
  });

  test("a Stack renders nothing of a release that is half applied", async () => {
    const release = async (...objects) => {
      const input = formatYamlStream(objects);
      return JSON.parse((await wakeline(["package", "stack", "shop", "-f", "-", "-o", "json"], { input })).stdout)
        .items;
    };
    const [, oldSecret, stack] = await release(configMap("old"), secret("key", {}));
    const [source] = await release(configMap("new"), secret("key", {}));
    const namingOne = stackOf([], { sources: stack.spec.sources.slice(0, 1) });
    for (const objects of [
      [source, oldSecret, stack],
      [source, namingOne],
    ]) {
      const { find } = await rendered(objects);
      expect([condition(find("Stack")).reason, find("ConfigMap", "new")]).toEqual(["MixedRevisions", undefined]);
    }
  });

  test("an empty input is refused", async () => {
    expect(await wakeline(["package", "stack", "shop", "-f", "-"])).toMatchObject({ code: 1, stdout: "" });
  });
});

test("render --explain names the override that set each field last", async () => {
  const overrides = [
    { name: "small", target, replicas: 2, containers: [{ name: "app", image: "web:2" }] },
    { name: "large", target, replicas: 4 },
  ];
  const { stderr, stdout } = await wakeline(["render", "--explain", "-f", "-", "-o", "json"], {
    input: formatYamlStream([stackOf([web()], { overrides })]),
  });
  expect(
    stderr
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(/ {3,}/).slice(2)),
  ).toEqual([
    ["spec.template.spec.containers[name=app].image", "spec.overrides[0] (small)"],
    ["spec.replicas", "spec.overrides[1] (large)"],
  ]);
  expect(JSON.parse(stdout).items).toHaveLength(2);
});

test.each(["stack", "config-connector"])("examples/%s.yaml renders without a failure", async (name) => {
  expect(await wakeline(["render", "--strict", "-f", packagePath(`examples/${name}.yaml`)])).toMatchObject({
    code: 0,
    stderr: "",
  });
});
