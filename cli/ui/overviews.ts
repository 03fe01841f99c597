import { type ClusterOverview, emptyOverview } from "../../shared/operations/overview/overview.ts";
import { unreadable } from "../../shared/operations/status.ts";
import { type Clock, within } from "../../shared/sdk/clock.ts";
import { Unreachable } from "../../shared/sdk/failures.ts";
import type { Member } from "../../shared/sdk/member.ts";
import type { OnChange } from "./mirror.ts";

/** Changes within this time of each other cause only one refresh. */
const SETTLE_MS = 200;
/** Recompute an overview this often, because a heartbeat expires without an event. That needs no new list request. */
const RECHECK_MS = 25_000;
/** A cluster that takes longer is shown as not answering, instead of in its last known state. */
const PATIENCE_MS = 5000;
/** The first response waits up to this long for the clusters, so that a small fleet appears all at once. */
const FIRST_WAIT_MS = 1000;
/** An overview is no longer refreshed if nobody has asked for this long. An open page asks at least once a minute. */
const UNASKED_MS = 90_000;

type Entry = {
  member: Member;
  overview?: ClusterOverview;
  lastSeen?: ClusterOverview["lastSeen"];
  askedAt: number;
  /** Something changed after the refresh in progress had read it. */
  isStale?: boolean;
  reading?: { began: number; done: Promise<void> };
  next?: { at: number; cancel: () => void };
  /** Always the same function, so that a set of listeners holds it only once. */
  onChange: OnChange;
};

/** `overview` is absent until a cluster has been read. */
export type Latest = { member: Member; overview?: ClusterOverview };

/** The visible part of an overview, for detecting changes. A heartbeat's time counts only once it has expired. */
function shownOf(overview: ClusterOverview | undefined): string {
  const { forwarder } = overview?.status ?? {};
  return JSON.stringify({ ...overview, status: { ...overview?.status, forwarder: forwarder?.alive || forwarder } });
}

/** The overview of each cluster, kept current while someone asks. No cluster waits for another. */
export class Overviews {
  private readonly entries = new Map<string, Entry>();
  private readonly listeners = new Set<OnChange>();

  constructor(
    private readonly read: (member: Member, onChange: OnChange) => Promise<ClusterOverview>,
    private readonly clock: Clock,
  ) {}

  async latest(members: Member[], onChange?: OnChange): Promise<Latest[]> {
    const entries = members.map((member) => this.entryOf(member));
    const firsts = entries.flatMap(({ overview, reading }) =>
      overview || !reading || this.now() - reading.began > FIRST_WAIT_MS ? [] : [reading.done],
    );
    if (firsts.length > 0)
      await within(this.clock, FIRST_WAIT_MS, Promise.all(firsts), () => new Error()).catch(() => {});
    if (onChange) this.listeners.add(onChange);
    return entries.map(({ member, overview, lastSeen }) => ({
      member,
      overview: overview?.status.error === undefined ? overview : { ...overview, lastSeen },
    }));
  }

  private now(): number {
    return this.clock.now().getTime();
  }

  private entryOf(member: Member): Entry {
    const known = this.entries.get(member.name);
    const entry: Entry = known ?? { member, askedAt: 0, onChange: () => this.plan(entry, SETTLE_MS) };
    const isEdited = entry.member !== member;
    // Discard an overview that has not been kept current, for example because this machine was asleep.
    const isOld = this.now() - entry.askedAt > UNASKED_MS;
    Object.assign(entry, { member, askedAt: this.now() }, isOld && { overview: undefined });
    this.entries.set(member.name, entry);
    if (isOld && !entry.reading) this.refresh(entry);
    else if (isEdited) entry.onChange();
    return entry;
  }

  private plan(entry: Entry, delayMs: number): void {
    const at = this.now() + delayMs;
    if (entry.reading) entry.isStale = true;
    if (entry.reading || (entry.next && entry.next.at <= at)) return;
    entry.next?.cancel();
    const cancel = this.clock.after(delayMs, () => {
      entry.next = undefined;
      if (this.now() - entry.askedAt <= UNASKED_MS) this.refresh(entry);
    });
    entry.next = { at, cancel };
  }

  private refresh(entry: Entry): void {
    entry.next?.cancel();
    const { member } = entry;
    const cancelPatience = this.clock.after(PATIENCE_MS, () =>
      this.show(entry, emptyOverview(unreadable(member, new Unreachable("it does not answer")))),
    );
    const done = this.read(member, entry.onChange).then((overview) => {
      cancelPatience();
      entry.reading = undefined;
      this.show(entry, overview);
      this.plan(entry, entry.isStale ? SETTLE_MS : RECHECK_MS);
    });
    Object.assign(entry, { next: undefined, isStale: false, reading: { began: this.now(), done } });
  }

  private show(entry: Entry, overview: ClusterOverview): void {
    const isNew = shownOf(entry.overview) !== shownOf(overview);
    entry.overview = overview;
    if (overview.status.error === undefined) entry.lastSeen = overview.stacks;
    if (!isNew) return;
    const listeners = [...this.listeners];
    this.listeners.clear();
    for (const listener of listeners) listener();
  }
}
