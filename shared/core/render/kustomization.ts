import { posix } from "node:path";
import { sopsFormatOf } from "../sops/detect.ts";
import { Allowance } from "../values/allowance.ts";
import { InputError } from "../values/errors.ts";
import { compareText, entries, formatPath, isObject, type Json, type Path } from "../values/json.ts";
import { shorten } from "../values/text.ts";
import { decodeText, formatYamlStream, lineFinder, parseYaml } from "../values/yaml.ts";
import { CHART_FILE, foldersOf, isWithin, KUSTOMIZATIONS, pathFrom, type Tree } from "./tree.ts";

// Keeps Kustomize off the network. It fetches any URL that appears in place of a file, and has no flag to stop that. So
// it gets only the files that an overlay needs. Each kustomization is rewritten first, with every reference checked and
// turned into a plain relative path.

/** What a field refers to. An `inline` one may hold YAML in place of a path. */
type Role = "resource" | "file" | "inline" | "keyed" | "plugin";

/** The role of each field, by its path without list indexes. Paths are in lower case, since Kustomize ignores case. */
const KUSTOMIZATION_ROLES: Record<string, Role> = {
  resources: "resource",
  bases: "resource",
  components: "resource",
  crds: "file",
  configurations: "file",
  "openapi.path": "file",
  "patches.path": "file",
  "patchesjson6902.path": "file",
  patchesstrategicmerge: "inline",
  "replacements.path": "file",
  ...Object.fromEntries(
    ["configmapgenerator", "secretgenerator"].flatMap((generator) => [
      [`${generator}.files`, "keyed"],
      [`${generator}.envs`, "file"],
      [`${generator}.env`, "file"],
    ]),
  ),
  generators: "plugin",
  transformers: "plugin",
  validators: "plugin",
};

/** The same for the settings of Kustomize's built-in generators and transformers. */
const PLUGIN_ROLES: Record<string, Role> = {
  path: "file",
  paths: "inline",
  files: "keyed",
  envs: "file",
  env: "file",
  targetfilepath: "file",
  "replacements.path": "file",
};

const CHART_FIELDS = ["helmcharts", "helmglobals", "helmchartinflationgenerator"];

const MOST_DEPTH = 64;

/** Folds case as Go does, where the long s (U+017F) also matches an s. */
const folded = (name: string): string => name.toUpperCase().toLowerCase();

type Place = { folder: string; where: (path: Path) => string };

export const kustomizationIn = (tree: Tree, folder: string): string | undefined =>
  KUSTOMIZATIONS.map((name) => posix.join(folder, name)).find((path) => tree.has(path));

/** Collects the files that an overlay is built from. */
export class Overlay {
  /** The files to give to Kustomize, by path. */
  readonly files = new Map<string, Uint8Array>();
  /** The paths of the files that a generator reads, which need not be YAML. */
  readonly data = new Set<string>();
  private readonly folders: Set<string>;
  private readonly begun: string[] = [];
  private readonly done = new Set<string>();
  private readonly allowance = new Allowance();

  constructor(private readonly tree: Tree) {
    this.folders = foldersOf(tree);
  }

  hasFolder = (folder: string): boolean => this.folders.has(folder);

  /** Adds a folder and all that its kustomization refers to. If it has none, one is generated from its manifests. */
  take(folder: string): void {
    if (this.begun.includes(folder) || this.begun.length > MOST_DEPTH)
      throw new InputError(
        `${folder || "."}: the kustomizations refer to each other in a circle, or ${MOST_DEPTH} deep`,
      );
    if (this.done.has(folder)) return;
    this.begun.push(folder);
    const path = kustomizationIn(this.tree, folder);
    try {
      if (path) this.rewrite(path, folder, (document, place) => this.kustomization(document, place));
      else this.generate(folder);
    } finally {
      this.begun.pop();
    }
    this.done.add(folder);
  }

  private generate(folder: string): void {
    const checked = this.kustomization(
      { resources: this.manifestsBelow(folder) },
      { folder, where: () => folder || "." },
    );
    this.files.set(posix.join(folder, "kustomization.yaml"), Buffer.from(formatYamlStream([checked])));
  }

  private manifestsBelow(top: string): string[] {
    const resourceFor = (path: string): string[] => {
      const steps = posix.relative(`/${top}`, `/${path}`).split("/");
      if (steps.some((step) => step.startsWith("."))) return [];
      for (let depth = 0; depth < steps.length; depth++) {
        const inner = steps.slice(0, depth).join("/");
        if (depth > 0 && kustomizationIn(this.tree, posix.join(top, inner))) return [inner];
        const chart = posix.join(top, inner, CHART_FILE);
        const bytes = this.tree.get(chart);
        if (!bytes) continue;
        // Include the chart file, so that rendering these files later fails in the same way instead of building a part.
        this.files.set(chart, bytes);
        throw new InputError(`${posix.join(top, inner)} is a Helm chart, which needs an entry with helm`);
      }
      // JSON files are often some tool's settings.
      const isJson = /\.json$/i.test(path) && Buffer.from(this.tree.get(path) ?? []).includes('"apiVersion"');
      return isJson || /\.ya?ml$/i.test(path) ? [steps.join("/")] : [];
    };
    const paths = [...this.tree.keys()].filter((path) => isWithin(path, top));
    return [...new Set(paths.flatMap(resourceFor))].sort(compareText);
  }

