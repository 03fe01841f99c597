import { posix } from "node:path";
import * as z from "zod";
import { checkObjectCount, objectsOfFiles, type SourceFile } from "../../core/objects/files.ts";
import { describe } from "../../core/objects/object.ts";
import { neededBy } from "../../core/render/kustomization.ts";
import { CHART_FILE, foldersWith, isWithin, KUSTOMIZATIONS } from "../../core/render/tree.ts";
import { sopsFormatOf } from "../../core/sops/detect.ts";
import { Allowance } from "../../core/values/allowance.ts";
import { InputError } from "../../core/values/errors.ts";
import { compareText, stringify } from "../../core/values/json.ts";
import { decodeText, parseYaml } from "../../core/values/yaml.ts";
import type { Files } from "./remote.ts";

// Which of the fetched files a Source keeps, and which of those are manifests. Nothing is rendered here.

const MOST_DEPTH = 32;
const REQUEST_LIMIT_BYTES = 3 * 2 ** 20;

/** A kustomization that only lists files. It says which files to read, and needs no Kustomize. */
const plainListSchema = z.strictObject({
  apiVersion: z.string().optional(),
  kind: z.literal("Kustomization").optional(),
  metadata: z.unknown().optional(),
  resources: z.array(z.string()),
});

export const cleanPath = (path = ""): string => posix.join("/", path).replace(/^\/|\/$/g, "");

export const mayBeManifest = (name: string): boolean => /\.(ya?ml|json)$/i.test(name) || KUSTOMIZATIONS.includes(name);

class Selection {
  private readonly folders = new Map<string, Set<string>>();
  private readonly seen = new Set<string>();
  readonly chosen: string[] = [];
  /** A chart or a kustomization was found that needs Helm or Kustomize, so `chosen` is incomplete. */
  needsProgram = false;

  constructor(private readonly files: Files) {
    for (const file of files.keys()) {
      const parts = file.split("/");
      if (parts.length > MOST_DEPTH) throw new InputError(`the folders are nested beyond the limit of ${MOST_DEPTH}`);
      parts.forEach((name, depth) => {
        const folder = parts.slice(0, depth).join("/");
        this.folders.set(folder, (this.folders.get(folder) ?? new Set()).add(name));
      });
    }
  }

  has = (path: string): boolean => this.files.has(path) || this.folders.has(path);

  take(path: string): void {
    if (this.seen.has(path)) return;
    this.seen.add(path);
    const names = this.folders.get(path);
    if (!names) return void this.chosen.push(path);
    this.needsProgram ||= names.has(CHART_FILE);
    if (this.needsProgram) return;
    const list = KUSTOMIZATIONS.find((name) => names.has(name));
    for (const next of list ? this.listedIn(path, list) : this.foundIn(path, names)) this.take(next);
  }

  private foundIn(folder: string, names: Set<string>): string[] {
    return [...names]
      .filter((name) => !name.startsWith("."))
      .sort(compareText)
      .map((name) => posix.join(folder, name))
      .filter((path) => this.folders.has(path) || this.isManifest(path));
  }

  /** A JSON file counts only if it mentions `apiVersion`, since JSON files are often some tool's settings. */
  private isManifest(path: string): boolean {
    if (!/\.json$/i.test(path)) return mayBeManifest(path);
    return decodeText(this.files.get(path) ?? new Uint8Array(), path).includes('"apiVersion"');
  }

  private listedIn(folder: string, name: string): string[] {
    const path = posix.join(folder, name);
    const text = decodeText(this.files.get(path) ?? new Uint8Array(), path);
    const [document] = parseYaml(text, path, { confidential: true, allowance: new Allowance() });
    const listed = plainListSchema
      .safeParse(document)
      .data?.resources.map((item) => posix.join(folder, item).replace(/\/$/, ""));
    if (listed?.every(this.has)) return listed;
    this.needsProgram = true;
    return [];
  }
}

/**
 * Refuses content that no Stack could hold. It also refuses content with no object, which would mean "remove
 * everything".
 */
function checkManifests(files: SourceFile[], path: string | undefined): void {
  const readable = files.filter((file) => !sopsFormatOf(file));
  const objects = objectsOfFiles(readable.map((file) => ({ ...file, confidential: true })));
  if (objects.length === 0 && readable.length === files.length)
    throw new InputError(`the content has no object${path ? ` under the path ${path}` : ""}`);
  checkObjectCount(objects, "the content");
  const oversized = objects.find(({ object }) => stringify(object).length > REQUEST_LIMIT_BYTES);
  if (oversized)
    throw new InputError(
      `${oversized.locate()}: ${describe(oversized.object)} is larger than the API server's limit of 3 MiB`,
    );
}

/** The files that Helm or Kustomize may be asked to read. Any YAML or JSON file may hold values. */
function filesForPrograms(files: Files): string[] {
  const [charts = [], overlays = []] = [[CHART_FILE], KUSTOMIZATIONS].map((names) => foldersWith(files, names));
  if (charts.length + overlays.length === 0) return [];
  const named = new Set(neededBy(files, overlays));
  return [...files.keys()].filter(
    (file) => named.has(file) || mayBeManifest(posix.basename(file)) || charts.some((chart) => isWithin(file, chart)),
  );
}

/** The manifests under `path`, in order of file name, and then the files for Helm and Kustomize, flagged `isAside`. */
export function filesToKeep(files: Files, path?: string): SourceFile[] {
  const selection = new Selection(files);
  if (selection.has(cleanPath(path))) selection.take(cleanPath(path));
  const fileAt = (file: string): SourceFile => ({
    path: file,
    bytes: files.get(file) ?? new Uint8Array(),
    confidential: false,
  });
  const chosen = new Set(selection.needsProgram ? [] : selection.chosen);
  const manifests = [...chosen].map(fileAt);
  if (!selection.needsProgram) checkManifests(manifests, path);
  const aside = filesForPrograms(files).filter((file) => !chosen.has(file));
  const allowance = new Allowance();
  for (const file of [...chosen, ...aside]) allowance.spend({ bytes: files.get(file)?.length }, () => file);
  return [...manifests, ...aside.sort(compareText).map((file) => ({ ...fileAt(file), isAside: true }))];
}
