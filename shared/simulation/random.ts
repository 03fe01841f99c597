import { createHash } from "node:crypto";

export type Chance = {
  /** In [0, 1). */
  next: () => number;
  chance: (odds: number) => boolean;
  between: (low: number, high: number) => number;
  pick: <T>(items: readonly T[]) => T;
  bytes: (count: number) => Uint8Array;
};

/** A repeatable source of chance. */
export function seeded(seed: number | string): Chance {
  let state = createHash("sha256").update(String(seed)).digest().readUInt32LE();
  const next = (): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  return {
    next,
    chance: (odds) => next() < odds,
    between: (low, high) => low + Math.floor(next() * (high - low + 1)),
    pick: <T>(items: readonly T[]) => items[Math.floor(next() * items.length)] as T,
    bytes: (count) => Uint8Array.from({ length: count }, () => next() * 256),
  };
}
