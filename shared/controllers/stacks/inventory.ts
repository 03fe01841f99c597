import { describe, formatKey, type Key, keyOf, type Live, type Manifest, sameKind } from "../../core/objects/object.ts";
import { inStages } from "../../core/render/apply-order.ts";
import { at, compareText, listAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import type { Child } from "../../sdk/children.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { failureOf, PassFailure } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { KEPT_KINDS } from "./names.ts";
import { belongsTo, isKept, ownerOf } from "./ownership.ts";
import { type Authority, outOfReach } from "./privilege.ts";
import type { InventoryEntry } from "./schema.ts";

const keyOfEntry = ({ apiVersion, kind, namespace, name }: InventoryEntry): Key =>
  keyOf({ apiVersion, kind, metadata: { namespace, name } });

const idOf = (object: Manifest): string => formatKey(keyOf(object));

/** The objects that a Stack has written or is about to write. */
export class Inventory {
  private readonly entries: Map<string, InventoryEntry>;

  constructor(recorded: readonly InventoryEntry[] = []) {
    this.entries = new Map(recorded.map((entry) => [formatKey(keyOfEntry(entry)), entry]));
  }

  list(): InventoryEntry[] {
    return [...this.entries].sort(([left], [right]) => compareText(left, right)).map(([, entry]) => entry);
  }

  find(object: Manifest): InventoryEntry | undefined {
    return this.entries.get(idOf(object));
  }

  /** `live` is given once the object is known to be the Stack's. */
  record(object: Manifest, live?: Live, run?: InventoryEntry["run"]): void {
    const { apiVersion, kind, metadata } = object;
    const known = live ? { uid: live.metadata.uid, run } : this.find(object);
    const entry = { ...known, apiVersion, kind, namespace: metadata.namespace, name: metadata.name ?? "" };
    this.entries.set(idOf(object), entry);
  }

  awaitsRollout(key: Key): boolean {
    return this.entries.get(formatKey(key))?.awaitsRollout === true;
  }

  keepForRollout(key: Key): void {
    const entry = this.entries.get(formatKey(key));
    if (entry) this.entries.set(formatKey(key), { ...entry, awaitsRollout: true });
  }

  forget(key: Key): void {
    this.entries.delete(formatKey(key));
  }

  keysBeside(wanted: readonly Child[]): Key[] {
    const ids = new Set(wanted.map(({ object }) => idOf(object)));
    return [...this.entries].filter(([id]) => !ids.has(id)).map(([, entry]) => keyOfEntry(entry));
  }
}

/** A Stack that is gone, or that has let the object go, has no claim on it. */
async function claimant(reader: Reader, live: Live): Promise<Live | undefined> {
  const owner = ownerOf(live);
  const other = owner && (await reader.get(owner));
  if (!other || at(other, "status", "inventory") === undefined) return other;
  return new Inventory(listAt(other, "status", "inventory") as InventoryEntry[]).find(live) && other;
}

/** Throws unless the Stack may write every one of its objects that exists. */
export async function checkOwnership(
  reader: Reader,
  children: readonly Child[],
  { stack, inventory, adopt }: { stack: Live; inventory: Inventory; adopt: boolean },
): Promise<void> {
  const refusals = await inParallel(children, async ({ live }) => {
    if (!live || belongsTo(live, stack)) return [];
    const other = await claimant(reader, live);
    if (other) return [`${describe(live)} belongs to ${describe(other)}`];
    const lostItsLabel = inventory.find(live)?.uid === live.metadata.uid;
    return adopt || lostItsLabel
      ? []
      : [`${describe(live)} exists and is not this Stack's; set spec.adopt to take it over`];
  });
  if (refusals.flat().length > 0) throw new PassFailure({ reason: "NotOurs", message: summarize(refusals.flat()) });
}

export type Pruning = { stack: Live; cluster: Cluster; authority: Authority; inventory: Inventory };

/** Deletes those of `keys` that are still the Stack's. What cannot be deleted stays in the inventory, and is returned. */
export async function prune(
  keys: Key[],
  { stack, cluster, authority, inventory }: Pruning,
): Promise<{ refusals: string[]; paused: number }> {
  const result = { refusals: [] as string[], paused: 0 };
  const pruneOne = async (key: Key): Promise<void> => {
    if (KEPT_KINDS.some((type) => sameKind(type, key))) return inventory.forget(key);
    const limit = outOfReach(key, authority);
    if (limit) throw new Error(`cannot delete ${formatKey(key)}: ${limit}`);
    const live = await cluster.get(key, { metadataOnly: true });
    if (!live || !belongsTo(live, stack) || isKept(live)) return inventory.forget(key);
    const written = await cluster.write({ do: "delete", live });
    if (written.result === "refused") throw new Error(written.message);
    if (written.result === "paused") result.paused++;
    else inventory.forget(key);
  };
  for (const stage of inStages(keys, (key) => key).reverse()) {
    await inParallel(stage, (key) => pruneOne(key).catch((error) => result.refusals.push(failureOf(error).message)));
  }
  return { ...result, refusals: result.refusals.sort() };
}
