import { at, entries, equal, isObject, type Json, type Path, textAt } from "./json.ts";

/** A list item that has a name appears in `path` as `name=<name>`, so that the path survives reordering. */
export type FieldChange = { path: Path; before: Json | undefined; after: Json | undefined };

/** Indexes a list by name. Returns `undefined` unless every item has a unique name. */
function byName(list: Json | undefined): Map<string, Json> | undefined {
  if (!Array.isArray(list)) return list === undefined ? new Map() : undefined;
  const named = list.flatMap((item): [string, Json][] => {
    const name = textAt(item, "name");
    return name === undefined ? [] : [[`name=${name}`, item]];
  });
  return new Map(named).size === list.length ? new Map(named) : undefined;
}

function innerChanges(before: Json | undefined, after: Json | undefined, path: Path): FieldChange[] {
  const sides = [before, after];
  if (sides.every((side) => side === undefined || isObject(side))) {
    const keys = new Set(sides.flatMap((side) => (isObject(side) ? entries(side).map(([key]) => key) : [])));
    return [...keys].flatMap((key) => changedFields(at(before, key), at(after, key), [...path, key]));
  }
  const [left, right] = sides.map(byName);
  if (left && right) {
    const names = new Set([...left.keys(), ...right.keys()]);
    return [...names].flatMap((name) => changedFields(left.get(name), right.get(name), [...path, name]));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, index) => changedFields(item, after[index], [...path, index]));
  return [];
}

/** The innermost fields in which two values differ. */
export function changedFields(before: Json | undefined, after: Json | undefined, path: Path = []): FieldChange[] {
  if (equal(before, after)) return [];
  const inner = innerChanges(before, after, path);
  return inner.length > 0 ? inner : [{ path, before, after }];
}
