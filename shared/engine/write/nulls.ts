import { at, entries, isObject, type Json, listAt, textAt } from "../../core/values/json.ts";

/**
 * `wanted`, without each `null` that stands over an object in `live`. Charts write `rollingUpdate: null` to remove a
 * field, but a server-side apply takes that as a claim on the object, and keeps it.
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
