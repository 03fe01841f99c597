import { formatKey, idOf, type Key, keyOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { compareText } from "../../core/values/json.ts";
import type { InventoryEntry } from "./status.ts";

export const keyOfEntry = ({ apiVersion, kind, namespace, name }: InventoryEntry): Key =>
  keyOf({ apiVersion, kind, metadata: { namespace, name } });

export const identityOf = ({ apiVersion, kind, metadata: { namespace, name = "" } }: Manifest): InventoryEntry => ({
  apiVersion,
  kind,
  namespace,
  name,
});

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

  /** Adds an object that may not have been written yet. */
  expect(object: Manifest, run?: InventoryEntry["run"]): void {
    const known = this.find(object);
    this.entries.set(idOf(object), { ...identityOf(object), uid: known?.uid, run: known?.run ?? run });
  }

  /** Adds an object that is known to be the Stack's, with its uid. */
  record(live: Live, run: InventoryEntry["run"]): void {
    this.entries.set(idOf(live), { ...identityOf(live), uid: live.metadata.uid, run });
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

  has(key: Key): boolean {
    return this.entries.has(formatKey(key));
  }

  /** The keys of the entries that are not in `ids`, which holds keys as `formatKey` writes them. */
  keysBeside(ids: ReadonlySet<string>): Key[] {
    return [...this.entries].filter(([id]) => !ids.has(id)).map(([, entry]) => keyOfEntry(entry));
  }
}
