import { fieldRecordsOf, fieldSteps } from "../../core/objects/field-sets.ts";
import { annotationOf, type Labels, type Live } from "../../core/objects/object.ts";
import { at, compareText, type Json, parseJson } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { timestamp } from "../../core/values/time.ts";
import { check, formatFieldErrors } from "../../core/values/validation.ts";
import { ABORT_FORM, ORDER_PREFIX, UNDO_FORM } from "./names.ts";
import type { RolloutRecord } from "./record.ts";
import { type Order, orderSchema, type TakenOrder } from "./schema.ts";

// People steer a rollout with orders, such as promote or abort, which they give as annotations. Each order names its
// revision, so it cannot act on a later one.

/**
 * Short forms are orders with a plain value, for kubectl and Git. They stay on the object, and each value acts once.
 */
const SHORT_FORMS: Record<string, (argument: string | undefined) => Partial<Order>> = {
  "wakeline.dev/approve": (wave) => ({
    verb: "promote",
    ...(wave === "all" ? { approvesAll: true } : { approves: Number(wave) }),
  }),
  "wakeline.dev/skip-gates": (wave) => ({ verb: "promote", skipsGates: Number(wave) }),
  "wakeline.dev/end-soak": (wave) => ({ verb: "promote", endsSoak: Number(wave) }),
  [ABORT_FORM]: () => ({ verb: "abort" }),
  [UNDO_FORM]: (to) => ({ verb: "undo", to }),
};

export const shortFormsOn = (rollout: Live): Labels =>
  Object.fromEntries(
    Object.keys(SHORT_FORMS).flatMap((name) => {
      const value = annotationOf(rollout, name);
      return value === undefined ? [] : [[name, shorten(value, 128)]];
    }),
  );

/** Who gave an order and when, from `managedFields`. That names the tool which set the annotation, not the person. */
function authorOf(rollout: Live, name: string, now: Date): Pick<Order, "by" | "at"> {
  const record = fieldRecordsOf(rollout).find(
    ({ fields }) => at(fields, ...fieldSteps("metadata", "annotations", name)) !== undefined,
  );
  return { by: shorten(record?.manager ?? "unknown", 128), at: record?.time || timestamp(now) };
}

/** The orders that are not yet in `record`, oldest first. An order that cannot be parsed is returned as refused. */
export function openOrders(
  rollout: Live,
  record: Pick<RolloutRecord, "orders" | "shortForms">,
  now: Date,
): TakenOrder[] {
  const read = (name: string, value: Json | undefined, id?: string): TakenOrder => {
    const { value: order, errors } = check(orderSchema, value);
    const refused = errors && shorten(`${name} cannot be understood: ${formatFieldErrors(errors)}`, 256);
    return { ...(order ?? { verb: "unknown", revision: "", ...authorOf(rollout, name, now) }), id, refused };
  };
  const long = Object.entries(rollout.metadata.annotations ?? {}).flatMap(([name, text]) => {
    const id = name.slice(ORDER_PREFIX.length);
    const isOpen = name.startsWith(ORDER_PREFIX) && !record.orders.some((order) => order.id === id);
    return isOpen ? read(name, parseJson(text), id) : [];
  });
  const short = Object.entries(shortFormsOn(rollout)).flatMap(([name, value]) => {
    const [revision, argument] = value.split("/");
    if (record.shortForms[name] === value) return [];
    return read(name, { ...SHORT_FORMS[name]?.(argument), revision, ...authorOf(rollout, name, now) });
  });
  return [...short, ...long].sort((left, right) => compareText(left.at, right.at));
}
