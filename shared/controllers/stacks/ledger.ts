import { patchBetween } from "../../core/merge/merge-patch.ts";
import { type Condition, withCondition } from "../../core/objects/conditions.ts";
import { keyOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { objectAt, stringify } from "../../core/values/json.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { findHoldings, HISTORY, type History, historyOf, holdingsOf, shortId } from "./history.ts";
import { Inventory, keyOfEntry } from "./inventory.ts";
import { fitLists, readLists } from "./overflow.ts";
import { type Authority, outOfReach } from "./privilege.ts";
import { isOneShot } from "./render/hooks.ts";
import type { Departed, InventoryEntry, StackStatus } from "./status.ts";

/** The ledger is a working copy of what a Stack remembers, its status and history annotation, during one reconcile. */
export class Ledger {
  readonly inventory: Inventory;
  departed: Departed;
  /** The status apart from `inventory` and `departed`. */
  notes: StackStatus;
  install: History["install"];
  change: History["change"];
  searchesUntil: History["searchesUntil"];
  /** The Stack has no record of having written anything. */
  readonly isBlank: boolean;
  /** The history annotation, if the Stack has lost its status, as after a restore from backup. */
  private readonly restored: History | undefined;

  constructor(
    private readonly cluster: Cluster,
    public stack: Live,
    status: StackStatus,
  ) {
    const lists = readLists(status);
    this.inventory = new Inventory(lists.inventory);
    this.departed = lists.departed;
    this.notes = status;
    const history = historyOf(stack);
    this.install = history?.install;
    this.change = history?.change;
    this.searchesUntil = history?.searchesUntil;
    this.isBlank = !history && !status.inventory;
    this.restored = status.inventory ? undefined : history;
  }

  /**
   * After a restore, rebuilds the inventory from the cluster, so that objects which have since left are still pruned.
   */
  async recover(reader: Reader, authority: Authority): Promise<void> {
    const { places = [], ids = "" } = this.restored?.holdings ?? {};
    for (const live of await findHoldings(reader, this.stack, { places, ids }))
      if (!(await outOfReach(keyOf(live), authority))) this.expect(live);
  }

  /** The latest run of a Job or Restart. */
  runOf(object: Manifest): InventoryEntry["run"] {
    const [content, failure] = this.restored?.runs[shortId(keyOf(object))]?.split("!") ?? [];
    const restored = content
      ? ({ digest: content, state: failure === undefined ? "Succeeded" : "Failed" } as const)
      : undefined;
    return this.inventory.find(object)?.run ?? restored;
  }

  /**
   * Adds an object to the inventory before it is written, so that it can be pruned after a crash. Returns true if new.
   */
  expect(object: Manifest): boolean {
    const isNew = !this.inventory.find(object);
    this.inventory.expect(object, isNew && isOneShot(object) ? this.runOf(object) : undefined);
    return isNew;
  }

  note(fields: StackStatus): void {
    this.notes = { ...this.notes, ...fields };
  }

  noteReady(condition: Omit<Condition, "type">, now: Date): void {
    this.note({ conditions: withCondition(this.notes.conditions, { type: "Ready", ...condition }, now) });
  }

  status(): StackStatus {
    const inventory = this.inventory.list();
    // A Stack that has written nothing has no inventory, and its first install is still to come.
    if (inventory.length + this.departed.length === 0)
      return { ...this.notes, inventory: undefined, departed: undefined, overflow: undefined };
    return { ...this.notes, ...fitLists({ inventory, departed: this.departed }, this.stack) };
  }

  async saveHistory(): Promise<void> {
    const finished = this.inventory.list().flatMap((entry) => {
      const { run } = entry;
      return run && run.state !== "Started"
        ? [[shortId(keyOfEntry(entry)), run.digest + (run.state === "Failed" ? "!" : "")]]
        : [];
    });
    const { install, change, searchesUntil } = this;
    const holdings = holdingsOf(this.inventory.list());
    const runs = Object.fromEntries(finished);
    const history = { of: shortId(keyOf(this.stack)), install, change, runs, holdings, searchesUntil };
    const text = install || change || holdings.ids ? stringify(history) : null;
    this.stack = await annotate(this.cluster, this.stack, { [HISTORY]: text });
  }

  async saveStatus(): Promise<void> {
    const patch = { status: patchBetween(objectAt(this.stack, "status"), this.status()) };
    if (Object.keys(patch.status).length === 0) return;
    this.stack =
      accepted(await this.cluster.write({ do: "patch", live: this.stack, patch, subresource: "status" })).live ??
      this.stack;
  }

  /** Saves the history first. An inventory without a history would mean that the first install is over. */
  async save(): Promise<void> {
    await this.saveHistory();
    await this.saveStatus();
  }
}
