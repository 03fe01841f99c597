import { filesOfBundle } from "../../../core/objects/bundle.ts";
import type { SourceFile } from "../../../core/objects/files.ts";
import { kustomizationIn, neededBy } from "../../../core/render/kustomization.ts";
import { patternOf } from "../../../core/render/placeholders.ts";
import {
  CHART_FILE,
  foldersOf,
  foldersWith,
  isWithin,
  pathFrom,
  type Tree,
  treeOfFiles,
} from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import { formatPath } from "../../../core/values/json.ts";
import type { Fetched } from "../../../sdk/sources.ts";
import type { HelmSpec, KustomizeSpec, StackEntry } from "./schema.ts";

// Finds the files of a Source that an entry may need in any cluster. A rollout sends only those, so a commit that
// changes other files makes no new revision.

/** The paths that match `path`, in which a placeholder matches any text. */
function matching(paths: Iterable<string>, folder: string, path: string | undefined): string[] {
  const wanted = pathFrom(folder, path);
  const pattern = wanted === undefined ? undefined : patternOf(wanted);
  return [...paths].filter((one) => pattern?.test(one));
}

function forChart({ path, overrides = [], ...own }: HelmSpec, tree: Tree, root: string): string[] {
  const charts = matching(foldersWith(tree, [CHART_FILE]), root, path);
  if (charts.length === 0) return [];
  const values = [own, ...overrides].flatMap(({ valuesFiles = [] }) => valuesFiles);
  return [
    ...[...tree.keys()].filter((file) => charts.some((chart) => isWithin(file, chart))),
    ...values.flatMap((file) => matching(tree.keys(), root, file)),
  ];
}

/**
 * The overlay for a cluster for which no override names one. There is no default if overrides name overlays and the top
 * folder has no kustomization, since building that folder would combine all of the overlays.
 */
export function defaultPath({ path, overrides = [] }: KustomizeSpec, tree: Tree, root: string): string | undefined {
  const isLeftToOverrides = overrides.some((layer) => layer.path !== undefined) && !kustomizationIn(tree, root);
  return path ?? (isLeftToOverrides ? undefined : "");
}

function forOverlay(spec: KustomizeSpec, tree: Tree, root: string): string[] {
  const { overrides = [], ...own } = spec;
  const folders = foldersOf(tree);
  const paths = [defaultPath(spec, tree, root), ...overrides.map(({ path }) => path)].flatMap((path) => path ?? []);
  const tops = paths.flatMap((path) => matching(folders, root, path));
  const components = [own, ...overrides].flatMap((layer) => layer.components ?? []);
  return neededBy(tree, [
    ...tops,
    ...tops.flatMap((top) => components.flatMap((path) => matching(folders, top, path))),
  ]);
}

export function filesFor({
  source: { helm, kustomize = {} },
  bundle,
  root = "",
  path,
}: Fetched<StackEntry>): SourceFile[] {
  const files = bundle ? filesOfBundle(bundle) : [];
  const tree = treeOfFiles(files);
  const needed = new Set(helm ? forChart(helm, tree, root) : forOverlay(kustomize, tree, root));
  const place = pathFrom(root, (helm ?? kustomize).path) || "its top folder";
  if (needed.size === 0)
    throw new InputError(`${formatPath(path)}: the Source has no ${helm ? CHART_FILE : "manifests"} in ${place}`);
  return files.filter((file) => needed.has(file.path)).map((file) => ({ ...file, isAside: true }));
}
