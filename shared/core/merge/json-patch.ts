import { at, entries, equal, isObject, type Json } from "../values/json.ts";

export type Operation = { op: "add" | "replace"; path: string; value: Json } | { op: "remove"; path: string };

const pointer = (parent: string, key: string): string => `${parent}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;

/** The operations that change parts of a value, or `undefined` if the whole value must be replaced. */
function within(before: Json | undefined, after: Json, path: string): Operation[] | undefined {
  if (equal(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return after.flatMap(
      (value, index): Operation[] =>
        within(before[index], value, `${path}/${index}`) ?? [{ op: "replace", path: `${path}/${index}`, value }],
    );
  }
  if (!isObject(before) || !isObject(after)) return undefined;
  const removed = entries(before).filter(([key]) => at(after, key) === undefined);
  return [
    ...removed.map(([key]): Operation => ({ op: "remove", path: pointer(path, key) })),
    // On an object's member, `add` also replaces.
    ...entries(after).flatMap(
      ([key, value]): Operation[] =>
        within(at(before, key), value, pointer(path, key)) ?? [{ op: "add", path: pointer(path, key), value }],
    ),
  ];
}

/** The JSON Patch (RFC 6902) that turns `before` into `after` and mentions nothing else. */
export function jsonPatchBetween(before: Json, after: Json): Operation[] {
  return within(before, after, "") ?? [{ op: "replace", path: "", value: after }];
}
