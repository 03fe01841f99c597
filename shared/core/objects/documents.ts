import { InputError } from "../values/errors.ts";
import { at, type Json, listAt, type Path, textAt } from "../values/json.ts";
import { check, type FieldError, formatFieldError, pruneNulls } from "../values/validation.ts";
import { lineFinder, parseYaml } from "../values/yaml.ts";
import { type Manifest, manifestSchema } from "./object.ts";

/** An object, and a way to say `file:line` for any of its fields. */
export type Located = { object: Manifest; locate: (path?: Path) => string };

export function toManifest(value: Json, locate: Located["locate"]): Manifest {
  const errors: FieldError[] = check(manifestSchema, value).errors ?? [];
  if (errors.length === 0 && !textAt(value, "metadata", "name") && !textAt(value, "metadata", "generateName")) {
    errors.push({ path: ["metadata", "name"], message: "Required value" });
  }
  if (errors.length > 0) {
    throw new InputError(errors.map((error) => `${locate(error.path)}: ${formatFieldError(error)}`).join("\n"));
  }
  return pruneNulls(manifestSchema, value) as Manifest;
}

/** The objects of a YAML or JSON stream, with `List`s opened and empty documents skipped. */
export function parseManifests(text: string, source: string): Located[] {
  // Lines cost a second parse, so they are found only for an error.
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
    return [{ object: toManifest(value, locate), locate }];
  };
  return parseYaml(text, source).flatMap((value, document) => open(value, document, []));
}
