// The brake slows down the repair of an object that another writer keeps changing back. Such a series of repairs is
// called a fight. Fights are recorded in an annotation of the subject.

import * as z from "zod";
import { parseJson } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import { after, backoffMs, earliest } from "../../core/values/time.ts";

const FREE_REPAIRS = 3;
const FIRST_DELAY_MS = 4000;
const LONGEST_DELAY_MS = 10 * 60_000;
/** After this long with no repair due, a fight counts as over. */
const MEMORY_MS = 10 * 60_000;
const LEAST_SHOWN_MS = 30_000;

/** Objects beyond this many share one entry, so that the annotation stays small. */
const MOST_ENTRIES = 20;
const THE_REST = "*";

const fightSchema = z.object({
  count: z.int().min(1),
  at: z.iso.datetime(),
  /** A digest of the desired state. A write with another digest is a real change, and is never held back. */
  wanted: z.string(),
  what: z.string(),
});
type Fight = z.infer<typeof fightSchema>;

export type Repair = {
  id: string;
  wanted: string;
  /** Says which field of which object, and who changed it. */
  what: string;
  /**
   * The live object shows that `wanted` was applied to it, so this is certainly a repair. False if the object is gone
   * or has lost the applied annotation: then only the brake's record can tell.
   */
  isCertain: boolean;
};

const delayOf = ({ count }: Fight): number =>
  count < FREE_REPAIRS ? 0 : backoffMs(count - FREE_REPAIRS, FIRST_DELAY_MS, LONGEST_DELAY_MS);

const since = (fight: Fight, delayMs: number): Date => after(new Date(fight.at), delayMs);
const dueAt = (fight: Fight): Date => since(fight, delayOf(fight));
const shownUntil = (fight: Fight): Date => since(fight, Math.max(2 * delayOf(fight), LEAST_SHOWN_MS));

export type Braking = Pick<Brake, "holds" | "noteRepair" | "forget">;

export class Brake {
  private readonly fights: Map<string, Fight>;
  private readonly held = new Set<Fight>();
  private readonly counted = new Set<string>();
  private isChanged = false;

  /** `wasSettled` means that the subject was ready. A missing object was then probably deleted, and is not just new. */
  constructor(
    private readonly stored: string | undefined,
    private readonly now: Date,
    private readonly wasSettled: boolean,
  ) {
    const fights = z.record(z.string(), fightSchema).safeParse(parseJson(stored ?? "{}")).data ?? {};
    const isRecent = ([, fight]: [string, Fight]): boolean =>
      now < since(fight, delayOf(fight) + MEMORY_MS) && since(fight, -MEMORY_MS) < now;
    this.fights = new Map(Object.entries(fights).filter(isRecent));
  }

  /** Whether the repair must wait. */
  holds(repair: Repair): boolean {
    const { slot, fight } = this.find(repair);
    if (!fight || this.counted.has(slot) || dueAt(fight) <= this.now) return false;
    this.held.add(fight);
    return true;
  }

  noteRepair(repair: Repair): void {
    const { slot, fight } = this.find(repair);
    const isEvident = repair.isCertain || (slot !== THE_REST && (this.wasSettled || this.fights.has(slot)));
    if (!isEvident || this.counted.has(slot)) return;
    const { wanted, what } = repair;
    this.fights.set(slot, { count: (fight?.count ?? 0) + 1, at: this.now.toISOString(), wanted, what });
    this.counted.add(slot);
    this.isChanged = true;
  }

  /** Ends the fight over an object that we have changed or deleted on purpose. */
  forget(id: string): void {
    this.isChanged = this.fights.delete(id) || this.isChanged;
  }

  /** The same brake for another cluster, whose objects may have the same keys as those of this one. */
  within(cluster: string): Braking {
    const there = (repair: Repair): Repair => ({
      ...repair,
      id: `${cluster} ${repair.id}`,
      what: `${cluster}: ${repair.what}`,
    });
    return {
      holds: (repair) => this.holds(there(repair)),
      noteRepair: (repair) => this.noteRepair(there(repair)),
      forget: (id) => this.forget(`${cluster} ${id}`),
    };
  }

  /** The value for the annotation. Expired entries alone do not change it, so that they cause no write. */
  record(): string | null {
    if (!this.isChanged) return this.stored ?? null;
    return this.fights.size > 0 ? JSON.stringify(Object.fromEntries(this.fights)) : null;
  }

  /** Describes the current fights for the status. `isWaiting` means that this reconcile held a repair back. */
  contest(): { message: string; isWaiting: boolean; wakeAt: Date | undefined } | undefined {
    const isShown = (fight: Fight): boolean =>
      this.held.has(fight) || (fight.count > FREE_REPAIRS && this.now < shownUntil(fight));
    const shown = [...this.fights.values()].filter(isShown);
    if (shown.length === 0) return undefined;
    return {
      message: `${summarize(shown.map(({ what }) => what))}. Repairs are slowed down`,
      isWaiting: this.held.size > 0,
      wakeAt: earliest(...shown.map((fight) => (this.held.has(fight) ? dueAt : shownUntil)(fight))),
    };
  }

  private find({ id, wanted, isCertain }: Repair): { slot: string; fight: Fight | undefined } {
    if (!this.fights.has(id) && this.fights.size >= MOST_ENTRIES)
      return { slot: THE_REST, fight: isCertain ? this.fights.get(THE_REST) : undefined };
    const fight = this.fights.get(id);
    return { slot: id, fight: fight?.wanted === wanted ? fight : undefined };
  }
}
