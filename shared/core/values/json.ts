import { createHash } from "node:crypto";

/** A `bigint` appears only for integers beyond 2^53, so that they keep their digits. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads own members only: a key such as `constructor` or `__proto__` is plain data. */
export function at(value: Json | undefined, ...path: Path): Json | undefined {
  let current = value;
  for (const step of path) {
    if (Array.isArray(current) && typeof step === "number") current = current[step];
    else current = isObject(current) && Object.hasOwn(current, step) ? current[step] : undefined;
  }
  return current;
}

export function textAt(value: Json | undefined, ...path: Path): string | undefined {
  const found = at(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function numberAt(value: Json | undefined, ...path: Path): number | undefined {
  const found = at(value, ...path);
  return typeof found === "number" ? found : undefined;
}

export function listAt(value: Json | undefined, ...path: Path): Json[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function objectAt(value: Json | undefined, ...path: Path): JsonObject {
  const found = at(value, ...path);
  return isObject(found) ? found : {};
}

/** The members that have a value; `undefined` means absent everywhere. */
export function entries(object: JsonObject): [string, Json][] {
  return Object.entries(object).filter((entry): entry is [string, Json] => entry[1] !== undefined);
}

export function without<T>(record: Record<string, T> | undefined, ...keys: string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => !keys.includes(key)));
}

export function equal(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => equal(item, right[index]));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const members = entries(left);
  return members.length === entries(right).length && members.every(([key, value]) => equal(value, at(right, key)));
}

/** Orders by code unit, which unlike `localeCompare` is the same on every machine. */
export function compareText(left: string, right: string): number {
  return left < right ? -1 : left > right ? 1 : 0;
}

/** Returns `undefined` for invalid JSON. It does not throw, because the parser's error would quote the text. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `JSON.stringify` that also writes a `bigint`, as a number. */
export function stringify(value: Json, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const marker = `integer-${digest(value)}:`;
    const marked = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? marker + item : item), indent);
    return marked.replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
  }
}

export function canonical(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isObject(value)) return typeof value === "string" ? JSON.stringify(value) : String(value ?? null);
  const members = entries(value).sort(([left], [right]) => compareText(left, right));
  return `{${members.map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`).join()}}`;
}

/** Hex digits that identify a value whatever the order of its keys. Digests are stored in clusters: keep them stable. */
export function digest(value: Json | undefined, length = 20): string {
  return createHash("sha256").update(canonical(value)).digest("hex").slice(0, length);
}

/** `spec.containers[0].name`, as Kubernetes writes field paths. */
export function formatPath(path: Path): string {
  const step = (part: string | number, index: number): string => {
    if (typeof part === "number" || !/^[\w-]+$/.test(part)) return `[${part}]`;
    return index === 0 ? part : `.${part}`;
  };
  return path.map(step).join("");
}
