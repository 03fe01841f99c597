import { type FieldSet, fieldRecordsOf, hasKey, isLeaf, keyAt, stepOfItem } from "../../core/objects/field-sets.ts";
import type { Live, Manifest } from "../../core/objects/object.ts";
import { at, compareText, entries, equal, isObject, type Json, listAt, without } from "../../core/values/json.ts";
import { compareQuantities, tryQuantity } from "../../core/values/quantity.ts";
import { isAppliedBy, isOurRecord } from "./field-owners.ts";
import { needsMerge } from "./repeated-keys.ts";

const QUANTITY_FIELDS = new Set(["requests", "limits", "hard", "averageValue", "sizeLimit", "overhead", "capacity"]);

/** In and beneath these the API server stores `false`, `0` and `""` as given, and their absence means something else. */
const ZERO_KEEPING_FIELDS = new Set([
  "securityContext",
  "automountServiceAccountToken",
  "hostUsers",
  "storageClassName",
  "nodeSelector",
  "labels",
  "annotations",
  "data",
]);

/**
 * How loosely values are compared. With `keepsZero`, a missing `false`, `0` or `""` means that someone removed it, and
 * not that the API server omitted it.
 */
type Leeway = { liveMayAdd: boolean; quantity: boolean; keepsZero: boolean };

/** Values that the API server may leave out when it stores an object. */
function mayBeOmitted(value: Json | undefined, leeway: Leeway): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (isObject(value)) return entries(value).every(([key, item]) => mayBeOmitted(item, within(leeway, key)));
  return value == null || (!value && !leeway.keepsZero);
}

function matches(wanted: Json | undefined, live: Json | undefined, leeway: Leeway): boolean {
  if (wanted === live || wanted === null) return true;
  if (live === undefined || live === null) return mayBeOmitted(wanted, leeway);
  if (Array.isArray(wanted)) {
    if (!Array.isArray(live) || (!leeway.liveMayAdd && live.length !== wanted.length)) return false;
    let next = 0;
    for (const item of live) if (next < wanted.length && matches(wanted[next], item, leeway)) next++;
    return next === wanted.length;
  }
  if (isObject(wanted)) {
    if (!isObject(live)) return false;
    if (!leeway.liveMayAdd && entries(live).some(([key]) => at(wanted, key) === undefined)) return false;
    return entries(wanted).every(([key, value]) => matches(value, at(live, key), within(leeway, key)));
  }
  const [left, right] = leeway.quantity ? [tryQuantity(wanted), tryQuantity(live)] : [];
  return left !== undefined && right !== undefined && compareQuantities(left, right) === 0;
}

function within(leeway: Leeway, field: string): Leeway {
  if (ZERO_KEEPING_FIELDS.has(field)) return { ...leeway, keepsZero: true };
  return QUANTITY_FIELDS.has(field) ? { ...leeway, quantity: true } : leeway;
}

/** The path to a drifted field, in `managedFields` notation. `undefined` means that no field has drifted. */
type Drift = string[] | undefined;

function firstDrift<T>(items: readonly T[], driftOf: (item: T) => Drift): Drift {
  for (const item of items) {
    const drift = driftOf(item);
    if (drift) return drift;
  }
  return undefined;
}

const beneath = (step: string, drift: Drift): Drift => drift && [step, ...drift];

function itemDrift(item: Json, live: Json[], owned: FieldSet, leeway: Leeway): Drift {
  if (!isObject(item)) return live.some((other) => equal(item, other)) ? undefined : [];
  const step = stepOfItem(owned, item);
  if (step === undefined) return [];
  const found = live.find((other) => hasKey(other, keyAt(step)));
  return beneath(step, driftIn(item, found, owned[step], leeway));
}

/** Compares by value. For an object it finds the inner field that differs, so that the report can name it. */
function valueDrift(wanted: Json, live: Json | undefined, leeway: Leeway): Drift {
  if (matches(wanted, live, leeway)) return undefined;
  if (!isObject(wanted) || !isObject(live)) return [];
  const inField = ([key, value]: [string, Json]): Drift =>
    beneath(`f:${key}`, valueDrift(value, at(live, key), within(leeway, key)));
  return firstDrift(entries(wanted), inField) ?? [];
}

function driftIn(wanted: Json, live: Json | undefined, owned: Json | undefined, leeway: Leeway): Drift {
  // We no longer own this field, so compare strictly. An apply owns every value that it sent, even one that the server
  // then omitted, so an omission cannot explain this.
  if (!isObject(owned)) return valueDrift(wanted, live, { ...leeway, liveMayAdd: false, keepsZero: true });
  if (typeof wanted !== "object" || wanted === null) return undefined;
  if (isLeaf(owned)) return valueDrift(wanted, live, leeway);
  if (Array.isArray(wanted)) return firstDrift(wanted, (item) => itemDrift(item, listAt(live), owned, leeway));
  return firstDrift(entries(wanted), ([key, value]) =>
    beneath(`f:${key}`, driftIn(value, at(live, key), at(owned, `f:${key}`), within(leeway, key))),
  );
}

/**
 * Finds a field that someone has changed since `manager` applied `wanted`.
 *
 * Whoever changes a field becomes its owner in `managedFields`. So a field that we still own is intact, even if the
 * server or a webhook has defaulted or rewritten it. If there is no ownership record, values are compared instead.
 */
export function findDrift(wanted: Manifest, live: Live, manager: string): Drift {
  const leeway = { liveMayAdd: true, quantity: false, keepsZero: false };
  const fields = {
    ...without(wanted, "apiVersion", "kind"),
    metadata: without<Json | undefined>(wanted.metadata, "name", "namespace"),
  };
  const records = fieldRecordsOf(live);
  if (records.length === 0 || needsMerge(wanted)) return valueDrift(fields, live, leeway);
  const ours = records.find((record) => isAppliedBy(record, manager));
  return ours ? driftIn(fields, live, ours.fields, leeway) : (valueDrift(fields, live, leeway) ?? []);
}

/**
 * The manager that last wrote the field. A removed field has no owner, so the latest other writer is the best guess.
 */
export function writerOf(live: Live, steps: readonly string[], manager: string): string | undefined {
  const others = fieldRecordsOf(live)
    .filter((record) => !isOurRecord(record, manager) && record.stored.subresource !== "status")
    .sort((left, right) => compareText(right.time, left.time));
  return (others.find(({ fields }) => at(fields, ...steps) !== undefined) ?? others[0])?.manager;
}
