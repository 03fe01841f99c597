import { after } from "../../../core/values/time.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { Prometheus, Series } from "../../../sdk/prometheus.ts";
import type { Coverage } from "./estimate.ts";
import { BUCKETS, DAY_MS, HISTORY_DAYS, Histogram } from "./histogram.ts";

/** The most memory that one pod's container used in the day that ends at `timeMs`. */
export type Peak = { pod: string; timeMs: number; bytes: number };

/** What the containers of one name have used, in all of a workload's pods. `knownMs` is the time for which any has data. */
export type Usage = { cpu: Histogram; coverage: Coverage; knownMs: number; peaks: Peak[] };

const FINEST_STEP_MS = 5 * 60_000;

/** About 4 MB of JSON. A larger workload is sampled less often, which moves no percentile. */
const MOST_POINTS_A_DAY = 100_000;

const CONCURRENT_QUERIES = 4;

const isUsable = ([, value]: Series["points"][number]): boolean => Number.isFinite(value) && value >= 0;

/** Reads the history of the pods whose names match `pattern`, with one query for memory and one for each day's CPU. */
export async function readHistory(
  prometheus: Prometheus,
  { namespace, pattern }: { namespace: string; pattern: string },
  now: Date,
): Promise<Map<string, Usage>> {
  const selector = `{namespace=${JSON.stringify(namespace)},pod=~${JSON.stringify(pattern)},container!="",container!="POD"}`;
  const usages = new Map<string, Usage>();
  const usageOf = ({ labels: { container = "" } }: Series): Usage => {
    const usage = usages.get(container) ?? {
      cpu: new Histogram(BUCKETS.cpu, now.getTime()),
      coverage: { firstMs: now.getTime(), lastMs: 0, samples: 0 },
      knownMs: 0,
      peaks: [],
    };
    usages.set(container, usage);
    return usage;
  };

  // A restart begins a new series, and a node may be scraped twice, so each query takes the greatest.
  const memory = await prometheus.range(
    `max by (pod, container) (max_over_time(container_memory_working_set_bytes${selector}[1d]))`,
    { start: after(now, (1 - HISTORY_DAYS) * DAY_MS), end: now, stepMs: DAY_MS },
  );
  const seriesByDay = new Map<number, number>();
  for (const series of memory) {
    for (const [timeMs, bytes] of series.points.filter(isUsable)) {
      usageOf(series).peaks.push({ pod: series.labels.pod ?? "", timeMs, bytes });
      seriesByDay.set(timeMs, (seriesByDay.get(timeMs) ?? 0) + 1);
    }
  }

  const widestMs = (Math.max(0, ...seriesByDay.values()) * DAY_MS) / MOST_POINTS_A_DAY;
  const stepMs = Math.min(Math.max(FINEST_STEP_MS, Math.ceil(widestMs / 1000) * 1000), DAY_MS);
  const readDay = async (end: Date): Promise<void> => {
    const cpu = await prometheus.range(
      `max by (pod, container) (rate(container_cpu_usage_seconds_total${selector}[5m]))`,
      {
        start: after(end, stepMs - DAY_MS),
        end,
        stepMs,
      },
    );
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
  const dayEnds = Array.from({ length: HISTORY_DAYS }, (_, daysAgo) => after(now, -daysAgo * DAY_MS));
  await inParallel(dayEnds, readDay, CONCURRENT_QUERIES);
  return usages;
}
