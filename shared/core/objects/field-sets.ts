// The API server records who set each field in `metadata.managedFields`. Each record holds a field set: a tree whose
// keys are `f:<field>`, `k:<the key of a list item>`, `v:<a value in a set>`, and `.` for the item itself.
import {
  at,
  entries,
  equal,
  formatPath,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  parseJson,
  stringify,
  textAt,
} from "../values/json.ts";
import type { Manifest } from "./object.ts";

export type FieldSet = JsonObject;

export type FieldRecord = { manager: string; isApply: boolean; time: string; fields: FieldSet; stored: JsonObject };

export function fieldRecordsOf({ metadata }: Manifest): FieldRecord[] {
  return (metadata.managedFields ?? []).filter(isObject).map((stored) => ({
    manager: textAt(stored, "manager") ?? "",
    isApply: stored.operation === "Apply",
    time: textAt(stored, "time") ?? "",
    fields: objectAt(stored, "fieldsV1"),
    stored,
  }));
}

/** Whether the set lists no inner fields, which means that its owner owns the whole value. */
export const isLeaf = (set: FieldSet): boolean => Object.keys(set).every((step) => step === ".");

const isEmpty = (set: FieldSet): boolean => Object.keys(set).length === 0;

/** A field set says "this step itself is owned" in two ways: as an empty set, or as `.` beside other members. */
const spelledOut = (set: FieldSet): FieldSet => (isEmpty(set) ? { ".": {} } : set);
const shortened = (set: FieldSet): FieldSet => (isLeaf(set) ? {} : set);

export function unionOf(sets: readonly FieldSet[]): FieldSet {
  if (sets.length === 1) return sets[0] ?? {};
  const steps = new Set(sets.flatMap(Object.keys));
  const beneath = (step: string): FieldSet =>
    step === "."
      ? {}
      : shortened(unionOf(sets.filter((set) => step in set).map((set) => spelledOut(objectAt(set, step)))));
  return Object.fromEntries([...steps].map((step) => [step, beneath(step)]));
}

/** `set` minus `other`. With `whole`, a leaf of `other` also removes everything beneath it. */
export function difference(set: FieldSet, other: FieldSet, { whole = false } = {}): FieldSet {
  const kept = entries(set).flatMap(([step, beneath]): [string, Json][] => {
    if (!Object.hasOwn(other, step)) return [[step, beneath]];
    const taken = objectAt(other, step);
    if (step === "." || (whole && isEmpty(taken))) return [];
    const rest = difference(spelledOut(objectAt(beneath)), spelledOut(taken), { whole });
    return isEmpty(rest) ? [] : [[step, shortened(rest)]];
  });
  return Object.fromEntries(kept);
}

/** The set that holds one field. */
export function setAt(steps: readonly string[]): FieldSet {
  return steps.reduceRight((inner: FieldSet, step) => ({ [step]: inner }), {});
}

export const fieldSteps = (...fields: string[]): string[] => fields.map((field) => `f:${field}`);

/** The fields that identify the list item at a `k:` step. */
export const keyAt = (step: string): JsonObject => objectAt(parseJson(step.slice(2)));

/**
 * Whether a list item has this key. A key field that the item omits matches anything, since the server defaults it. The
 * exception is `protocol`, which is taken to be TCP.
 */
export function hasKey(item: Json, key: JsonObject): boolean {
  const keyValue = (field: string): Json | undefined => at(item, field) ?? (field === "protocol" ? "TCP" : undefined);
  return entries(key).every(([field, value]) => keyValue(field) === undefined || equal(keyValue(field), value));
}

/** The `k:` or `v:` step for this item in a list's field set. */
export function stepOfItem(set: FieldSet, item: Json): string | undefined {
  return Object.keys(set).find((step) =>
    step.startsWith("k:") ? hasKey(item, keyAt(step)) : step === `v:${stringify(item)}`,
  );
}

/** The part of a value that a set owns; `undefined` if it owns none. */
export function ownedPart(value: Json | undefined, set: Json | undefined): Json | undefined {
  if (value === undefined || !isObject(set)) return undefined;
  if (isEmpty(set)) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const step = stepOfItem(set, item);
      const part = step === undefined ? undefined : ownedPart(item, set[step]);
      return step?.startsWith("k:") && isObject(part)
        ? [{ ...keyAt(step), ...part }]
        : part === undefined
          ? []
          : [part];
    });
  }
  if (!isObject(value)) return undefined;
  const parts = entries(value).map(([field, item]) => [field, ownedPart(item, at(set, `f:${field}`))]);
  return Object.fromEntries(entries(Object.fromEntries(parts)));
}

/** Formats steps as a path, such as `spec.containers[name=app].image`. */
export function formatSteps(steps: readonly string[]): string {
  const named = (step: string): string =>
    step.startsWith("k:")
      ? entries(keyAt(step))
          .map(([field, value]) => `${field}=${value}`)
          .join()
      : step.slice(2);
  return formatPath(steps.map(named));
}
