import { timestamp } from "../../core/values/time.ts";
import type { Progress } from "./progress.ts";
import type { HistoryEntry, Origin, RolloutSpec, RolloutStatus } from "./schema.ts";

const DEFAULT_LIMIT = 5;
const MOST_ORIGINS = 8;

/** The kept revisions, oldest first. Release 0.1 stored two, and no list of them. */
export function historyOf({ history, revision, completedRevision }: RolloutStatus): HistoryEntry[] {
  if (history) return history;
  return [...new Set([completedRevision, revision])].flatMap((name) =>
    name ? [{ revision: name, outcome: name === completedRevision ? ("Completed" as const) : undefined }] : [],
  );
}

/** The history with the present revision in it. The one that a rollback would return to stays, however old it is. */
export function withPresent(
  earlier: HistoryEntry[],
  { revision, completedRevision, abandoned }: Progress,
  { spec, origins, now }: { spec: RolloutSpec; origins: Origin[]; now: Date },
): HistoryEntry[] {
  const sources = origins.length > 0 ? origins.slice(0, MOST_ORIGINS) : undefined;
  const known = earlier.find((entry) => entry.revision === revision) ?? { revision, time: timestamp(now), sources };
  const hasCompleted = completedRevision === revision || known.outcome === "Completed";
  const outcome = hasCompleted ? "Completed" : abandoned ? "Abandoned" : undefined;
  const all: HistoryEntry[] = [...earlier.filter((entry) => entry !== known), { ...known, outcome }];
  const firstKept = all.length - (spec.revisionHistoryLimit ?? DEFAULT_LIMIT);
  return all.filter((entry, index) => index >= firstKept || entry.revision === completedRevision);
}
