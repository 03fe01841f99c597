import type { Json, JsonObject } from "../../values/json.ts";
import { compareQuantities, parseQuantity } from "../../values/quantity.ts";
import { goDurationMs } from "../../values/time.ts";

/** Parses a flag's text. `earlier` is the value from earlier uses of the same flag. Throws if the text is invalid. */
export type ValueReader = (text: string, earlier: Json | undefined) => Json;

function refuse(cause: string): never {
  throw new Error(cause);
}

export function boolean(text: string): boolean {
  if (/^(1|t|T|true|TRUE|True)$/.test(text)) return true;
  return /^(0|f|F|false|FALSE|False)$/.test(text) ? false : refuse("not a boolean");
}

/** Go reads a leading 0 as octal, and takes 0x, 0o and 0b. */
export function integerOf(bits: number): (text: string) => number | bigint {
  return (text) => {
    const [, sign, digits] =
      /^([-+]?)(0[xX][\da-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9]\d{0,30})$/.exec(text) ??
      refuse("not an integer");
    const value = BigInt(String(digits).replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    if (BigInt.asIntN(bits, value) !== value) refuse("value out of range");
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  };
}

const count = (text: string): number =>
  /^\d{1,9}$/.test(text) ? Number(text) : refuse(`${JSON.stringify(text)} is not a whole number`);
export const verbosity: ValueReader = count;

export const duration: ValueReader = (text) =>
  goDurationMs(text) !== undefined ? text : refuse("not a duration such as 30s");

export const string: ValueReader = (text) => text;

const items = (text: string, separator = ","): string[] => text.split(separator).filter((item) => item !== "");
const earlierList = (earlier: Json | undefined): Json[] => (Array.isArray(earlier) ? earlier : []);

function pair(text: string, separator: string): [string, string] {
  const split = text.indexOf(separator);
  if (split < 0) refuse(`malformed pair, expect string${separator}string`);
  return [text.slice(0, split).trim(), text.slice(split + 1).trim()];
}

/** One line of CSV, so a quoted item may hold a comma. */
export const list: ValueReader = (text, earlier) => {
  if (text === "") return earlierList(earlier);
  const fields = [...`${text},`.matchAll(/(?:"((?:[^"]|"")*)"|([^",]*)),/gy)];
  if (fields.reduce((length, [whole]) => length + whole.length, 0) <= text.length) refuse("a quote is out of place");
  return [...earlierList(earlier), ...fields.map(([, quoted, bare = ""]) => quoted?.replaceAll('""', '"') ?? bare)];
};

export function mapOf(separator: string, value: (text: string) => Json = (text) => text): ValueReader {
  return (text, earlier) => {
    const pairs = items(text).map((item) => pair(item, separator));
    return {
      ...(earlier as JsonObject | undefined),
      ...Object.fromEntries(pairs.map(([key, item]) => [key, value(item)])),
    };
  };
}

export const taints: ValueReader = (text) =>
  items(text).map((item) => {
    const [, key, value, effect] =
      /^([^=:]+)(?:=([^=:]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?$/.exec(item) ??
      refuse(`invalid taint spec: ${item}`);
    return { key, value: value || undefined, effect: effect ?? "" };
  });

export const headers: ValueReader = (text, earlier) => {
  const values = new Map(Object.entries((earlier ?? {}) as JsonObject));
  for (const [key, value] of items(text).map((item) => pair(item, ":")))
    values.set(key, [...earlierList(values.get(key)), value]);
  return Object.fromEntries(values);
};

export const vmodule: ValueReader = (text, earlier) => [
  ...earlierList(earlier),
  ...items(text)
    .map((item) => pair(item, "="))
    .map(([filePattern, level]) => ({ filePattern, verbosity: count(level) })),
];

function reservation(text: string): JsonObject {
  const [node, limits] = pair(text, ":");
  const checked = ([resource, amount]: [string, string]): [string, string] => {
    if (resource !== "memory" && !resource.startsWith("hugepages-"))
      refuse(`unknown memory type ${JSON.stringify(resource)}`);
    if (compareQuantities(parseQuantity(amount), parseQuantity(0)) < 0) refuse(`${amount} is negative`);
    return [resource, amount];
  };
  return { numaNode: count(node), limits: Object.fromEntries(items(limits).map((item) => checked(pair(item, "=")))) };
}

export const reservedMemory: ValueReader = (text, earlier) => [
  ...earlierList(earlier),
  ...items(text, ";").map(reservation),
];
