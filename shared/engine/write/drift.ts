import type { Live, Manifest } from "../../core/objects/object.ts";
import {
  at,
  entries,
  equal,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  textAt,
  without,
} from "../../core/values/json.ts";
import { compareQuantities, tryQuantity } from "../../core/values/quantity.ts";

const QUANTITY_FIELDS = new Set(["requests", "limits", "hard", "averageValue", "sizeLimit", "overhead", "capacity"]);

/** Values that the API server may leave out when it stores an object. */
function isEmpty(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? entries(value).every(([, item]) => isEmpty(item)) : !value;
}

type Leeway = { liveMayAdd: boolean; quantity: boolean };

function matches(wanted: Json | undefined, live: Json | undefined, leeway: Leeway): boolean {
  if (wanted === live || wanted === null) return true;
  if (live === undefined || live === null) return isEmpty(wanted);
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
  return QUANTITY_FIELDS.has(field) ? { ...leeway, quantity: true } : leeway;
}

/** A key field that the item leaves out was defaulted by the server, as a port's protocol is. */
function hasKey(item: Json, key: JsonObject): boolean {
  return entries(key).every(([field, value]) => at(item, field) === undefined || equal(at(item, field), value));
}

function itemsHold(wanted: Json[], live: Json[], owned: JsonObject, leeway: Leeway): boolean {
  const keyed = entries(owned)
    .filter(([name]) => name.startsWith("k:"))
    .map(([name, fields]) => ({ key: objectAt(JSON.parse(name.slice(2))), fields }));
  return wanted.every((item) => {
    if (!isObject(item)) return live.some((other) => equal(item, other));
    const candidates = keyed.filter(({ key }) => hasKey(item, key));
    return candidates.some(({ key, fields }) =>
      holds(
        item,
        live.find((other) => hasKey(other, key)),
        fields,
        leeway,
      ),
    );
  });
}

function holds(wanted: Json, live: Json | undefined, owned: Json | undefined, leeway: Leeway): boolean {
  if (!isObject(owned)) return matches(wanted, live, { ...leeway, liveMayAdd: false });
  if (typeof wanted !== "object" || wanted === null) return true;
  if (Object.keys(owned).every((name) => name === ".")) return matches(wanted, live, leeway);
  if (Array.isArray(wanted)) return itemsHold(wanted, Array.isArray(live) ? live : [], owned, leeway);
  return entries(wanted).every(([key, value]) =>
    holds(value, at(live, key), at(owned, `f:${key}`), within(leeway, key)),
  );
}

/**
 * Whether someone has changed a field since `manager` applied `wanted`.
 *
 * Whoever changes a field takes it over in `managedFields`, so a field that is still ours is intact, however the server
 * or a webhook has defaulted or rewritten it. Without that record, values are compared.
 */
export function hasDrifted(wanted: Manifest, live: Live, manager: string): boolean {
  const leeway = { liveMayAdd: true, quantity: false };
  const fields = {
    ...without(wanted, "apiVersion", "kind"),
    metadata: without<Json | undefined>(wanted.metadata, "name", "namespace"),
  };
  const records = live.metadata.managedFields;
  if (!records?.length) return !matches(fields, live, leeway);
  const ours = records.find(
    (record) => textAt(record, "manager") === manager && textAt(record, "operation") === "Apply",
  );
  return ours === undefined || !holds(fields, live, at(ours, "fieldsV1"), leeway);
}
