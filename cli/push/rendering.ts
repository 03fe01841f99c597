import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { KUSTOMIZATIONS } from "../../shared/controllers/sources/manifest-files.ts";
import { type Located, parseManifests } from "../../shared/core/objects/documents.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { summarize } from "../../shared/core/values/text.ts";
import { readManifests } from "../support/files.ts";
import { UsageError } from "../support/options.ts";
import { tell } from "../support/terminal.ts";
import { type Ran, runProgram } from "./programs.ts";

export type RenderingOptions = {
  filename?: string[];
  recursive?: boolean;
  kustomize?: string;
  chart?: string;
  values?: string[];
  set?: string[];
  chartVersion?: string;
  release?: string;
  namespace?: string;
  insecure?: boolean;
};

function outputOf(program: string, ran: Ran | undefined): Located[] {
  if (!ran) throw new InputError(`${program} is not installed, or not on the PATH`);
  if (!ran.ok) throw new InputError(`${program} failed: ${ran.stderr.trim()}`);
  if (ran.stderr.trim()) tell(ran.stderr.trim());
  // Helm 4 reports on a chart that it pulls from a registry ahead of the manifests.
  return parseManifests(ran.stdout.replace(/^((Pulled|Digest): .*\n)+/, ""), `the output of ${program}`);
}

function helmArguments(chart: string, release: string, options: RenderingOptions): string[] {
  const flag = (name: string, ...values: (string | undefined)[]): string[] =>
    values.flatMap((value) => (value === undefined ? [] : [`--${name}=${value}`]));
  return [
    "template",
    "--include-crds",
    // A Stack never runs them, and charts give them random names, which would make each push a new revision.
    "--skip-tests",
    ...flag("namespace", options.namespace),
    ...flag("version", options.chartVersion),
    ...flag("values", ...(options.values ?? [])),
    ...flag("set", ...(options.set ?? [])),
    ...(options.insecure && chart.startsWith("oci://") ? ["--plain-http"] : []),
    "--",
    release,
    chart,
  ];
}

/** What an artifact lacks is pruned from the clusters, so nothing in a folder is passed over in silence. */
async function checkFolder(path: string, recursive = false): Promise<void> {
  // A path that is no folder, or cannot be read, is for `readManifests` to deal with.
  const entries = await readdir(path, { withFileTypes: true }).catch(() => []);
  const names = entries.map(({ name }) => name);
  if (names.includes("Chart.yaml")) throw new InputError(`${path} is a Helm chart; give it with --chart`);
  if (KUSTOMIZATIONS.some((name) => names.includes(name)))
    throw new InputError(`${path} has a kustomization; give it with -k`);
  const folders = entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith(".")).map(({ name }) => name);
  if (folders.length > 0 && !recursive)
    tell(`warning: ${path}: these folders are left out, since -R is not given: ${summarize(folders)}`);
}

/** The objects that the flags stand for. `name` is the release's, unless the flags give one. */
export async function rendered(options: RenderingOptions, name: string): Promise<Located[]> {
  const { filename, kustomize, chart, release = name.replace(/[^a-z0-9]+/g, "-") } = options;
  for (const path of filename ?? []) await checkFolder(path, options.recursive);
  if (filename) return readManifests(filename, options.recursive);
  if (chart) return outputOf("helm", await runProgram("helm", helmArguments(chart, release, options)));
  if (!kustomize) throw new UsageError("give one of -f, -k and --chart");
  const folder = resolve(kustomize);
  return outputOf(
    "kustomize",
    (await runProgram("kustomize", ["build", folder])) ?? (await runProgram("kubectl", ["kustomize", folder])),
  );
}