  private rewrite(path: string, folder: string, check: (document: Json, place: Place) => Json): void {
    const bytes = this.tree.get(path) ?? new Uint8Array();
    // Include the file even if the check fails, so that rendering these files later fails in the same way.
    if (!this.files.has(path)) this.files.set(path, bytes);
    if (sopsFormatOf({ path, bytes }))
      throw new InputError(
        `${path} is encrypted with SOPS; keep it plain, and move its secrets to a file that it names`,
      );
    const text = decodeText(bytes, path);
    const documents = parseYaml(text, path, { allowance: this.allowance }).flatMap((document, index) =>
      document === null
        ? []
        : [check(document, { folder, where: (field) => `${path}:${lineFinder(text)(index, field)}` })],
    );
    this.files.set(path, Buffer.from(formatYamlStream(documents)));
  }

  private kustomization(document: Json, place: Place): Json {
    const chart = Object.keys(isObject(document) ? document : {}).find((name) => CHART_FIELDS.includes(folded(name)));
    if (chart)
      throw new InputError(`${place.where([chart])}: ${chart} would fetch a chart; give it an entry with helm`);
    return this.checked(document, [], KUSTOMIZATION_ROLES, place);
  }

  private plugin(document: Json, place: Place): Json {
    if (
      isObject(document) &&
      document.apiVersion === "builtin" &&
      /^(?!Helm).*(Transformer|Generator)$/.test(String(document.kind))
    )
      return this.checked(document, [], PLUGIN_ROLES, place);
    throw new InputError(
      `${place.where([])}: only Kustomize's built-in generators and transformers run, and no plugin`,
    );
  }

  private checked(value: Json, path: Path, roles: Record<string, Role>, place: Place): Json {
    if (Array.isArray(value)) return value.map((item, index) => this.checked(item, [...path, index], roles, place));
    if (isObject(value))
      return Object.fromEntries(
        entries(value).map(([key, item]) => [key, this.checked(item, [...path, key], roles, place)]),
      );
    const field = folded(path.filter((step) => typeof step === "string").join("."));
    const role = Object.hasOwn(roles, field) ? roles[field] : undefined;
    return role && value !== null && value !== "" ? this.reference(String(value), role, path, place) : value;
  }

  private reference(text: string, role: Role, field: Path, place: Place): string {
    const where = (): string => `${place.where(field)}: ${formatPath(field)}`;
    // Text that has a line break or starts with a bracket is inline YAML. It cannot be a URL.
    if ((role === "inline" || role === "plugin") && /\n|^\s*[{[]/.test(text)) {
      const documents = parseYaml(text, where(), { allowance: this.allowance }).filter((one) => one !== null);
      if (!documents.every(isObject)) throw new InputError(`${where()}: it is neither a path nor an object`);
      const inner = { ...place, where };
      // Append a line break. Kustomize may still try the text as a path, and no file's name ends in one.
      return role === "plugin" ? formatYamlStream(documents.map((one) => this.plugin(one, inner))) : `${text}\n`;
    }
    const key = role === "keyed" ? text.slice(0, text.indexOf("=") + 1) : "";
    const written = text.slice(key.length);
    const path = written.startsWith("/") ? undefined : pathFrom(place.folder, written);
    const refuse = (cause: string): never => {
      throw new InputError(`${where()}: ${shorten(written.replace(/\/\/[^/]*@/, "//"), 200)} ${cause}`);
    };
    const isHere = path !== undefined && (this.tree.has(path) || this.folders.has(path));
    if (!isHere && /^[\w+.-]+::?\/\/|^[\w-]+@|^(git::|gh:|github\.com[/:])/i.test(written))
      refuse("is remote, and nothing is fetched while rendering; copy it into the repository, or give it a Source");
    if (path === undefined) return refuse("lies outside the files of the Source");
    const bytes = this.tree.get(path);
    if (bytes && role === "plugin") this.rewrite(path, place.folder, (one, inner) => this.plugin(one, inner));
    else if (bytes) this.files.set(path, this.files.get(path) ?? bytes);
    else if (!isHere) refuse("is not among the files of the Source");
    else if (role === "resource") this.take(path);
    else refuse("is a folder, where only a file is allowed");
    if (role === "keyed" || /envs?$/i.test(String(field.findLast((step) => typeof step === "string"))))
      this.data.add(path);
    return `${key}./${posix.relative(`/${place.folder}`, `/${path}`)}`;
  }
}

/** The files that the overlays in these folders need. Input errors are ignored here; rendering reports them. */
export function neededBy(tree: Tree, folders: readonly string[]): string[] {
  const overlay = new Overlay(tree);
  for (const folder of folders) {
    try {
      overlay.take(folder);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  return [...overlay.files.keys()].filter((path) => tree.has(path));
}
