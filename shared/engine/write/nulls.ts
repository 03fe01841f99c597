import { at, entries, isObject, type Json, listAt, textAt } from "../../core/values/json.ts";

/**
 * Drops each `null` from `wanted` where `live` has an object. Charts write `rollingUpdate: null` to remove a field, but
 * server-side apply treats the null as a claim on that object, and keeps it.
 */
export function withoutCoveringNulls<T extends Json>(wanted: T, live: Json | undefined): T {
  if (Array.isArray(wanted)) {
    const counterpart = (item: Json, index: number): Json | undefined => {
      const name = textAt(item, "name");
      return name === undefined ? at(live, index) : listAt(live).find((other) => at(other, "name") === name);
    };
    return wanted.map((item, index) => withoutCoveringNulls(item, counterpart(item, index))) as T;
  }
  if (!isObject(wanted) || !isObject(live)) return wanted;
  const members = entries(wanted)
    .filter(([field, value]) => value !== null || !isObject(at(live, field)))
    .map(([field, value]) => [field, withoutCoveringNulls(value, at(live, field))]);
  return Object.fromEntries(members);
}
