import * as z from "zod";
import { ownMark } from "../../core/objects/bookkeeping.ts";
import { RECORD } from "../../core/objects/marks.ts";
import { annotationOf, type Live } from "../../core/objects/object.ts";
import { parseJson, stringify } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Rules } from "./progress.ts";
import { ABORT, APPROVE, type ClusterEntry, historySchema, type RolloutStatus } from "./schema.ts";

// An annotation repeats what the status has decided. It outlasts a restore from a backup, and one who may write only the
// status cannot change it.

const ROLLOUT_RECORD = ownMark(RECORD, "rollout");

const recordSchema = z.object({
  /** The rollout's name. One that was written from an export of another starts afresh. */
  of: z.string(),
  revision: z.string(),
  completedRevision: z.string().optional(),
  abandoned: z.string().optional(),
  /** The last wave that the revision was let into. */
  opened: z.int().min(0),
  kinds: z.array(z.string()).optional(),
  history: historySchema.optional(),
});
type RolloutRecord = z.infer<typeof recordSchema>;

function recordOn(rollout: Live): RolloutRecord | undefined {
  const record = recordSchema.safeParse(parseJson(annotationOf(rollout, ROLLOUT_RECORD) ?? "")).data;
  return record?.of === rollout.metadata.name ? record : undefined;
}

export function recordOf({ metadata }: Live, status: RolloutStatus): string | null {
  const { revision, completedRevision, abandoned, wave = 1, phase, kinds, history } = status;
  if (!revision) return null;
  const opened = phase === "AwaitingApproval" ? wave - 1 : wave;
  return stringify({ of: metadata.name, revision, completedRevision, abandoned, opened, kinds, history });
}

/** `status` must be one that is stored, so that no record says more than a fenced write has. */
export async function saveRecord(hub: Cluster, rollout: Live, status: RolloutStatus): Promise<void> {
  await annotate(hub, rollout, { [ROLLOUT_RECORD]: recordOf(rollout, status) });
}

/** Nobody knows any more which clusters the revision had reached, so a rollback must go to all of them. */
function restored({ of: _, opened, ...record }: RolloutRecord, { waves, now }: Rules): RolloutStatus {
  const state = record.abandoned && record.completedRevision ? "Updating" : "Pending";
  const entry = { state, revision: record.completedRevision, since: now.toISOString() } as const;
  const clusters = waves.flatMap((wave) => wave.clusters.map((name) => ({ name, ...entry })));
  return { ...record, wave: Math.max(opened, 1), clusters };
}

/** The last wave that the record says `revision` was let into. */
export function lastOpened(rollout: Live, revision: string | undefined): number {
  const record = recordOn(rollout);
  return record && record.revision === revision ? record.opened : 0;
}

/** The annotation holds only the latest approval, which came after those of earlier waves. */
function lastApproved(rollout: Live, revision: string | undefined): number {
  const [approved, wave] = annotationOf(rollout, APPROVE)?.split("/") ?? [];
  const byPerson = approved !== revision ? 0 : wave === "all" ? Number.POSITIVE_INFINITY : Number(wave) || 0;
  return Math.max(byPerson, lastOpened(rollout, revision));
}

/** Takes back whatever the status claims beyond a wave that nobody has approved. */
function withinApprovals(status: RolloutStatus, rollout: Live, record: RolloutRecord, { waves }: Rules): RolloutStatus {
  const { revision } = status;
  const closed = waves.find(({ approval, number }) => approval && number > lastApproved(rollout, revision));
  if (!closed) return status;
  const behind = new Set(waves.slice(closed.number - 1).flatMap(({ clusters }) => clusters));
  const heldBack = (entry: ClusterEntry): ClusterEntry =>
    behind.has(entry.name) && entry.state !== "Pending" && !status.abandoned ? { ...entry, state: "Pending" } : entry;
  const wave = Math.min(status.wave ?? 1, closed.number);
  return {
    ...status,
    wave,
    phase: wave === closed.number && !status.abandoned ? "AwaitingApproval" : status.phase,
    completedRevision: status.completedRevision === revision ? record.completedRevision : status.completedRevision,
    clusters: status.clusters?.map(heldBack),
  };
}

/** A rollback goes to every cluster with no approval, so only a revision that was seen to complete may be its target. */
function withinCompletions(status: RolloutStatus, record: RolloutRecord): RolloutStatus {
  const recorded = record.history?.filter(({ outcome }) => outcome === "Completed").map(({ revision }) => revision);
  const present = status.completedRevision === status.revision ? status.revision : undefined;
  const completed = [...(recorded ?? []), record.completedRevision, present];
  return {
    ...status,
    completedRevision: completed.includes(status.completedRevision)
      ? status.completedRevision
      : record.completedRevision,
    history: status.history?.map((entry) =>
      entry.outcome === "Completed" && !completed.includes(entry.revision) ? { ...entry, outcome: undefined } : entry,
    ),
  };
}

/** The status to go on from: the stored one as far as it can be believed, or after a restore what the record says. */
export function startingPoint(rollout: Live, stored: RolloutStatus, rules: Rules, digest: string): RolloutStatus {
  const record = recordOn(rollout);
  if (record)
    return stored.revision
      ? withinCompletions(withinApprovals(stored, rollout, record, rules), record)
      : restored(record, rules);
  // A backup from release 0.1 has no record, but an abort names its revision.
  const aborted = annotationOf(rollout, ABORT);
  return !stored.revision && aborted?.endsWith(`-${digest}`) ? { revision: aborted } : stored;
}
