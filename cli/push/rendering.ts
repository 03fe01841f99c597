import { readdir } from "node:fs/promises";
import { basename, extname, join, posix } from "node:path";
import { mayBeManifest } from "../../shared/controllers/sources/manifest-files.ts";
import type { Located } from "../../shared/core/objects/documents.ts";
import type { SourceFile } from "../../shared/core/objects/files.ts";
import { CHART_FILE, foldersWith, isWithin, KUSTOMIZATIONS, type Tree } from "../../shared/core/render/tree.ts";
import { sopsFormatOf } from "../../shared/core/sops/detect.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { summarize } from "../../shared/core/values/text.ts";
import { manifestsOf, readFiles } from "../support/files.ts";
import { UsageError } from "../support/options.ts";
import { readTree } from "../support/tree.ts";
import { buildOverlay, type ChartOptions, renderChart } from "./templates.ts";

export type RenderingOptions = ChartOptions & {
  filename?: string[];
  recursive?: boolean;
  kustomize?: string;
  chart?: string;
  files?: string;
};

/**
 * `objects` go into one file of the artifact, and `files` go in unchanged. `inFiles` are the objects found in `files`.
 */
export type Content = { objects: Located[]; files?: Tree; inFiles?: Located[] };

/**
 * Refuses a folder that would be pushed only in part, because whatever an artifact lacks is pruned from the clusters.
 */
async function checkFolder(path: string, recursive = false): Promise<void> {
  // Ignore a path that is not a readable folder. Reading the files later deals with it.
  const found = await readdir(path, { withFileTypes: true }).catch(() => []);
  const names = found.map(({ name }) => name);
  if (names.includes(CHART_FILE))
    throw new InputError(`${path} is a Helm chart; give it with --files, or render it with --chart`);
  if (KUSTOMIZATIONS.some((name) => names.includes(name)))
    throw new InputError(`${path} has a kustomization; give it with --files, or build it with -k`);
  if (recursive) return;
  const leftOut: string[] = [];
  for (const { name } of found.filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))) {
    const files = await readdir(join(path, name), { recursive: true }).catch(() => []);
    if (files.some((file) => /\.(ya?ml|json)$/i.test(file))) leftOut.push(name);
  }
  if (leftOut.length > 0)
    throw new InputError(
      `${path}: what these folders hold would be left out, and so pruned: ${summarize(leftOut)}. Give -R, or name the files`,
    );
}

/** Reads the `-f` files. Encrypted ones are kept byte for byte, because rewriting them would break their checksum. */
async function readGiven(paths: string[], recursive?: boolean): Promise<Content> {
  for (const path of paths) await checkFolder(path, recursive);
  const all = await readFiles(paths, recursive);
  const encrypted = all.filter(sopsFormatOf);
  const nameOf = (path: string, index: number): string =>
    `encrypted/${index + 1}-${basename(path, extname(path))}.yaml`;
  return {
    objects: all.filter((file) => !encrypted.includes(file)).flatMap(manifestsOf),
    files: new Map(encrypted.map(({ path, bytes }, index) => [nameOf(path, index), bytes])),
  };
}

/** The objects in a file, or none if it is not a manifest, such as a template or a values file. */
function objectsShownBy(file: SourceFile): Located[] {
  try {
    return mayBeManifest(basename(file.path)) && !sopsFormatOf(file) ? manifestsOf(file) : [];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

async function readUnrendered(folder: string): Promise<Content> {
  const local = await readTree(folder);
  if (local.root !== "")
    throw new InputError(
      `${folder} refers to files outside itself; push a folder that has them all, and name this one in the Stack's path`,
    );
  const charts = foldersWith(local.files, [CHART_FILE]);
  const inFiles = [...local.files]
    .filter(([path]) => !charts.some((chart) => isWithin(path, posix.join(chart, "templates"))))
    .flatMap(([path, bytes]) => objectsShownBy({ path, bytes, confidential: true }));
  return { objects: [], files: local.files, inFiles };
}

/** The content that the flags select. `name` is the default Helm release name. */
export async function rendered(options: RenderingOptions, name: string): Promise<Content> {
  const { filename, kustomize, chart, files, release = name.replace(/[^a-z0-9]+/g, "-") } = options;
  if (filename) return readGiven(filename, options.recursive);
  if (files) return readUnrendered(files);
  if (chart) return { objects: await renderChart(chart, release, options) };
  if (kustomize) return { objects: await buildOverlay(kustomize) };
  throw new UsageError("give one of -f, -k, --chart and --files");
}
