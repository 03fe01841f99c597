import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { render } from "../../library/index.ts";
import { namesIn } from "../../scripts/reference/glossary.ts";
import { referencePages } from "../../scripts/reference/index.ts";
import { REASONS } from "../../scripts/reference/reasons.ts";
import { modules } from "../../shared/controllers/index.ts";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { parseFleet } from "../../shared/engine/fleet-file/parse.ts";
import { ANNOTATIONS } from "../../shared/operations/known-annotations.ts";
import { wakeline } from "../support/cli.ts";

const read = (path) => readFileSync(path, "utf8");
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true }).flatMap((name) => (name.endsWith(ending) ? join(folder, name) : []));
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, match]) => match);
const sourceOf = (...folders) => folders.flatMap((folder) => filesIn(folder, ".ts").map(read)).join("\n");

const pages = ["README.md", "CHANGELOG.md", ...filesIn("docs", ".md")];
const examples = filesIn("examples", ".yaml").filter(
  (path) => !/^examples.(kubelet|controller|tutorial.deploy|shop.checkout.(chart|secrets))/.test(path),
);

/** `render` returns its input whatever becomes of it, so only its failures tell. */
async function failuresOf(text) {
  const { failures } = await render(text, { cluster: { labels: { env: "staging" } } });
  return failures.map(({ reason, message }) => `${reason}: ${message}`).filter((failure) => !NEEDS_MORE.test(failure));
}

/** What a sample cannot have by itself and offline. */
const NEEDS_MORE =
  /render fetches nothing|has fetched nothing yet|(ConfigMap kubelet-base|Secret \S+\/pull) does not exist/;

test.each(pages)("the YAML of %s is valid", async (page) => {
  for (const block of found(read(page), /```yaml\n(.*?)```/gs)) {
    const [first] = parseYaml(block, page);
    if (first.clusters) parseFleet([{ path: page, text: block }], modules);
    else if (first.apiVersion) expect(await failuresOf(block)).toEqual([]);
  }
});

test.each(examples)("%s renders", async (path) => {
  expect(await failuresOf(read(path))).toEqual([]);
});

test.each(pages)("each link of %s leads to a file, and to a heading that it has", (page) => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const isBroken = (link) => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(page), file) : page;
    return (
      !existsSync(path) ||
      (anchor &&
        !found(read(path), /^#+ (.*)/gm)
          .map(anchorOf)
          .includes(anchor))
    );
  };
  expect(found(read(page), /\]\((?!https?:)([^)]+)\)/g).filter(isBroken)).toEqual([]);
});

test("the index lists every page", () => {
  const listed = found(read("docs/README.md"), /\]\(([^)]+)\)/g).map((link) => join("docs", link));
  expect(["docs/README.md", ...listed].sort()).toEqual(filesIn("docs", ".md").sort());
});

test("the generated pages are current, and say what each field means", async () => {
  for (const [path, text] of await referencePages()) {
    expect(read(path), `run \`npm run generate\` for ${path}`).toBe(text);
    expect(found(text, /^\| (`\S+`) .*\| (Required\.|Default \S+)? \|$/gm), path).toEqual([]);
  }
});

test("the reference has each reason that the controllers and the engine name, and none that is gone", () => {
  const source = sourceOf("shared/controllers", "shared/sdk", "shared/engine", "shared/adapters/outside");
  const documented = namesIn(REASONS);
  const given = found(source, /(?:\breason(?::| =)|\b(?:refusal|failure|failed|progressing|wait)\() ?"([A-Z]\w+)"/g);
  // These are reasons of the API server's answers, which wakeline reads or imitates.
  const foreign = ["FieldValueInvalid", "Invalid"];
  expect(given.filter((reason) => ![...documented, ...foreign].includes(reason))).toEqual([]);
  expect(documented.filter((reason) => !source.includes(`"${reason}"`))).toEqual([]);
});

test("the reference has each annotation and label, and none that is gone", () => {
  const source = sourceOf("shared", "cli");
  const names = [
    ...found(source, /["`]wakeline\.dev\/(?!v1)([a-z.-]*[a-z])\.?["`]/g),
    ...found(source, /(?:\$\{RECORD\}\.|ownAnnotation\(RECORD, ["`])([a-z-]+)/g).map((name) => `record.${name}`),
  ];
  expect(new Set(namesIn(ANNOTATIONS))).toEqual(new Set(names));
});

test("the help of every command has an example", async () => {
  const withoutExample = async (path) => {
    const { stdout } = await wakeline([...path, "--help"]);
    const listed = [...stdout.matchAll(/Commands:\n(.*?)(\n\n|$)/gs)].map(([, entries]) => entries).join("\n");
    const commands = [...listed.matchAll(/^ {2}(?!help)([a-z]+)/gm)];
    if (commands.length === 0) return stdout.includes("Example:") && path.length > 0 ? [] : [path.join(" ")];
    return (await Promise.all(commands.map(([, name]) => withoutExample([...path, name])))).flat();
  };
  expect(await withoutExample([])).toEqual([]);
});

test("the package exports what it has promised", async () => {
  const names = async (file) =>
    Object.keys(await import(`../../dist/cli/${file}.js`))
      .sort()
      .join(" ");
  expect(await names("library")).toBe(
    "InputError QuantityError compareQuantities explainLayers formatQuantity formatYaml mergeGeneric mergeKubelet mergePatch nextRun parseQuantity parseYaml render",
  );
  expect(await names("testing")).toBe("simulate startEmulator");
  expect(await names("sdk")).toBe(
    "InputError PassFailure READY_COLUMNS SYSTEM_NAMESPACE accepted annotate annotationOf applyChild at blockingReference clusterResource compareQuantities compareText conditionFields conditionReporting conditionSchema conditionsOf controllerReference defineConfig defineController defineKind defineModule failureOf findCondition followKind formatQuantity fromUnits hasLabel inParallel isControlledBy isTrue keyFor kinds listAt mergePatch messageOf namespacedResource numberAt objectAt parseQuantity podsReadiness refOf textAt toUnits tryQuantity withCondition withoutStatus z",
  );
});
