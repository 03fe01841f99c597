import { existsSync } from "node:fs";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { programFinder } from "../../infra/local/render-programs.ts";
import { chartRecipe } from "../../shared/controllers/stacks/templates/chart.ts";
import { withPackagedCharts } from "../../shared/controllers/stacks/templates/chart-checks.ts";
import { overlayRecipe } from "../../shared/controllers/stacks/templates/overlay.ts";
import type { Located } from "../../shared/core/objects/documents.ts";
import type { SourceFile } from "../../shared/core/objects/files.ts";
import { describe, idOf, isKind } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import type { Capabilities } from "../../shared/core/render/capabilities.ts";
import { plainCluster } from "../../shared/core/render/plain-cluster.ts";
import { type Tree, under } from "../../shared/core/render/tree.ts";
import { sopsFormatOf } from "../../shared/core/sops/detect.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { at, entries, equal, objectAt } from "../../shared/core/values/json.ts";
import { summarize } from "../../shared/core/values/text.ts";
import { completed, type LocalFiles } from "../../shared/operations/render/local-files.ts";
import { type ClusterOptions, connect, loadFleet, pickMember } from "../support/clusters.ts";
import { manifestsOf, readBytes } from "../support/files.ts";
import { type CapabilityOptions, localMaterial, ownRenderer, statedCapabilities } from "../support/renderer.ts";
import { tell } from "../support/terminal.ts";
import { readTree } from "../support/tree.ts";
import { runProgram } from "./programs.ts";

// Renders a chart or an overlay once, for all clusters, with the code that a Stack uses.

export type ChartOptions = ClusterOptions &
  CapabilityOptions & {
    values?: string[];
    set?: string[];
    chartVersion?: string;
    release?: string;
    namespace?: string;
    insecure?: boolean;
    isUpgrade?: boolean;
    skipSchemaValidation?: boolean;
  };

async function refuseEncrypted(file: SourceFile): Promise<SourceFile> {
  if (!sopsFormatOf(file)) return file;
  throw new InputError(
    `${file.path} is encrypted with SOPS, and only a cluster decrypts; push the folder with --files`,
  );
}

export async function buildOverlay(folder: string): Promise<Located[]> {
  const { files, root } = await readTree(folder);
  const { make } = await overlayRecipe({}, localMaterial(files, root, refuseEncrypted));
  return (await make(ownRenderer(), undefined)).files.flatMap(manifestsOf);
}

/** Helm fetches it, since only Helm knows the user's repositories and logins. */
async function pullChart(chart: string, { chartVersion, insecure }: ChartOptions): Promise<LocalFiles> {
  const folder = await mkdtemp(join(tmpdir(), "wakeline-chart-"));
  try {
    const flags = [
      `--destination=${folder}`,
      ...(chartVersion === undefined ? [] : [`--version=${chartVersion}`]),
      ...(insecure && chart.startsWith("oci://") ? ["--plain-http"] : []),
    ];
    const ran = await runProgram(await programFinder(process.env, tell)("helm"), ["pull", ...flags, "--", chart]);
    if (!ran?.ok) throw new InputError(`${chart} is no file or folder, and helm cannot pull it: ${ran?.stderr.trim()}`);
    const [archive = ""] = await readdir(folder);
    return await readTree(join(folder, archive));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function capabilitiesFor(chart: Tree, options: ChartOptions): Promise<Capabilities> {
  if (options.cluster !== undefined) return connect(pickMember(loadFleet(options), options.cluster)).capabilities();
  const stated = statedCapabilities(options);
  if (stated) return stated;
  const plain = plainCluster();
  const asking = [...(await withPackagedCharts(chart))].filter(([, bytes]) =>
    Buffer.from(bytes).includes(".Capabilities"),
  );
  if (asking.length > 0)
    tell(
      `warning: the chart asks what its cluster can do (${summarize(asking.map(([path]) => path))}), and is told of Kubernetes ${plain.version} with no add-on, so objects may be missing. Give --cluster, or --kube-version and --api-versions; or let a Stack render it for each cluster`,
    );
  return plain;
}

/**
 * Refuses Secrets that differ between two renders. Helm has no cluster to look in here, so each push would replace a
 * generated password.
 */
function refuseMadeUp(objects: Located[], again: Located[]): void {
  const secrets = objects.filter(({ object }) => isKind(object, kinds.Secret));
  const madeUp = secrets.flatMap(({ object }) => {
    const twin = again.find((other) => idOf(other.object) === idOf(object))?.object;
    const keys = ["data", "stringData"].flatMap((field) =>
      entries(objectAt(object, field)).flatMap(([key, value]) => (equal(value, at(twin, field, key)) ? [] : [key])),
    );
    return keys.length > 0 ? [`${describe(object)} (${keys.join(", ")})`] : [];
  });
  if (madeUp.length > 0)
    throw new InputError(
      `the chart makes up new values each time for ${summarize(madeUp)}, and each push would replace them; give them as values, or let a Stack render the chart`,
    );
}

export async function renderChart(chart: string, release: string, options: ChartOptions): Promise<Located[]> {
  const { values = [], set, namespace = "default" } = options;
  const local = await (existsSync(chart) ? readTree(chart) : pullChart(chart, options));
  const tree = new Map(under("chart", await completed(local)));
  const valuesFiles = values.map((path, index) => `values/${index + 1}/${basename(path)}`);
  for (const [index, path] of values.entries()) tree.set(valuesFiles[index] ?? "", await readBytes(path));
  const spec = { path: `chart/${local.root}`, valuesFiles, skipSchemaValidation: options.skipSchemaValidation };
  const material = localMaterial(tree, "", refuseEncrypted);
  const { make, doubts } = await chartRecipe(spec, { release, namespace, set }, material);
  for (const doubt of await doubts()) tell(`warning: ${doubt}`);
  const context = {
    capabilities: await capabilitiesFor(local.files, options),
    isUpgrade: options.isUpgrade ?? false,
    lookUp: async () => undefined,
  };
  const renderer = ownRenderer();
  const [first, second] = await Promise.all([
    make(renderer, { ...context, owner: "first" }),
    make(renderer, { ...context, owner: "second" }),
  ]);
  if (first.readsCluster)
    tell("warning: the chart looks up objects in its cluster, and finds none here; let a Stack render it");
  const objects = first.files.flatMap(manifestsOf);
  refuseMadeUp(objects, second.files.flatMap(manifestsOf));
  return objects;
}
