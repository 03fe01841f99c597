import { expect, test } from "vitest";
import { childRenderer } from "../../../../shared/adapters/render/renderer.ts";
import { modules } from "../../../../shared/controllers/index.ts";
import { unreadValues } from "../../../../shared/controllers/stacks/templates/unread-values.ts";
import { parseManifests } from "../../../../shared/core/objects/documents.ts";
import { formatYamlStream } from "../../../../shared/core/values/yaml.ts";
import { localMember } from "../../../../shared/engine/fleet-file/parse.ts";
import { render } from "../../../../shared/operations/render/render.ts";
import { chartOf, findProgram, showing, treeOf } from "../../../support/charts.ts";
import { ours } from "../../../support/workloads.ts";

const TEMPLATE = `replicas: {{ .Values.replicaCount }} {{ .Values.ui.message }} {{ tpl .Values.ui.footer . }}
    {{ with .Values.image }}{{ .repository }}{{ end }} {{ toJson .Values.limits }} {{ .Values.optional }}`;
const CHART = chartOf(
  { a: showing(TEMPLATE) },
  {
    "values.yaml":
      "replicaCount: 1\nui: {message: hi, footer: ''}\nimage: {repository: web}\nlimits: {cpu: 1, pool1: 1}",
    "requirements.yaml": "dependencies: [{name: redis, alias: session-store}]",
  },
);
const findings = (values, chart = CHART) =>
  unreadValues(treeOf(chart), [{ place: "prod.yaml", values }]).map((text) => text.replace(/.* the value /, ""));

test.each([
  [{ replicas: 3 }, "replicas"],
  [{ replicacount: 3 }, "replicacount; it has replicaCount"],
  [{ replica_count: 3 }, "replica_count; it has replicaCount"],
  [{ ui: { mesage: "a" } }, "ui.mesage; it has ui.message"],
  [{ ui: { colour: "red" } }, "ui.colour"],
  [{ image: { repositroy: "a" } }, "image.repositroy; it has image.repository"],
  [{ constructor: 1 }, "constructor"],
])("%j is found to be unread", (values, finding) => expect(findings(values)).toEqual([finding]));

test.each([
  ["a key that has no default", { optional: { anything: 1 } }],
  ["the keys of a map that is printed whole", { limits: { gpu: 1, pool2: 1, memory: 2 } }],
  [
    "a subchart's values, and Helm's own",
    { "session-store": { auth: {} }, global: { region: "a" }, tags: { b: true } },
  ],
  ["a key that another value's template reads", { team: "a", ui: { footer: "{{ .Values.team }}" } }],
  ["a number that a double cannot hold", { replicaCount: 1234567890123456789n }],
  ["keys that hold anchors", { _defaults: {}, "x-common": {} }],
])("%s get no warning", (_, values) => expect(findings(values)).toEqual([]));

test("a chart that takes all of its values whole is doubted only for a near miss", () => {
  const chart = chartOf({ a: showing("{{ toJson .Values }}") }, { "values.yaml": "enabled: true" });
  expect(findings({ anything: 1, enabeld: false }, chart)).toEqual(["enabeld; it has enabled"]);
});

test("thousands of unread values give a short list", () => {
  const found = findings(Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`key${index}`, 1])));
  expect([found.length, found.at(-1)]).toEqual([11, expect.stringContaining("4990")]);
});

test("a preview names the place of each unread value, and quotes nothing from a Secret", async () => {
  const helm = {
    valuesFiles: ["prod.yaml"],
    valuesFrom: [{ kind: "Secret", name: "private" }],
    values: { ui: { mesage: "a" } },
  };
  const input = formatYamlStream([
    ours("Source", "shop", "app", { git: { url: "https://git.example.com/app" } }),
    ours("Stack", "shop", "app", { sources: [{ source: { name: "app" }, helm }] }),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "private" }, data: { "values.yaml": btoa("hunter2: a") } },
  ]);
  const { "requirements.yaml": _, ...chart } = CHART;
  const { warnings, failures } = await render(parseManifests(input, "input"), {
    modules,
    member: localMember("local", modules),
    namespace: "shop",
    renderer: childRenderer(findProgram, 1),
    sources: new Map([["app", { path: "app", root: "", files: treeOf({ ...chart, "prod.yaml": "replicas: 3" }) }]]),
  });
  expect(failures).toEqual([]);
  expect(warnings).toEqual([
    "Stack shop/app: prod.yaml: the chart does not seem to read the value replicas",
    "Stack shop/app: values: the chart does not seem to read the value ui.mesage; it has ui.message",
  ]);
});
