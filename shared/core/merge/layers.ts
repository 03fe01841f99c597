import { InputError } from "../values/errors.ts";
import { at, compareText, entries, isObject, type Json, type JsonObject, type Path } from "../values/json.ts";
import { parseYaml, type YamlOptions } from "../values/yaml.ts";
import { mergePatch } from "./merge-patch.ts";

/** A file, or a key of a ConfigMap. */
export type LayerFile = { name: string; text: string };

/** A merge patch, and where it came from. */
export type Layer = { name: string; patch: JsonObject };

export type Merged = { document: JsonObject; layers: Layer[]; warnings: string[] };

export function mergeLayers(layers: Layer[]): JsonObject {
  return layers.reduce<JsonObject>((document, { patch }) => mergePatch(document, patch), {});
}

/** The text of the first YAML document. The rest is never parsed, so an error there cannot fail the merge. */
export function firstDocument(text: string): string {
  const content = text.search(/^(?!---[ \t]*(#.*)?$)[ \t]*[^\s#%]/m);
  const end = content < 0 ? -1 : text.slice(content).search(/[\r\n](---|\.\.\.)(\s|$)/);
  return end < 0 ? text : text.slice(0, content + end + 1);
}

function readLayer({ name, text }: LayerFile, options: YamlOptions): Layer {
  const patch = parseYaml(firstDocument(text), name, options).find((document) => document !== null) ?? {};
  if (!isObject(patch)) throw new InputError(`${name}:1: a layer must be a map of fields`);
  return { name, patch };
}

/** A key given twice is an error in a drop-in, and only a warning in the base. */
export function readBase(source: LayerFile, warnings: string[]): Layer {
  const layer = readLayer(source, { duplicateKeys: "last-wins" });
  try {
    readLayer(source, { duplicateKeys: "refuse" });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    warnings.push(`${error.message}; the last value counts`);
  }
  return layer;
}

export const readDropIn = (source: LayerFile): Layer => readLayer(source, { duplicateKeys: "refuse" });

/** Merges documents of any kind, without checking their content. */
export function mergeGeneric(base: LayerFile | undefined, dropIns: LayerFile[]): Merged {
  const warnings: string[] = [];
  const layers = [...(base ? [readBase(base, warnings)] : []), ...dropIns.map(readDropIn)];
  return { document: mergeLayers(layers), layers, warnings };
}

export function withSortedKeys<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(withSortedKeys) as T;
  if (!isObject(value)) return value;
  const sorted = entries(value).sort(([left], [right]) => compareText(left, right));
  return Object.fromEntries(sorted.map(([key, item]) => [key, withSortedKeys(item)])) as T;
}

export type Setting = { layer: string; value: Json };

/** `value` is `null` for a field that a layer removed. `overrode` starts with the latest. */
export type Origin = Setting & { path: Path; overrode: Setting[] };

function leaves(value: Json, path: string[]): string[][] {
  const members = isObject(value) ? entries(value) : [];
  return members.length > 0 ? members.flatMap(([key, item]) => leaves(item, [...path, key])) : [path];
}

/** For each field that any layer set: its final value, the layer that decided it, and what that overrode. */
export function explainLayers(layers: Layer[]): Origin[] {
  const origins = new Map<string, Origin>();
  let document: JsonObject = {};
  for (const { name: layer, patch } of layers) {
    const before = document;
    document = mergePatch(document, patch);
    const record = (path: string[], value: Json): void => {
      const previous = origins.get(JSON.stringify(path));
      // A map flag removes the map and then sets it. Show that as one step.
      const isOwnRemoval = previous?.layer === layer && previous.value === null;
      const overrode = previous
        ? [...(isOwnRemoval ? [] : [{ layer: previous.layer, value: previous.value }]), ...previous.overrode]
        : [];
      origins.set(JSON.stringify(path), { path, layer, value, overrode });
    };
    for (const path of leaves(patch, []).filter(({ length }) => length > 0)) {
      const [old, value] = [at(before, ...path), at(document, ...path)];
      if (isObject(old) && isObject(value)) continue;
      if (isObject(old))
        for (const inner of leaves(old, path).filter(({ length }) => length > path.length)) record(inner, null);
      if (value !== undefined || (old !== undefined && (!isObject(old) || entries(old).length === 0)))
        record(path, value ?? null);
    }
  }
  const stillHolds = ({ path, value }: Origin): boolean => {
    const final = at(document, ...path);
    return value === null
      ? final === undefined
      : final !== undefined && !(isObject(final) && entries(final).length > 0);
  };
  return [...origins.values()]
    .filter(stillHolds)
    .sort((left, right) => compareText(left.path.join("\0"), right.path.join("\0")));
}
