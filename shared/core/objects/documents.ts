import { InputError } from "../values/errors.ts";
import { at, entries, formatPath, type Json, listAt, objectAt, type Path, textAt } from "../values/json.ts";
import { withoutUserKeys } from "../values/text.ts";
import { check, type FieldError, pruneNulls } from "../values/validation.ts";
import { lineFinder, parseYaml, type YamlOptions } from "../values/yaml.ts";
import { type Manifest, manifestSchema } from "./object.ts";

/** An object, and a way to say `file:line` for any of its fields. */
export type Located = { object: Manifest; locate: (path?: Path) => string };

const MOST_ERRORS = 20;

export function toManifest(value: Json, locate: Located["locate"], confidential = false): Manifest {
  const errors: FieldError[] = check(manifestSchema, value).errors ?? [];
  if (errors.length === 0 && !textAt(value, "metadata", "name") && !textAt(value, "metadata", "generateName")) {
    errors.push({ path: ["metadata", "name"], message: "Required value" });
  }
  if (errors.length > 0) {
    const fieldOf = ({ path }: FieldError): string =>
      confidential ? withoutUserKeys(formatPath(path)) : formatPath(path);
    const lineOf = (error: FieldError): string =>
      [locate(error.path), fieldOf(error), error.message].filter(Boolean).join(": ");
    throw new InputError(errors.slice(0, MOST_ERRORS).map(lineOf).join("\n"));
  }
  const [key] =
    entries(objectAt(value, "stringData")).find(([, item]) => item !== null && typeof item !== "string") ?? [];
  // Do not name the key in the message. If a value lacks its quotes, YAML may have parsed part of it as a key.
  if (confidential && key !== undefined && at(value, "kind") === "Secret")
    throw new InputError(`${locate(["stringData", key])}: stringData: each value must be a string; quote it`);
  return pruneNulls(manifestSchema, value) as Manifest;
}

/** The objects of a YAML or JSON stream, with `List`s opened and empty documents skipped. */
export function parseManifests(text: string, source: string, options: YamlOptions = {}): Located[] {
  // Finding line numbers takes a second parse, so do it only for an error.
  let findLine: ReturnType<typeof lineFinder> | undefined;
  const open = (value: Json, document: number, prefix: Path): Located[] => {
    const locate = (path: Path = []): string => {
      findLine ??= lineFinder(text);
      return `${source}:${findLine(document, [...prefix, ...path])}`;
    };
    if (value === null) return [];
    if (textAt(value, "kind")?.endsWith("List") && at(value, "items") !== undefined) {
      return listAt(value, "items").flatMap((item, index) => open(item, document, [...prefix, "items", index]));
    }
    return [{ object: toManifest(value, locate, options.confidential), locate }];
  };
  return parseYaml(text, source, options).flatMap((value, document) => open(value, document, []));
}
