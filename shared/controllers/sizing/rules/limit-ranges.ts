import { byName, type Manifest } from "../../../core/objects/object.ts";
import { at, type Json, listAt } from "../../../core/values/json.ts";
import { formatQuantity, type Quantity } from "../../../core/values/quantity.ts";
import { readAmounts } from "./amounts.ts";

type Values = Record<string, string>;
export type LimitItem = { min: Values; max: Values; default: Values };

/** All LimitRanges of a namespace merged into one. It is plain JSON, so that it can be stored. */
export type Ranges = { container?: LimitItem; pod?: LimitItem };

function strictest(items: Json[], field: string, beats: (next: bigint, kept: bigint) => boolean): Values {
  const kept = new Map<string, Quantity>();
  for (const [resource, next] of items.flatMap((item) => [...readAmounts(at(item, field))])) {
    const best = kept.get(resource);
    if (!best || beats(next.nanos, best.nanos)) kept.set(resource, next);
  }
  return Object.fromEntries([...kept].map(([resource, quantity]) => [resource, formatQuantity(quantity)]));
}

export function mergeLimitRanges(limitRanges: readonly Manifest[]): Ranges {
  const all = limitRanges.toSorted(byName).flatMap((limitRange) => listAt(limitRange, "spec", "limits"));
  const has = (item: Json, field: string): boolean => readAmounts(at(item, field)).size > 0;
  const merge = (type: string): LimitItem | undefined => {
    const items = all.filter(
      (item) => at(item, "type") === type && ["min", "max", "default"].some((field) => has(item, field)),
    );
    if (items.length === 0) return undefined;
    return {
      min: strictest(items, "min", (next, kept) => next > kept),
      max: strictest(items, "max", (next, kept) => next < kept),
      default: strictest(items.filter((item) => has(item, "default")).slice(-1), "default", () => true),
    };
  };
  return { container: merge("Container"), pod: merge("Pod") };
}
