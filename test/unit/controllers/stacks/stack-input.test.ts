import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stackPolling } from "../../../../shared/controllers/stacks/interests.ts";
import { fitLists, readLists } from "../../../../shared/controllers/stacks/overflow.ts";
import { condition, rendered } from "../../../support/offline.ts";
import { configMap, job, secret, stackOf, web } from "../../../support/stacks.ts";

const zipped = (name, text) => ({ ...configMap(name), binaryData: { a: gzipSync(text).toString("base64") } });
const from = (field, ...names) => stackOf([], { sources: names.map((name) => ({ [field]: { name } })) });
const refusal = async (input) => {
  const { find, objects } = await rendered(input);
  expect(objects.filter(({ metadata }) => metadata.labels?.["wakeline.dev/stack"])).toEqual([]);
  const { message } = find("Stack").status.conditions.find(({ type }) => type === "Stalled");
  expect(condition(find("Stack")).message).toContain(message);
  return message;
};

describe("what a Stack unpacks and renders is limited in all", () => {
  const large = (name) => JSON.stringify(configMap(name, { a: "x".repeat(12 * 2 ** 20) }));
  const doubling = Array.from({ length: 26 }, (_, index) => ({ op: "copy", from: "/spec", path: `/spec/c${index}` }));
  const many = Array.from({ length: 2000 }, (_, index) => configMap(`c${index}`));
  test.each([
    ["copies that double an object", () => [stackOf([web()], { overrides: [{ target: {}, jsonPatch: doubling }] })]],
    [
      "sources that each fit",
      () => [from("configMap", "a", "b", "c"), ...["a", "b", "c"].map((name) => zipped(name, large(`${name}-out`)))],
    ],
    ["millions of small values", () => [from("configMap", "a"), zipped("a", `[${"[],".repeat(6_000_000)}]`)]],
    [
      "a long variable used often",
      () => [stackOf([configMap("c", { a: "${A?}".repeat(1000) })], { vars: { A: "x".repeat(100_000) } })],
    ],
    [
      "a long patch of many objects",
      () => [stackOf(many, { overrides: [{ target: {}, patch: { data: { a: "x".repeat(100_000) } } }] })],
    ],
    [
      "aliases in many keys",
      () => {
        const text = (name) =>
          `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, a: &a ${"x".repeat(100_000)}, b: [${"*a,".repeat(200)}]}`;
        return [from("configMap", "s"), configMap("s", { a: text("a"), b: text("b") })];
      },
    ],
  ])("%s", async (_, input) =>
    expect(await refusal(input())).toMatch(/more than the limit of (32 MiB|1000000 values)/),
  );
});

test.each([
  "stringData:\n  password: !a%PRIVATE x",
  "stringData:\n  password: *PRIVATE",
  "stringData: {password: a,PRIVATE: 1}",
  "stringData:\n  password: a${PRIVATE?}",
  "stringData: {password: a,PRIVATE: '${X?}'}",
  "metadata: {name: a, labels: {password: a,PRIVATE: 1}}",
])("no piece of a malformed Secret is reported, only its line: %j", async (part) => {
  const text = `apiVersion: v1\nkind: Secret\nmetadata: {name: out}\n${part}`;
  const message = await refusal([from("secret", "source"), secret("source", { "all.yaml": text })]);
  expect(message).toMatch(/key all.yaml:[45]: /);
  expect(message).not.toContain("PRIVATE");
});

test("an override's replicas may be a placeholder, whose value must be a count", async () => {
  const sized = (count) => [stackOf([web()], { vars: { N: count }, overrides: [{ target: {}, replicas: "${N?}" }] })];
  expect((await rendered(sized("3"))).find("Deployment").spec.replicas).toBe(3);
  expect(await refusal(sized("many"))).toBe('spec.overrides[0]: replicas: ${N?} is "many", which is no whole number');
});

test("an object may be given twice identically, or in two hooks", async () => {
  const hook = (name) => configMap("hook", { name }, { annotations: { "helm.sh/hook": name } });
  const { find, failures } = await rendered([stackOf([web(), hook("pre-upgrade"), web(), hook("pre-install")])]);
  expect([failures, find("ConfigMap").data.name, find("Stack").status.inventory.length]).toEqual([
    [],
    "pre-install",
    2,
  ]);
});

test("of two hooks of one name that differ, the later stays in force", async () => {
  const hook = (name) => configMap("hook", { name }, { annotations: { "helm.sh/hook": name } });
  const { find } = await rendered([stackOf([hook("post-install"), hook("pre-install")])]);
  expect([find("ConfigMap").data, condition(find("Stack")).status]).toEqual([{ name: "post-install" }, "True"]);
});

