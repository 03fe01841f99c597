import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { encodeMessage, parseDelivery } from "../../shared/adapters/pubsub/message.ts";
import { flagLayers } from "../../shared/core/merge/kubelet/flags.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { cronSchema } from "../../shared/core/values/schedule.ts";
import { formatYaml, parseYaml } from "../../shared/core/values/yaml.ts";
import { wakeline } from "../support/cli.ts";
import { ours } from "../support/workloads.ts";

const dir = mkdtempSync(join(tmpdir(), "wakeline-limits-"));
afterAll(() => rmSync(dir, { recursive: true }));

/** The caps only tell a refusal from a hang or a crash. They measure nothing. */
const capped = (args, input) =>
  wakeline(args, { input, timeout: 120_000, env: { NODE_OPTIONS: "--max-old-space-size=384" } });
const render = (input, ...flags) =>
  capped(
    ["render", "--strict", "-f", "-", ...flags],
    typeof input === "object" && !Buffer.isBuffer(input) ? JSON.stringify(input) : input,
  );

const list = (...items) => ({ apiVersion: "v1", kind: "List", items });
const configMap = (name, rest = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, ...rest });
const stackOf = (count) =>
  ours("Stack", "default", "s", {
    sources: [{ objects: Array.from({ length: count }, (_, index) => configMap(`c${index}`)) }],
  });
const selector = { matchLabels: { a: "b" } };
const laughs = Array.from(
  { length: 12 },
  (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
).join("\n");

describe("past a limit, the refusal names it", () => {
  test.each([
    ["nesting", () => "[".repeat(100_000), /maxDepth \(200\)/],
    ["aliases", () => `a0: &a0 [x]\n${laughs}`, /aliases expand past the limit/],
    ["an alias of itself", () => "a: &a [*a]", /nesting is limited to 200/],
    ["objects in a Stack", () => stackOf(5001), /a Stack is limited to 5000/],
    [
      "a compressed source",
      () =>
        list(
          configMap("big", { binaryData: { "a.gz": gzipSync(Buffer.alloc(200 * 2 ** 20, " ")).toString("base64") } }),
          ours("Stack", "default", "s", { sources: [{ configMap: { name: "big" } }] }),
        ),
      /32 MiB/,
    ],
    [
      "an exponent",
      () =>
        ours("Stack", "default", "s", {
          ...stackOf(1).spec,
          overrides: [
            {
              target: { kind: "Deployment" },
              containers: [{ name: "a", resources: { requests: { cpu: "1e999999999" } } }],
            },
          ],
        }),
      /exponent is limited to 1000/,
    ],
    [
      "a selector",
      () =>
        ours("Restart", "a", "b", {
          selector: { matchExpressions: Array(257).fill({ key: "a", operator: "Exists" }) },
        }),
      /matchExpressions.*256/,
    ],
    [
      "a cron expression",
      () => ours("RestartSchedule", "a", "b", { schedule: `${"1,".repeat(500_000)}1 * * * *`, restart: { selector } }),
      /limited to 1024 characters/,
    ],
  ])("%s", async (_, input, words) => {
    expect(await render(input())).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });
  });

  test("an input file", async () => {
    const path = join(dir, "huge.yaml");
    writeFileSync(path, "");
    truncateSync(path, 2 ** 32);
    expect(await capped(["render", "-f", path])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("limited to 128 MiB"),
    });
  });

  test("a message", () => {
    const push = { subscription: "wakeline-a", message: { data: Buffer.alloc(5000, " ").toString("base64") } };
    expect(() => parseDelivery(push)).toThrow("limited to 4096 bytes");
  });
});

test("a Stack at the limit renders under the same caps", async () => {
  const { code, stdout } = await render(stackOf(5000), "-o", "json");
  expect([code, JSON.parse(stdout).items.length]).toEqual([0, 5001]);
});

describe("any input is read or refused", () => {
  const soup = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 10 }).map((parts) => parts.join(""));
  const holds = (arbitrary, parse) => {
    const property = fc.property(arbitrary, (input) => {
      try {
        parse(input);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    });
    fc.assert(property, { seed: 11, numRuns: 1000 });
  };

  test("flags", () => {
    const flag = fc.constantFrom(
      "--port=",
      "--cluster-dns=",
      "--reserved-memory=",
      "--register-with-taints=",
      "--feature-gates=",
      "--vmodule=",
      "-v",
      "--",
    );
    holds(
      fc.array(fc.tuple(flag, soup(...'01x=:,;<"-', "memory", "__proto__")).map((parts) => parts.join(""))),
      flagLayers,
    );
  });

  test("cron expressions", () =>
    holds(fc.array(soup(..."*/,-019L#?", "MON"), { minLength: 5, maxLength: 5 }), (fields) =>
      cronSchema.safeParse(fields.join(" ")),
    ));

  test("messages", () => {
    holds(fc.json(), (text) =>
      parseDelivery({ subscription: "wakeline-a", message: { data: Buffer.from(text).toString("base64") } }),
    );
    holds(fc.jsonValue(), parseDelivery);
  });
});

test("the first message format is read as it was written", () => {
  const text = '{"v":1,"group":"wakeline.dev","kind":"Stack","namespace":"shop","name":"a"}';
  const { key } = parseDelivery({
    subscription: "projects/p/subscriptions/wakeline-a",
    message: { data: Buffer.from(text).toString("base64") },
  });
  expect(encodeMessage(key).data.toString()).toBe(text);
});

test("a name cannot drive the terminal", async () => {
  const { stderr } = await render(ours("Restart", "a", "\u001b[2J", { selector: {} }));
  expect(stderr).toContain("a/\\u001b[2J");
});

describe("a file as people save it gives the clean file's result", () => {
  const clean = readFileSync("examples/layered-config.yaml", "utf8");
  const asKubectlPrints = () => {
    const items = parseYaml(clean, "example").map((object) => {
      const managedFields = [{ manager: "kubectl", operation: "Update", fieldsV1: { "f:spec": {} } }];
      return {
        ...object,
        metadata: { ...object.metadata, resourceVersion: "7", managedFields },
        ...(object.spec ? { status: { conditions: [] } } : {}),
      };
    });
    return formatYaml({ ...list(...items), metadata: { resourceVersion: "" } });
  };
  const result = async (input) => JSON.parse((await render(input, "-o", "json")).stdout);

  test.each([
    ["a byte-order mark and CRLF", () => `\uFEFF${clean.replaceAll("\n", "\r\n")}`],
    ["UTF-16 from PowerShell", () => Buffer.from(`\uFEFF${clean.replaceAll("\n", "\r\n")}`, "utf16le")],
    ["empty documents and comments", () => `---\n---\n# only a comment\n---\n${clean}---\n`],
    ["the output of kubectl get", asKubectlPrints],
  ])("%s", async (_, saved) => expect(await result(saved())).toEqual(await result(clean)));
});
