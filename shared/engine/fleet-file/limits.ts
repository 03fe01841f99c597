import { entries, isObject, type Json, type Path } from "../../core/values/json.ts";
import type { FieldError } from "../../core/values/validation.ts";

// The fleet file is limited because every instance holds all of it, and a cluster's values go into its objects.

export const FLEET_LIMITS = { bytes: 16 * 2 ** 20, clusters: 10_000, items: 1000, characters: 65_536 };

/** Reports every string, list and map in a document that is too long, at any depth. */
export function sizeErrors(value: Json | undefined, path: Path = []): FieldError[] {
  const tooLong = (most: number, what: string): FieldError[] => [{ path, message: `is limited to ${most} ${what}` }];
  const { characters, clusters, items } = FLEET_LIMITS;
  if (typeof value === "string") return value.length > characters ? tooLong(characters, "characters") : [];
  const inner = Array.isArray(value) ? [...value.entries()] : isObject(value) ? entries(value) : [];
  const most = path.join() === "clusters" ? clusters : items;
  if (inner.length > most) return tooLong(most, "entries");
  if (inner.some(([key]) => String(key).length > 512)) return tooLong(512, "characters in a key");
  return inner.flatMap(([key, item]) => sizeErrors(item, [...path, key]));
}
