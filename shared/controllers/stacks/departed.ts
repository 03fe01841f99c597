import { formatKey, type Key, keyOf } from "../../core/object.ts";
import { after, timestamp } from "../../core/time.ts";
import type { Child } from "../../runtime/children.ts";
import { STRAGGLER_MS } from "../../runtime/subscription.ts";
import { type Pruning, prune } from "./inventory.ts";
import type { StackStatus } from "./schema.ts";

type Departed = NonNullable<StackStatus["departed"]>;

/**
 * Prunes what has left the Stack. A stalled instance may yet create such an object again, and nothing fences a create:
 * so each is remembered until no such instance can be alive, and then pruned once more.
 */
export async function pruneDeparted(
  earlier: Departed,
  targets: readonly Child[],
  pruning: Pruning,
  now: Date,
): Promise<{ refusals: string[]; departed: Departed }> {
  const idsOf = (keys: Key[]): Set<string> => new Set(keys.map(formatKey));
  const leaving = pruning.inventory.keysBeside(targets);
  const listed = idsOf([...targets.map(({ object }) => keyOf(object)), ...leaving]);
  const remembered = earlier.filter((key) => !listed.has(formatKey(key)));
  const due = remembered.filter(({ until }) => new Date(until) <= now);
  const { refusals } = await prune([...leaving, ...due], pruning);
  const stayed = idsOf(pruning.inventory.keysBeside(targets));
  const until = timestamp(after(now, STRAGGLER_MS));
  const gone = leaving.filter((key) => !stayed.has(formatKey(key))).map((key) => ({ ...key, until }));
  return { refusals, departed: [...remembered.filter((key) => refusals.length > 0 || !due.includes(key)), ...gone] };
}
