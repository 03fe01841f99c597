import { at, entries, equal, isObject, type Json, type JsonObject } from "../values/json.ts";

/** JSON Merge Patch (RFC 7386). Neither argument is changed; the result may share parts with them. */
export function mergePatch(target: Json | undefined, patch: JsonObject): JsonObject;
export function mergePatch(target: Json | undefined, patch: Json): Json;
export function mergePatch(target: Json | undefined, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const merged = new Map(isObject(target) ? entries(target) : []);
  for (const [key, value] of entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** The smallest merge patch that turns `before` into `after`. */
export function patchBetween(before: JsonObject, after: JsonObject): JsonObject {
  const patch = new Map<string, Json>();
  for (const [key] of entries(before)) if (at(after, key) === undefined) patch.set(key, null);
  for (const [key, value] of entries(after)) {
    const old = at(before, key);
    if (!equal(old, value)) patch.set(key, isObject(old) && isObject(value) ? patchBetween(old, value) : value);
  }
  return Object.fromEntries(patch);
}
