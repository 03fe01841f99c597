import { isKept, KEPT_KINDS } from "../../../core/objects/kept.ts";
import { formatKey, formatKind, type Key, type Live, sameKind } from "../../../core/objects/object.ts";
import { inApplyOrder } from "../../../core/render/apply-order.ts";
import { groupBy } from "../../../core/values/groups.ts";
import { readAll } from "../../../sdk/children.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted, failureOf, OutOfTime } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { Inventory } from "../inventory.ts";
import { Waiting } from "../names.ts";
import { belongsTo, selectorOf } from "../ownership.ts";
import { type Authority, outOfReach } from "../privilege.ts";
import type { Siblings } from "../rollout/siblings.ts";

export type Pruning = {
  stack: Live;
  cluster: Cluster;
  authority: Authority;
  inventory: Inventory;
  siblings?: Siblings;
};

export type Pruned = { refusals: string[]; paused: number; unfinished: boolean; awaits?: Waiting };

/** Deletes those of `keys` that are still the Stack's. What is not deleted stays in the inventory. */
export async function prune(keys: Key[], { stack, cluster, authority, inventory, siblings }: Pruning): Promise<Pruned> {
  const result: Pruned = { refusals: [], paused: 0, unfinished: false };
  const noting = (error: unknown): void => {
    if (error instanceof OutOfTime) result.unfinished = true;
    else if (error instanceof Waiting) result.awaits = error;
    else result.refusals.push(failureOf(error).message);
  };
  const remove = async (key: Key, live: Live | undefined): Promise<void> => {
    if (!live || !belongsTo(live, stack) || isKept(live)) return inventory.forget(key);
    // Another Stack of the rollout wants the object. Keep it in the inventory until it is taken, which may never
    // happen.
    if (await siblings?.want(live)) return;
    const written = accepted(await cluster.write({ do: "delete", live }));
    if (written.result === "paused") result.paused++;
    else inventory.forget(key);
  };
  const pruneGroup = async (group: [Key, ...Key[]]): Promise<void> => {
    const [first] = group;
    if (KEPT_KINDS.some((type) => sameKind(type, first))) return group.forEach((key) => void inventory.forget(key));
    const limit = await outOfReach(first, authority);
    // The kind is no longer served. Its add-on was removed, and with it the objects and our rights to them.
    if (limit && !(await cluster.resolve(first))) return group.forEach((key) => void inventory.forget(key));
    if (limit) throw new Error(`cannot delete ${formatKey(first)}: ${limit}`);
    const found = await readAll(cluster, group, {
      selector: selectorOf(stack),
      selectedOnly: true,
      metadataFirst: () => true,
    });
    await inParallel(group, (key) => remove(key, found.get(formatKey(key))).catch(noting));
  };
  for (const step of inApplyOrder(keys, (key) => key).reverse()) {
    const groups = groupBy(step, (key) => `${formatKind(key)} ${key.namespace}`);
    await inParallel(groups, async (group) => (result.unfinished ? undefined : pruneGroup(group).catch(noting)), 4);
  }
  return { ...result, refusals: result.refusals.sort() };
}
