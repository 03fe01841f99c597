import { after } from "../../../core/values/time.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { Prometheus, Series } from "../../../sdk/prometheus.ts";
import type { Coverage } from "./estimate.ts";
import { BUCKETS, DAY_MS, HISTORY_DAYS, Histogram } from "./histogram.ts";

/** The most memory that one pod's container used in the day that ends at `timeMs`. */
export type Peak = { pod: string; timeMs: number; bytes: number };

/**
 * What the containers of one name have used, in all of a workload's pods. `knownMs` is the time for which any has data.
 */
export type Usage = { cpu: Histogram; coverage: Coverage; knownMs: number; peaks: Peak[] };

const FINEST_STEP_MS = 5 * 60_000;

/** About 4 MB of JSON. A larger workload is sampled less often, which does not shift the percentiles. */
const MOST_POINTS_A_DAY = 100_000;

const CONCURRENT_QUERIES = 4;

const isUsable = ([, value]: Series["points"][number]): boolean => Number.isFinite(value) && value >= 0;

/** Reads the history of the pods whose names match `pattern`, with two queries for each day. */
export async function readHistory(
  prometheus: Prometheus,
  { namespace, pattern }: { namespace: string; pattern: string },
  now: Date,
): Promise<Map<string, Usage>> {
  const selector = `{namespace=${JSON.stringify(namespace)},pod=~${JSON.stringify(pattern)},container!="",container!="POD"}`;
  const usages = new Map<string, Usage>();
  const usageOf = ({ labels: { container = "" } }: Pick<Series, "labels">): Usage => {
    const usage = usages.get(container) ?? {
      cpu: new Histogram(BUCKETS.cpu, now.getTime()),
      coverage: { firstMs: now.getTime(), lastMs: 0, samples: 0 },
      knownMs: 0,
      peaks: [],
    };
    usages.set(container, usage);
    return usage;
  };

  const dayEnds = Array.from({ length: HISTORY_DAYS }, (_, daysAgo) => after(now, -daysAgo * DAY_MS));

  // Take the maximum of each container's series, since a restart begins a new one and a node may be scraped twice.
  const peak = `max by (pod, container) (max_over_time(container_memory_working_set_bytes${selector}[1d]))`;
  // Query each day separately. Thanos and Mimir would round the end of a range with a one-day step down to midnight.
  const readPeaks = async (end: Date) => ({
    timeMs: end.getTime(),
    samples: await prometheus.instant(peak, end, true),
  });
  const days = await inParallel(dayEnds.toReversed(), readPeaks, CONCURRENT_QUERIES);
  for (const { timeMs, samples } of days)
    for (const sample of samples.filter(({ value }) => isUsable([timeMs, value])))
      usageOf(sample).peaks.push({ pod: sample.labels.pod ?? "", timeMs, bytes: sample.value });

  const widestMs = (Math.max(...days.map(({ samples }) => samples.length)) * DAY_MS) / MOST_POINTS_A_DAY;
  const stepMs = Math.min(Math.max(FINEST_STEP_MS, Math.ceil(widestMs / 1000) * 1000), DAY_MS);
  const rate = `max by (pod, container) (rate(container_cpu_usage_seconds_total${selector}[5m]))`;
  // Some servers widen a rate's window to the step, which hides peaks. A subquery has its own step, and keeps the
  // window.
  const used = prometheus.widensRates && stepMs > FINEST_STEP_MS ? `last_over_time((${rate})[5m:5m])` : rate;
  const readDay = async (end: Date): Promise<void> => {
    const cpu = await prometheus.range(used, { start: after(end, stepMs - DAY_MS), end, stepMs });
    const times = new Map<Usage, Set<number>>();
    for (const series of cpu) {
      const usage = usageOf(series);
      const seen = times.get(usage) ?? new Set();
      times.set(usage, seen);
      for (const [timeMs, cores] of series.points.filter(isUsable)) {
        usage.cpu.add(cores, 1, timeMs);
        usage.coverage.firstMs = Math.min(usage.coverage.firstMs, timeMs);
        usage.coverage.lastMs = Math.max(usage.coverage.lastMs, timeMs);
        usage.coverage.samples += stepMs / 60_000;
        seen.add(timeMs);
      }
    }
    for (const [usage, seen] of times) usage.knownMs += seen.size * stepMs;
  };
  await inParallel(dayEnds, readDay, CONCURRENT_QUERIES);
  return usages;
}
