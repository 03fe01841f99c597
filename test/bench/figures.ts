export function percentile(values, share) {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)];
}

export const median = (values) => percentile(values, 0.5);

/** A check of one figure against its target. */
export const atMost = (what, value, limit) => ({ what, value, target: `≤ ${limit}`, met: value <= limit });
export const below = (what, value, limit) => ({ what, value, target: `< ${limit}`, met: value < limit });

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Gives each contender's samples. Turns rotate, so that none always runs in another's wake. */
export async function interleave(contenders, { rounds, warmUp = 0 }) {
  const names = Object.keys(contenders);
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length];
      const sample = await contenders[name](round);
      if (round >= warmUp) samples[name].push(sample);
    }
  }
  return samples;
}

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

export const range = (count) => Array.from({ length: count }, (_, index) => index);
