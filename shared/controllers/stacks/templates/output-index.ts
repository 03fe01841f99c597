import * as z from "zod";
import { bundleRefSchema } from "../../../core/objects/bundle.ts";

// Which outputs of Helm and Kustomize a Stack keeps, and when it uses one again.

const keptSchema = z.object({
  /** A digest of the inputs. */
  id: z.string(),
  bundle: bundleRefSchema,
  release: z.string().optional(),
  readsCluster: z.boolean().optional(),
  apis: z.string().optional(),
  isUpgrade: z.boolean().optional(),
  /** The digest of the Stack's content when this output was applied in full. Absent if it never was. */
  appliedAs: z.string().optional(),
  /** The output belongs to the last earlier content with which the Stack was ready. */
  wasReady: z.boolean().optional(),
});
export type Kept = z.infer<typeof keptSchema>;

export const indexSchema = z.object({
  /** What the Stack had applied when `current` was rendered. */
  over: z.string(),
  current: z.array(keptSchema),
  /** Earlier outputs, the latest first. */
  former: z.array(keptSchema),
});
export type OutputIndex = z.infer<typeof indexSchema>;

export const EMPTY_INDEX: OutputIndex = { over: "", current: [], former: [] };

/** `applied` identifies what the Stack has last applied in full. */
export type Standing = { applied: string; isReady: boolean; isRollback: boolean };

/** How many earlier outputs are kept for each chart or overlay. Helm keeps the same number of releases. */
const MOST_FORMER = 10;

/** The current outputs, with `appliedAs` set if they have been applied since they were rendered. */
function judged({ current, over }: OutputIndex, { applied, isReady }: Standing): Kept[] {
  return current.map((kept) => (isReady || applied !== over ? { ...kept, appliedAs: applied } : kept));
}

/**
 * The stored output for these inputs, if it may be reused. What a chart looked up earlier may have changed. So an
 * earlier output that used `lookup` is reused only for a rollback, or while it is still what the cluster has.
 */
export function usable(index: OutputIndex, id: string, { isRollback, applied }: Standing): Kept | undefined {
  const former = index.former.filter(
    ({ readsCluster, appliedAs }) => isRollback || !readsCluster || appliedAs === applied,
  );
  return [...index.current, ...former].find((kept) => kept.id === id);
}

export function hasInstalled(index: OutputIndex, release: string, standing: Standing): boolean {
  return [...judged(index, standing), ...index.former].some((kept) => kept.release === release && kept.appliedAs);
}

/**
 * Makes `used` the current outputs. An output that was never applied is dropped, so that failed edits do not push out
 * one that a rollback may need.
 */
export function withCurrent(index: OutputIndex, used: Kept[], standing: Standing): OutputIndex {
  const isUsed = ({ id }: Kept): boolean => used.some((kept) => kept.id === id);
  if (used.length === index.current.length && index.current.every(isUsed)) return { ...index, current: used };
  const before = judged(index, standing);
  const all = standing.isReady
    ? [
        ...before.map((kept) => ({ ...kept, wasReady: true })),
        ...index.former.map((kept) => ({ ...kept, wasReady: undefined })),
      ]
    : [...before, ...index.former];
  const current = used.map((kept) => ({ ...all.find(({ id }) => id === kept.id), ...kept }));
  const former = all
    .filter((kept) => kept.appliedAs && !isUsed(kept))
    .filter(({ wasReady }, position) => wasReady || position < MOST_FORMER * used.length);
  return { over: standing.applied, current, former };
}