test.each([
  ["apply", "Once", '"once"'],
  ["replace", "yes", '"true" or "false"'],
  ["health", "skip", '"ignore"'],
])("wakeline.dev/%s: %s is refused", async (name, value, choices) => {
  const input = stackOf([web(), configMap("c", {}, { annotations: { [`wakeline.dev/${name}`]: value } })]);
  expect(await refusal([input])).toContain(`/c: the annotation wakeline.dev/${name} must be ${choices}`);
});

test("a Stack that is Ready is looked at again only if it has kinds that nothing watches", () => {
  const stack = (unwatched) => ({
    ...stackOf([]),
    status: { unwatched, conditions: [{ type: "Ready", status: "True", reason: "RolledOut" }] },
  });
  expect([undefined, ["Queue.example.com"]].map((kinds) => stackPolling(stack(kinds))?.mostLooks)).toEqual([
    undefined,
    5,
  ]);
});

test("hooks that have only a generateName get names of their own", async () => {
  const hook = (image) => ({
    ...job(image),
    metadata: { generateName: "check-", annotations: { "argocd.argoproj.io/hook": "PostSync" } },
  });
  const { objects } = await rendered([stackOf([hook("a"), hook("b")])]);
  expect(objects.filter(({ kind }) => kind === "Job").map(({ metadata }) => metadata.name)).toEqual([
    "check-hook-1",
    "check-hook-2",
  ]);
});

describe("a health check", () => {
  const checked = (expressions) => [
    stackOf([configMap("c", { state: "up" })], {
      healthChecks: [{ apiVersion: "v1", kind: "ConfigMap", ...expressions }],
    }),
  ];
  const nested = [..."abcdefgh"].reduce((inner, name) => `[0,1,2,3,4,5,6,7,8,9].all(${name}, ${inner})`, "true");
  test.each([
    [{ current: "data.state == 'up'" }, "RolledOut", "1 objects"],
    [{ current: "data.state == 'down'" }, "Progressing", "spec.healthChecks[0].current is false"],
    [{ current: "true", failed: "true", inProgress: "size(data) == 1" }, "Progressing", "inProgress is true"],
    [{ current: "true", failed: "data.state.matches('^u')" }, "RolloutFailed", "failed is true"],
    [{ current: "status.ready" }, "Progressing", "cannot be evaluated"],
    [{ current: "data.state" }, "RolloutFailed", "must give true or false"],
    [{ current: nested }, "RolloutFailed", "time limit"],
  ])("%j gives %s", async (expressions, reason, words) => {
    const { find } = await rendered(checked(expressions));
    expect(condition(find("Stack"))).toMatchObject({ reason, message: expect.stringContaining(words) });
  });

  test("that is not CEL, or too long or deep, stops the Stack before any write", async () => {
    expect(await refusal(checked({ current: "a ==" }))).toContain("spec.healthChecks[0].current: not valid CEL");
    expect(await refusal(checked({ current: `${"(".repeat(40)}true${")".repeat(40)}` }))).toContain("limited to 32");
    await expect(rendered(checked({ current: "true && ".repeat(600) }))).rejects.toThrow("limited to 4096 characters");
  });
});

test("a Stack's lists come back whole from whatever form they fit in", () =>
  fc.assert(
    fc.property(
      fc.constantFrom(10, 5000, 10_000),
      fc.constantFrom(8, 200),
      fc.constantFrom(0, 5000),
      (count, length, gone) => {
        const name = (index) => `${randomBytes(4).toString("hex")}-${index}`.padStart(length, "a");
        const inventory = Array.from({ length: count }, (_, index) => ({
          apiVersion: "v1",
          kind: "ConfigMap",
          namespace: "shop",
          name: name(index),
          uid: crypto.randomUUID(),
        }));
        const departed = Array.from({ length: gone }, (_, index) => ({
          group: "",
          kind: "ConfigMap",
          name: name(index),
          until: "2026-01-01T00:00:00Z",
        }));
        const stored = fitLists({ inventory, departed }, stackOf([]));
        expect(JSON.stringify(stored).length).toBeLessThan(1.5 * 2 ** 20);
        const read = readLists(stored);
        expect(read.inventory.map((entry) => entry.name)).toEqual(inventory.map((entry) => entry.name));
        expect(read.departed).toEqual(departed);
        if (count <= 5000) expect(stored.inventory).toHaveLength(count);
      },
    ),
    { seed: 1, numRuns: 12 },
  ));
