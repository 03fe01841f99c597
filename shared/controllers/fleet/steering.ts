import { compareText } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { timestamp } from "../../core/values/time.ts";
import type { Progress } from "./clusters.ts";
import { lostRevision } from "./names.ts";
import type { RolloutRecord } from "./record.ts";
import { type AbandonReason, type HistoryEntry, MOST_WAVES, type TakenOrder } from "./schema.ts";

// What new content, an edit of the waves and people's orders do to a rollout's record. These are pure functions.

const MOST_ORDERS = 100;
const MOST_ORIGINS = 8;

export const entryOf = (
  { history }: Pick<RolloutRecord, "history">,
  revision: string | undefined,
): HistoryEntry | undefined => history.find((entry) => entry.revision === revision);

const AT_FIRST_WAVE = { opened: 0, passed: 0, approved: [], gatesSkippedThrough: undefined, soakEnded: undefined };

export const digestIn = (revision: string): string => revision.slice(revision.indexOf("-") + 1);

/** `<number>-<digest>`. The number keeps an approval or an abort from acting on the same content a second time. */
export function nextRevision(previous: string | undefined, digest: string): string {
  return `${(Number(/^\d{1,9}(?=-)/.exec(previous ?? "")?.[0]) || 0) + 1}-${digest}`;
}

/**
 * Content for a new revision. `mayBeSame`: the latest revision is lost, so it is unknown whether the content differs.
 */
export type Offered = Pick<HistoryEntry, "sources" | "bundle"> & { content: string; mayBeSame: boolean };

/** Starts a new revision. If its content may equal that of an abandoned revision, it is abandoned too until retried. */
export function offer(
  before: Progress | undefined,
  { content, bundle, sources = [], mayBeSame }: Offered,
  now: Date,
): Progress {
  const revision = nextRevision(before?.revision, content);
  const entry = {
    revision,
    time: timestamp(now),
    sources: sources.length > 0 ? sources.slice(0, MOST_ORIGINS) : undefined,
    bundle,
  };
  const next: Progress = {
    orders: before?.orders ?? [],
    shortForms: before?.shortForms ?? {},
    completedRevision: before?.completedRevision,
    terms: before?.terms,
    history: [...(before?.history ?? []), entry],
    // The clusters are assigned to waves again.
    clusters: (before?.clusters ?? []).map((cluster) => ({ ...cluster, wave: undefined })),
    revision,
    phase: "Progressing",
    ...AT_FIRST_WAVE,
  };
  if (!mayBeSame || !before?.abandoned) return next;
  return abandon(
    next,
    "Lost",
    `it may be the same as ${before.revision}, which was given up and whose Secrets are gone`,
  );
}

/**
 * Starts again at the first wave if the waves have changed. An approval for the old waves must not apply to new ones.
 */
export function replan(progress: Progress, plan: string | undefined): Progress {
  if (plan === undefined || plan === progress.plan) return progress;
  if (progress.plan === undefined) return { ...progress, plan };
  const clusters = progress.clusters.map((entry) => ({ ...entry, wave: undefined }));
  return { ...progress, ...AT_FIRST_WAVE, plan, clusters, soakUntil: undefined };
}

export function abandon(progress: Progress, abandonReason: AbandonReason, abandoned: string): Progress {
  return { ...progress, abandoned, abandonReason, soakUntil: undefined };
}

/**
 * Why the order cannot be carried out, if it cannot. `isStored` says whether the hub still has the revision that it
 * needs.
 */
export function refusalOfOrder(
  record: Pick<RolloutRecord, "revision" | "completedRevision" | "abandoned" | "history">,
  { verb, revision, to }: Pick<TakenOrder, "verb" | "revision" | "to">,
  isStored = true,
): string | undefined {
  if (verb === "pause" || verb === "resume") return undefined;
  if (revision !== record.revision) return `revision ${record.revision} has taken the place of ${revision}`;
  const isComplete = record.completedRevision === revision;
  const needed = verb === "undo" ? (to ?? "") : revision;
  if (verb === "promote")
    return (
      record.abandoned &&
      `revision ${revision} was given up (${record.abandoned}); \`wakeline rollout retry\` sends it again`
    );
  if (verb === "abort")
    return isComplete
      ? `revision ${revision} has completed; to go back from it, use \`wakeline rollout undo\``
      : undefined;
  if (verb === "undo" && entryOf(record, to)?.outcome !== "Completed")
    return entryOf(record, to)
      ? `revision ${to} never passed every wave, and an undo has no waves`
      : `revision ${to} is not kept`;
  return isStored ? undefined : lostRevision(needed);
}

function carriedOut(progress: Progress, order: TakenOrder, now: Date): Progress {
  const { revision, abandoned } = progress;
  switch (order.verb) {
    case "promote": {
      const waves = order.approvesAll
        ? Array.from({ length: MOST_WAVES }, (_, index) => index + 1)
        : (order.approves ?? []);
      return {
        ...progress,
        approved: [...new Set(progress.approved.concat(waves))],
        gatesSkippedThrough: order.skipsGates ?? progress.gatesSkippedThrough,
        soakEnded: order.endsSoak ?? progress.soakEnded,
        skipsWindows: order.skipsWindows || progress.skipsWindows,
      };
    }
    case "abort":
      return abandoned ? progress : abandon(progress, "Aborted", "it was aborted");
    case "undo": {
      const returned = { ...progress, completedRevision: order.to, abandoned: undefined, abandonReason: undefined };
      // If the latest revision had already been given up, its cause stays. This undo is of an earlier one.
      return order.to === revision ? returned : abandon(returned, "Undone", abandoned ?? "it was undone");
    }
    case "retry": {
      const { bundle, sources } = entryOf(progress, revision) ?? {};
      return offer(progress, { content: digestIn(revision), bundle, sources, mayBeSame: false }, now);
    }
    default:
      return progress;
  }
}

/** An order is carried out or refused, and recorded either way. */
export function obey(progress: Progress, order: TakenOrder, isStored: boolean, now: Date): Progress {
  const refusal = order.refused ?? refusalOfOrder(progress, order, isStored);
  // If the revision to return to is lost, the abort still stops the current revision. Record what it could not do.
  const shortfall =
    !refusal && order.verb === "abort" && !isStored ? lostRevision(progress.completedRevision) : undefined;
  const orders = [...progress.orders, { ...order, refused: refusal && shorten(refusal, 256), shortfall }].slice(
    -MOST_ORDERS,
  );
  return {
    ...(refusal ? progress : carriedOut(progress, order, now)),
    orders: orders.sort((left, right) => compareText(left.at, right.at)),
  };
}

/** Records each revision's outcome, and trims the history to `limit`. The rollback target is kept, however old. */
export function withOutcome(progress: Progress, limit: number): Progress {
  const { history, revision, completedRevision, abandoned } = progress;
  const safeIndex = history.findIndex((entry) => entry.revision === completedRevision);
  const ended = (entry: HistoryEntry): HistoryEntry => {
    if (entry.revision === completedRevision) return { ...entry, outcome: "Completed", isUndone: undefined };
    if (entry.outcome === "Completed") return history.indexOf(entry) > safeIndex ? { ...entry, isUndone: true } : entry;
    return entry.revision === revision && abandoned
      ? { ...entry, outcome: "Abandoned", cause: shorten(abandoned, 256) }
      : entry;
  };
  const kept = history.filter(
    (entry, index) => index >= history.length - limit || entry.revision === completedRevision,
  );
  return { ...progress, history: kept.map(ended) };
}
