// Sizes ReplicaSets as the built-in Deployment controller would, but stops at the limit of a batch.

export type Size = { replicas: number; available: number };

export type ReplicaPlan = {
  replicas: number;
  /** The maximum number of new pods. */
  limit: number;
  surge: number;
  unavailable: number;
  /** The new ReplicaSet. Absent until it exists. */
  fresh: Size | undefined;
  /** Newest first, so that the stable revision is the last to go. */
  old: readonly Size[];
};

export type Sizes = { fresh: number; old: number[] };

const total = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);
const clamp = (value: number, most: number): number => Math.max(0, Math.min(value, most));

/** Capped by `replicas`, because a status may still count pods that we have just scaled away. */
const availableOf = ({ replicas, available }: Size): number => Math.min(available, replicas);

function grownSize({ replicas, limit, surge, fresh, old }: ReplicaPlan): number {
  const [size, oldTotal] = [fresh?.replicas ?? 0, total(old.map((set) => set.replicas))];
  if (oldTotal === 0 || size > replicas) return replicas;
  // Keep at least one new pod. While only one ReplicaSet has pods, the built-in controller scales it back to full size.
  const least = surge === 0 ? Math.max(size, Math.min(limit, 1)) : size;
  return Math.max(least, Math.min(limit, replicas + surge - oldTotal));
}

function oldSizes({ replicas, limit, unavailable, old }: ReplicaPlan, fresh: Size): number[] {
  const sizes = old.map((set) => set.replicas);
  const excess = total(sizes) - (replicas - Math.max(limit, fresh.replicas));
  if (excess < 0) {
    const largest = sizes.lastIndexOf(Math.max(...sizes, 1));
    return sizes.map((size, index) => (index === largest ? size - excess : size));
  }
  const mustStay = replicas - unavailable;
  const take = (counts: number[], most: number): number[] =>
    counts.map((count, index) => clamp(most - total(counts.slice(0, index)), count));
  const idle = take(
    old.map((set) => set.replicas - availableOf(set)),
    Math.min(excess, total(sizes) + availableOf(fresh) - mustStay),
  );
  const serving = take(
    old.map(availableOf),
    Math.min(excess - total(idle), total([fresh, ...old].map(availableOf)) - mustStay),
  );
  return sizes.map((size, index) => size - (idle[index] ?? 0) - (serving[index] ?? 0));
}

/** One step of a rolling update: the new ReplicaSet grows if it can, and otherwise the old ones shrink. */
export function rollOneStep(rollout: ReplicaPlan): Sizes {
  const { fresh, old } = rollout;
  const grown = grownSize(rollout);
  if (!fresh || grown !== fresh.replicas) return { fresh: grown, old: old.map((set) => set.replicas) };
  return { fresh: grown, old: oldSizes(rollout, fresh) };
}

/** Scales in proportion, and never takes the new ReplicaSet past the batch while old pods remain. */
export function spread({ replicas, limit, fresh, old }: ReplicaPlan): Sizes {
  const [size, sizes] = [fresh?.replicas ?? 0, old.map((set) => set.replicas)];
  if (total(sizes) === 0) return { fresh: size > 0 ? replicas : 0, old: sizes };
  const share = Math.round((size * replicas) / (size + total(sizes)));
  const freshSize = Math.min(share, Math.max(limit, size));
  const upTo = (count: number): number =>
    Math.floor((total(sizes.slice(0, count)) * (replicas - freshSize)) / total(sizes));
  return { fresh: freshSize, old: sizes.map((_, index) => upTo(index + 1) - upTo(index)) };
}
