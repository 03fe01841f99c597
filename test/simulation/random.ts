import { createHash } from "node:crypto";

/** A repeatable source of chance. */
export function seeded(seed) {
  let state = createHash("sha256").update(String(seed)).digest().readUInt32LE();
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  return {
    next,
    chance: (odds) => next() < odds,
    between: (low, high) => low + Math.floor(next() * (high - low + 1)),
    pick: (items) => items[Math.floor(next() * items.length)],
    bytes: (count) => Uint8Array.from({ length: count }, () => next() * 256),
  };
}
