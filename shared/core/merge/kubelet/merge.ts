import { parseApiVersion } from "../../objects/object.ts";
import { InputError } from "../../values/errors.ts";
import { at, type JsonObject, type Path, textAt } from "../../values/json.ts";
import { lineFinder } from "../../values/yaml.ts";
import {
  firstDocument,
  type Layer,
  type LayerFile,
  type Merged,
  mergeLayers,
  readBase,
  readDropIn,
} from "../layers.ts";
import { checkReservations, checkTypes, type Locate, trapWarnings, unknownFieldWarnings } from "./checks.ts";
import { inForce } from "./defaults.ts";
import { flagLayers } from "./flags.ts";
import { differenceWarnings, type Pinning, pinLayer, relativePathWarnings } from "./pin.ts";
import { refuseFatalValues } from "./refusals.ts";

const TYPE = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };
const HINT = `\nEvery file needs these two lines:\n  apiVersion: ${TYPE.apiVersion}\n  kind: ${TYPE.kind}`;

function readTyped(source: LayerFile, read: (source: LayerFile) => Layer, role: "base" | "drop-in"): Layer {
  const { name, text } = source;
  if (text === "") throw new InputError(`kubelet config file "${name}" was empty${HINT}`);
  const layer = read(source);
  const [apiVersion = "", kind] = [textAt(layer.patch, "apiVersion"), textAt(layer.patch, "kind")];
  if (!kind) throw new InputError(`${name}:1: Object 'Kind' is missing${HINT}`);
  if (apiVersion === TYPE.apiVersion && kind === TYPE.kind) return layer;
  const { group, version } = parseApiVersion(apiVersion);
  const cause =
    role === "base"
      ? `no kind "${kind}" is registered for version "${apiVersion}"`
      : `unknown apiVersion/kind: ${group}/${version}, Kind=${kind}`;
  throw new InputError(
    `${name}:${lineFinder(firstDocument(text))(0, [kind === TYPE.kind ? "apiVersion" : "kind"])}: ${cause}${HINT}`,
  );
}

const layerOf = (layers: Layer[], path: Path): Layer | undefined =>
  layers.findLast(({ patch }) => at(patch, ...path) !== undefined);

const patchesOf = (layers: Layer[]): JsonObject[] => layers.map(({ patch }) => patch);

function locator(layers: Layer[], sources: LayerFile[]): Locate {
  const finders = new Map<string, ReturnType<typeof lineFinder>>();
  return (path) => {
    const name = layerOf(layers, path)?.name ?? "the result";
    const source = sources.find((candidate) => candidate.name === name);
    if (!source) return name;
    const find = finders.get(name) ?? lineFinder(firstDocument(source.text));
    finders.set(name, find);
    return `${name}:${find(0, path)}`;
  };
}

export type KubeletOptions = {
  /** Adds the defaults without which a kubelet would read the result differently from the layers. Default `true`. */
  pin?: boolean;
  /** The kubelet is given a folder of drop-ins, even if it is empty. */
  hasFolder?: boolean;
};

/** Merges files and flags into one file that gives a kubelet the same configuration. */
export function mergeKubelet(
  base: LayerFile | undefined,
  dropIns: LayerFile[],
  flags: readonly string[],
  { pin = true, hasFolder }: KubeletOptions = {},
): Merged {
  return mergePinning(pin ? "safe" : "none", { base, dropIns, flags, hasFolder });
}

export type KubeletLayers = { base?: LayerFile; dropIns: LayerFile[]; flags: readonly string[]; hasFolder?: boolean };

export function mergePinning(
  pinning: Pinning,
  { base, dropIns, flags, hasFolder = dropIns.length > 0 }: KubeletLayers,
): Merged {
  const warnings: string[] = [];
  const sources = [...(base ? [base] : []), ...dropIns];
  const fromFlags = flagLayers(flags);
  const baseLayers = base ? [readTyped(base, (source) => readBase(source, warnings), "base")] : [];
  // Check the types after each stage. The kubelet decodes the base alone, so a drop-in cannot fix a wrong type in it.
  // Likewise, a flag cannot fix a wrong type in a file.
  checkTypes(mergeLayers(baseLayers), locator(baseLayers, sources));
  const files = [...baseLayers, ...dropIns.map((source) => readTyped(source, readDropIn, "drop-in"))];
  checkTypes(mergeLayers(files), locator(files, sources));

  const given = [...files, ...fromFlags];
  const plain = mergeLayers(given);
  const locate = locator(given, sources);
  checkReservations(plain, locate);
  const config = inForce({
    base: base && mergeLayers(baseLayers),
    dropIns: hasFolder ? patchesOf(files.slice(baseLayers.length)) : undefined,
    flags: patchesOf(fromFlags),
  });
  refuseFatalValues(config, (path) => layerOf(given, path) && locate(path));

  const pins = pinning === "none" ? [] : [pinLayer(config, plain, pinning)];
  const layers = [...given, ...pins.filter(({ patch }) => Object.keys(patch).length > 0)];
  const document = mergeLayers(layers);
  warnings.push(
    ...unknownFieldWarnings(plain, locate),
    ...trapWarnings(plain, config, base !== undefined),
    ...differenceWarnings(config, document),
    ...relativePathWarnings(plain, given.slice(baseLayers.length)),
  );
  return { document: { ...TYPE, ...document }, layers, warnings };
}
