import { compareText, entries, type Json, objectAt } from "../../../core/values/json.ts";
import {
  type Family,
  fromMillis,
  fromUnits,
  MAX_INT64,
  type Quantity,
  toMillis,
  toUnits,
  tryQuantity,
} from "../../../core/values/quantity.ts";

/** Quantities by resource name. */
export type Amounts = ReadonlyMap<string, Quantity>;

/** The resources that have LimitRange steps and proportional limits. */
export const SCALED_RESOURCES = ["cpu", "memory"] as const;

const rank = (resource: string): number => (resource === "cpu" ? 0 : resource === "memory" ? 1 : 2);

/** cpu, memory, then the rest by name. */
export function inResourceOrder(amounts: Iterable<readonly [string, Quantity]>): Map<string, Quantity> {
  return new Map([...amounts].sort(([left], [right]) => rank(left) - rank(right) || compareText(left, right)));
}

/** Parses a map of quantities that a schema has already checked, ours or the API server's. */
export function readAmounts(map: Json | undefined): Amounts {
  return inResourceOrder(
    entries(objectAt(map)).flatMap(([resource, value]) => {
      const quantity = tryQuantity(value);
      return quantity && resource !== "" ? [[resource, quantity] as const] : [];
    }),
  );
}

/** Wherever a bound or a limit is read, zero means that there is none. */
export function nonZero(quantity: Quantity | undefined): Quantity | undefined {
  return quantity?.nanos === 0n ? undefined : quantity;
}

/** Millicores for cpu and bytes for memory, rounded up; 0 if absent. */
export function unitsOf(resource: string, quantity: Quantity | undefined): bigint {
  return quantity ? (resource === "cpu" ? toMillis : toUnits)(quantity) : 0n;
}

/** Saturates at 2^63−1 units. */
export function amountOf(resource: string, units: bigint, family: Family): Quantity {
  return (resource === "cpu" ? fromMillis : fromUnits)(units > MAX_INT64 ? MAX_INT64 : units, family);
}

export const sum = (values: bigint[]): bigint => values.reduce((total, value) => total + value, 0n);
