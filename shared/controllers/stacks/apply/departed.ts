import { configKeys } from "../../../core/objects/config-uses.ts";
import { formatKey, type Key, type Live } from "../../../core/objects/object.ts";
import { isPaused } from "../../../core/objects/well-known.ts";
import { isRollingWorkload } from "../../../core/objects/workload.ts";
import { after, timestamp } from "../../../core/values/time.ts";
import type { Child } from "../../../sdk/children.ts";
import { type Pass, STRAGGLER_MS } from "../../../sdk/contract.ts";
import type { Inventory } from "../inventory.ts";
import type { Ledger } from "../ledger.ts";
import type { Departed } from "../status.ts";
import { type Pruned, type Pruning, prune } from "./prune.ts";

/**
 * Flags the ConfigMaps and Secrets that are leaving the Stack but that live workloads still use. Returns whether it
 * flagged any. Save the inventory before applying: after that no template names them, although old pods and a rollback
 * still need them.
 */
export function keepWhatPodsUse(inventory: Inventory, leaving: Key[], children: readonly Child[]): boolean {
  const used = new Set(children.flatMap(({ live }) => (live && isRollingWorkload(live) ? configKeys(live) : [])));
  const needed = leaving.filter((key) => used.has(formatKey(key)) && !inventory.awaitsRollout(key));
  for (const key of needed) inventory.keepForRollout(key);
  return needed.length > 0;
}

/** Whether pods of an earlier template may still run, or come back. */
export function hasOldPods(live: Live | undefined, { readinessOf }: Pass): boolean {
  if (!live || !isRollingWorkload(live)) return false;
  return readinessOf(live).state !== "ready" || isPaused(live);
}

/**
 * Prunes the objects that have left the Stack. A stalled instance of wakeline may still create such an object again,
 * and a create has no precondition that could stop it. So each object is remembered until no such instance can be
 * alive, and is then pruned once more.
 */
export async function pruneDeparted(
  ledger: Ledger,
  named: ReadonlySet<string>,
  pruning: Pruning,
  { now, isRolling }: { now: Date; isRolling: boolean },
): Promise<Pruned> {
  const { inventory } = ledger;
  const leaving = inventory.keysBeside(named);
  const remembered = ledger.departed.filter((key) => !named.has(formatKey(key)) && !inventory.has(key));
  const isDue = ({ until }: Departed[number]): boolean => !(new Date(until) > now);
  const ready = leaving.filter((key) => !(isRolling && inventory.awaitsRollout(key)));
  const pruned = await prune([...ready, ...remembered.filter(isDue)], pruning);
  const until = timestamp(after(now, STRAGGLER_MS));
  const isDone = pruned.refusals.length === 0 && !pruned.unfinished && !pruned.awaits;
  ledger.departed = [
    ...remembered.filter((key) => !(isDone && isDue(key))),
    ...leaving.filter((key) => !inventory.has(key)).map((key) => ({ ...key, until })),
  ];
  return pruned;
}
