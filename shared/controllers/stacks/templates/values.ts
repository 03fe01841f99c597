import { InputError } from "../../../core/values/errors.ts";
import {
  at,
  entries,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  type Path,
  stringify,
} from "../../../core/values/json.ts";

// How a chart's values are put together. Helm gets the result as one file.

/** The largest list index. Helm refuses a larger one too. */
const MOST_INDEX = 65_536;

/** Merges values as Helm merges values files. A null stays, since it must still remove the chart's default. */
export function mergeValues(under: JsonObject, over: JsonObject): JsonObject {
  const merged = entries(over).map(([key, value]): [string, Json] => {
    const before = at(under, key);
    return [key, isObject(before) && isObject(value) ? mergeValues(before, value) : value];
  });
  return Object.fromEntries([...entries(under), ...merged]);
}

/** JSON for Helm, which reads it as YAML. Characters that YAML refuses or takes for line breaks are escaped. */
export const formatValues = (values: JsonObject): string =>
  stringify(values).replace(
    /[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** Splits a path such as `a.b[0].c\.d` into its steps. */
function stepsOf(targetPath: string): Path {
  if (!/^(\\.|[^\\.[\]])+(\[\d+\])*(\.(\\.|[^\\.[\]])+(\[\d+\])*)*$/.test(targetPath))
    throw new InputError(`the targetPath ${targetPath} is not of the form a.b[0].c`);
  return [...targetPath.matchAll(/\[(\d+)\]|(?:\\.|[^\\.[\]])+/g)].map(([name, index]) => {
    if (Number(index) > MOST_INDEX)
      throw new InputError(`the targetPath ${targetPath} has an index above ${MOST_INDEX}`);
    return index === undefined ? name.replace(/\\(.)/g, "$1") : Number(index);
  });
}

function scalarOf(text: string): Json {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if (/^null$/i.test(text)) return null;
  // Keep a number of more than six digits, such as an account id, as text. A template would print it as 1.2e+11.
  return /^(0|-?[1-9]\d{0,5})$/.test(text) ? Number(text) : text;
}

/** Parses a value as Helm's `--set` does, except that commas and backslashes are literal. A quoted value stays text. */
export function typedValue(text: string): Json {
  if (/^(".*"|'.*')$/s.test(text)) return text.slice(1, -1);
  return /^\{[^"]*\}$/.test(text) ? (text.slice(1, -1).match(/[^,]+/g) ?? []).map(scalarOf) : scalarOf(text);
}

export function withValueAt(values: JsonObject, targetPath: string, value: Json): JsonObject {
  const set = (within: Json | undefined, [step, ...rest]: Path): Json => {
    if (step === undefined) return value;
    const inner = set(at(within, step), rest);
    if (typeof step === "string") return { ...objectAt(within), [step]: inner };
    const items = listAt(within);
    return Array.from({ length: Math.max(items.length, step + 1) }, (_, index) =>
      index === step ? inner : (items[index] ?? null),
    );
  };
  return objectAt(set(values, stepsOf(targetPath)));
}
