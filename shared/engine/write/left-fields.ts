import { difference, fieldRecordsOf, hasKey, keyAt, ownedPart, stepOfItem } from "../../core/objects/field-sets.ts";
import type { Live, Manifest } from "../../core/objects/object.ts";
import { at, entries, isObject, type Json, listAt, objectAt, textAt, without } from "../../core/values/json.ts";
import type { FieldPath } from "../../sdk/contract.ts";
import type { Ownership } from "./field-owners.ts";

type Sides = { live: Json | undefined; ours: Json | undefined; theirs: Json | undefined };

/** Finds the live list item that matches a desired one: by its merge key, else by its name, else by its index. */
function counterpart(item: Json, index: number, { live, ours, theirs }: Sides): Sides {
  const step = stepOfItem(objectAt(ours), item) ?? stepOfItem(objectAt(theirs), item);
  const name = textAt(item, "name");
  if (step?.startsWith("k:")) {
    const found = listAt(live).find((other) => hasKey(other, keyAt(step)));
    return { live: found, ours: at(ours, step), theirs: at(theirs, step) };
  }
  const found = name === undefined ? at(live, index) : listAt(live).find((other) => at(other, "name") === name);
  // A list without merge keys is replaced whole, so treat all its values as ours and send them again.
  return { live: found, ours: {}, theirs: undefined };
}

/** What must be sent to keep the live value. The server removes a field when its only owner stops sending it. */
function keeping({ live, ours, theirs }: Sides): Json | undefined {
  if (!isObject(ours)) return undefined;
  return ownedPart(live, at(difference({ field: ours }, isObject(theirs) ? { field: theirs } : {}), "field"));
}

function leave(wanted: Json | undefined, sides: Sides, [step, ...rest]: readonly string[]): Json | undefined {
  if (step === undefined) return keeping(sides);
  if (Array.isArray(wanted)) {
    return wanted.flatMap((item, index) => {
      const inner = step === "*" || step === String(index) ? counterpart(item, index, sides) : undefined;
      // An item that is new has no value to keep yet, and is sent as it is.
      const kept = inner?.live === undefined ? item : leave(item, inner, rest);
      return kept === undefined ? [] : [kept];
    });
  }
  if (wanted !== undefined && !isObject(wanted)) return wanted;
  if (!isObject(sides.live)) return rest.length === 0 && wanted && step !== "*" ? without(wanted, step) : wanted;
  const isWhole = isObject(sides.ours) && Object.keys(sides.ours).length === 0;
  const fields = step === "*" ? [...new Set([...Object.keys(wanted ?? {}), ...Object.keys(sides.live)])] : [step];
  const kept = fields.map((field) => {
    const ours = isWhole ? {} : at(sides.ours, `f:${field}`);
    const inner = { live: at(sides.live, field), ours, theirs: at(sides.theirs, `f:${field}`) };
    return [field, leave(at(wanted, field), inner, rest)];
  });
  const members = entries({ ...wanted, ...Object.fromEntries(kept) });
  return wanted === undefined && members.length === 0 ? undefined : Object.fromEntries(members);
}

/** `body`, changed so that applying it neither sets nor removes the fields at `paths`. */
export function leavingFields(body: Manifest, live: Live, paths: readonly FieldPath[], owners: Ownership): Manifest {
  // Without `managedFields`, every value counts as ours and is sent again.
  const hasRecords = fieldRecordsOf(live).length > 0;
  const isNew = hasRecords && Object.keys(owners.ours).length === 0;
  const sides = { live, ours: isNew ? undefined : owners.ours, theirs: owners.theirs };
  return paths.reduce((object, path) => leave(object, sides, path) as Manifest, body);
}
