import { posix } from "node:path";
import { objectsOfFiles, type SourceFile } from "../../../core/objects/files.ts";
import { isKind, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { apiNameOf, type Capabilities, withKindsOf } from "../../../core/render/capabilities.ts";
import { CHART_FILE, digestOfTree, foldersWith, subtree, type Tree } from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import { digest, isObject, type JsonObject, listAt, objectAt, stringify } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import { decodeText, parseYaml } from "../../../core/values/yaml.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { HelmOrder, Renderer, RenderResult } from "../../../sdk/renderer.ts";
import { layersIn, pathInSource } from "./choices.ts";
import { filesOfOutput, type Material, type Output, outputOf, type Recipe } from "./recipe.ts";
import type { HelmSpec } from "./schema.ts";
import type { GivenValues } from "./unread-values.ts";
import { formatValues, mergeValues, typedValue, withValueAt } from "./values.ts";

export type Release = Pick<HelmOrder, "release" | "namespace" | "set">;

export type Lookup = RenderResult["asked"][number];

/** What a chart can learn about the cluster. */
export type ChartContext = {
  capabilities: Capabilities;
  isUpgrade: boolean;
  /** Gives the object or the list, or `undefined` if it does not exist. */
  lookUp: (lookup: Lookup) => Promise<JsonObject | undefined>;
  /** Identifies this Stack in this cluster. */
  owner: string;
};

/** The chart is rendered in rounds. Each round supplies the objects that it looked up, and may reveal more lookups. */
const MOST_ROUNDS = 6;
const MOST_LOOKUPS = 100;

const OWN_VALUES = /^(charts\/[^/]+\/)*values\.yaml$/;

type Fields = Pick<HelmSpec, "valuesFiles" | "valuesFrom" | "values">;

/** Merges the values. `given` lists them by origin, without the confidential ones, which no message may quote. */
async function valuesOf(
  layers: Fields[],
  { tree, root, inputs, earlier, viewpoint }: Material,
): Promise<{ values: JsonObject; given: GivenValues[] }> {
  let values: JsonObject = {};
  const given: GivenValues[] = [];
  const targeted: [string, string, boolean | undefined][] = [];
  const addFile = ({ path, bytes, confidential }: SourceFile): void => {
    for (const document of parseYaml(decodeText(bytes, path), path, { confidential, allowance: viewpoint.allowance })) {
      if (document === null) continue;
      if (!isObject(document))
        throw new InputError(`${path}: values must be a map, with a plain space after the colon of each key`);
      if (confidential) inputs.secrets.add(document);
      else given.push({ place: path, values: document });
      values = mergeValues(values, document);
    }
  };
  for (const { valuesFiles = [], valuesFrom = [], values: written = {} } of layers) {
    for (const path of valuesFiles.map((name) => pathInSource(root, name))) {
      const bytes = tree.get(path);
      if (!bytes) throw new InputError(`valuesFiles: ${path} is not among the files of the Source`);
      addFile(await inputs.decrypted({ path, bytes, confidential: false }));
    }
    for (const source of valuesFrom) {
      const file = await inputs.valuesIn(source, earlier, viewpoint);
      if (file && source.targetPath === undefined) addFile(file);
      if (!file || source.targetPath === undefined) continue;
      const text = Buffer.from(file.bytes).toString();
      if (file.confidential) inputs.secrets.add([text, typedValue(text)]);
      targeted.push([source.targetPath, text, source.literal]);
    }
    values = mergeValues(values, written);
    given.push({ place: "values", values: written });
  }
  for (const [path, text, isLiteral] of targeted)
    values = withValueAt(values, path, isLiteral ? text : typedValue(text));
  return { values, given };
}

/** The chart's files. Only its `values.yaml` files are decrypted, since other files may be for other clusters. */
async function chartIn({ tree, root, inputs }: Material, path: string | undefined): Promise<Tree> {
  const folder = pathInSource(root, path);
  const chart = subtree(tree, folder);
  if (chart.has(CHART_FILE)) {
    const opened = new Map(chart);
    for (const [name, bytes] of chart)
      if (OWN_VALUES.test(name))
        opened.set(
          name,
          (await inputs.decrypted({ path: posix.join(folder, name), bytes, confidential: false })).bytes,
        );
    return opened;
  }
  const others = foldersWith(tree, [CHART_FILE]).map((other) => other || ".");
  const hint = others.length > 0 ? `; it has charts in ${summarize(others)}` : "";
  throw new InputError(`the Source has no ${CHART_FILE} in ${folder || "its top folder"}${hint}`);
}

/** Returns a function that names each document's template. In `crds/`, Helm names only a file's first document. */
function templateNamer(): (document: string) => string {
  let name = "the chart";
  return (document) => {
    name = /^# Source: (.*)$/m.exec(document)?.[1] ?? name;
    return name;
  };
}

/** The CRDs from the chart's `crds/`. Helm installs them before it renders, so the templates must see those kinds. */
function crdsIn(output: string, material: Material): Manifest[] {
  const files = filesOfOutput(output, templateNamer(), material.inputs.secrets);
  const crds = files.filter(({ path }) => /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(path));
  return objectsOfFiles(crds).map(({ object }) => object);
}

function secretValuesIn(found: JsonObject): string[] {
  const secrets = [found, ...listAt(found, "items")].filter((item) => isKind(item as Manifest, kinds.Secret));
  return secrets.flatMap((secret) =>
    Object.values(objectAt(secret, "data")).map((text) => Buffer.from(String(text), "base64").toString()),
  );
}

export const apisOf = ({ version, resources }: Capabilities): string =>
  digest([version, resources.map(apiNameOf).sort()]);

type Chart = { files: Tree; order: Release & Pick<HelmOrder, "values" | "skipSchemaValidation">; material: Material };

async function render({ files, order, material }: Chart, renderer: Renderer, context: ChartContext): Promise<Output> {
  const { secrets } = material.inputs;
  const { mayVary, refuseEncryptedFiles, refuseOutsideSchemas, withPackagedCharts } = await import("./chart-checks.ts");
  const all = await withPackagedCharts(files);
  if (!order.skipSchemaValidation) refuseOutsideSchemas(all);
  const owner = mayVary(all, order.values + stringify(order.set ?? [])) ? context.owner : "";
  const asksForApis = [...all.values()].some((bytes) => Buffer.from(bytes).includes("APIVersions"));
  const objects: HelmOrder["objects"] = {};
  const seen = new Set<string>();
  let { capabilities } = context;
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    const job = {
      program: "helm",
      ...order,
      isUpgrade: context.isUpgrade,
      capabilities,
      objects: { ...objects },
    } as const;
    const result = await renderer({ order: job, files, owner });
    const unseen = result.asked.filter(({ path }) => !seen.has(path));
    for (const { path } of unseen) seen.add(path);
    if (seen.size > MOST_LOOKUPS)
      throw new InputError(`the chart looks up more than the limit of ${MOST_LOOKUPS} objects`);
    const found = await inParallel(unseen, async (lookup) => ({
      path: lookup.path,
      body: await context.lookUp(lookup),
    }));
    for (const { path, body } of found) {
      if (!body) continue;
      objects[path] = body;
      secrets.add(secretValuesIn(body));
    }
    if (found.some(({ body }) => body)) continue;
    const output = outputOf(result, secrets);
    refuseEncryptedFiles(all, output);
    const before = capabilities;
    if (asksForApis) capabilities = withKindsOf(crdsIn(output, material), capabilities);
    if (capabilities.resources.length > before.resources.length) continue;
    const templateOf = templateNamer();
    const nameOf = (document: string): string => `the output of ${templateOf(document)}`;
    return {
      files: filesOfOutput(output, nameOf, secrets),
      readsCluster: seen.size > 0,
      apis: apisOf(context.capabilities),
      isUpgrade: context.isUpgrade,
    };
  }
  throw new InputError(`the chart still looks up new objects after the limit of ${MOST_ROUNDS} rounds`);
}

/** `doubts` gives warnings about the values. It reads all of the chart's text, so only a preview should call it. */
export type ChartRecipe = Recipe<ChartContext> & { doubts: () => Promise<string[]> };

export async function chartRecipe(spec: HelmSpec, release: Release, material: Material): Promise<ChartRecipe> {
  const layers = layersIn<Fields & Pick<HelmSpec, "path">>(spec, material.viewpoint);
  const files = await chartIn(material, layers[0]?.path);
  const { values, given } = await valuesOf(layers, material);
  const order = { ...release, values: formatValues(values), skipSchemaValidation: spec.skipSchemaValidation };
  return {
    identity: [release.release, release.namespace, values, digestOfTree(files)],
    make: (renderer, context) => render({ files, order, material }, renderer, context),
    async doubts() {
      const { withPackagedCharts } = await import("./chart-checks.ts");
      return (await import("./unread-values.ts")).unreadValues(await withPackagedCharts(files), given);
    },
  };
}
