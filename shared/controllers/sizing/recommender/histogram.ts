/** `start(n)` is where bucket n begins. The last of the `count` buckets has no end. */
export type Buckets = { count: number; start(index: number): number; indexOf(value: number): number };

const GROWTH = 1.05;

function exponential(firstSize: number, most: number): Buckets {
  const position = (value: number): number => Math.log((value * (GROWTH - 1)) / firstSize + 1) / Math.log(GROWTH);
  const count = Math.ceil(position(most)) + 1;
  return {
    count,
    start: (index) => (firstSize * (GROWTH ** index - 1)) / (GROWTH - 1),
    indexOf: (value) => Math.min(Math.floor(position(value)), count - 1),
  };
}

/** The same buckets as upstream's recommender, in cores and in bytes. */
export const BUCKETS = { cpu: exponential(0.01, 1000), memory: exponential(1e7, 1e12) };

export const DAY_MS = 24 * 3_600_000;
export const HISTORY_DAYS = 8;

/** Samples by size. A sample's weight halves with each `halfLifeMs` that it lies before `nowMs`. */
export class Histogram {
  private readonly weights: number[];

  constructor(
    private readonly buckets: Buckets,
    private readonly nowMs: number,
    private readonly halfLifeMs = DAY_MS,
  ) {
    this.weights = Array(buckets.count).fill(0);
  }

  add(value: number, weight: number, timeMs: number): void {
    const index = this.buckets.indexOf(value);
    this.weights[index] = (this.weights[index] ?? 0) + weight * 2 ** ((timeMs - this.nowMs) / this.halfLifeMs);
  }

  /** The end of the bucket in which this fraction of the weight is reached; 0 with no samples. */
  percentile(fraction: number): number {
    const wanted = fraction * this.weights.reduce((total, weight) => total + weight, 0);
    let below = 0;
    for (const [index, weight] of this.weights.entries()) {
      below += weight;
      if (weight > 0 && below >= wanted) return this.buckets.start(Math.min(index + 1, this.buckets.count - 1));
    }
    return 0;
  }
}
