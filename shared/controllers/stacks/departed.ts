import { isPaused } from "../../core/objects/marks.ts";
import { formatKey, type Key, keyOf, type Live } from "../../core/objects/object.ts";
import { isRollingWorkload } from "../../core/objects/workload.ts";
import { after, timestamp } from "../../core/values/time.ts";
import type { Child } from "../../sdk/children.ts";
import { type Pass, STRAGGLER_MS } from "../../sdk/contract.ts";
import { configKeys } from "./config-digest.ts";
import { type Inventory, type Pruning, prune } from "./inventory.ts";
import type { StackStatus } from "./schema.ts";

type Departed = NonNullable<StackStatus["departed"]>;

/**
 * Marks the departing ConfigMaps and Secrets that live workloads use, and says whether there were any. It must be saved
 * before the apply, after which no template names them, although old pods and a rollback still need them.
 */
export function keepWhatPodsUse(inventory: Inventory, targets: readonly Child[]): boolean {
  const used = new Set(targets.flatMap(({ live }) => (live && isRollingWorkload(live) ? configKeys(live) : [])));
  const needed = inventory
    .keysBeside(targets)
    .filter((key) => used.has(formatKey(key)) && !inventory.awaitsRollout(key));
  for (const key of needed) inventory.keepForRollout(key);
  return needed.length > 0;
}

/** Whether pods of an earlier template may still run, or come back. */
export function hasOldPods(live: Live | undefined, { readinessOf }: Pass): boolean {
  if (!live || !isRollingWorkload(live)) return false;
  return readinessOf(live).state !== "ready" || isPaused(live);
}

/**
 * Prunes what has left the Stack. A stalled instance may yet create such an object again, and nothing fences a create:
 * so each is remembered until no such instance can be alive, and then pruned once more.
 */
export async function pruneDeparted(
  earlier: Departed,
  targets: readonly Child[],
  pruning: Pruning,
  { now, isRolling }: { now: Date; isRolling: boolean },
): Promise<{ refusals: string[]; departed: Departed }> {
  const idsOf = (keys: Key[]): Set<string> => new Set(keys.map(formatKey));
  const leaving = pruning.inventory.keysBeside(targets);
  const listed = idsOf([...targets.map(({ object }) => keyOf(object)), ...leaving]);
  const remembered = earlier.filter((key) => !listed.has(formatKey(key)));
  const due = remembered.filter(({ until }) => new Date(until) <= now);
  const { refusals } = await prune(
    [...leaving.filter((key) => !(isRolling && pruning.inventory.awaitsRollout(key))), ...due],
    pruning,
  );
  const stayed = idsOf(pruning.inventory.keysBeside(targets));
  const until = timestamp(after(now, STRAGGLER_MS));
  const gone = leaving.filter((key) => !stayed.has(formatKey(key))).map((key) => ({ ...key, until }));
  return { refusals, departed: [...remembered.filter((key) => refusals.length > 0 || !due.includes(key)), ...gone] };
}
