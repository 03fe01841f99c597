import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Log } from "../engine/log.ts";
import { FORWARDER_METRICS } from "../engine/watch/metrics.ts";
import { kindsOf, type Module } from "../sdk/module.ts";
import type { Running } from "./forwarders.ts";

const BUCKET_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

/** The Prometheus metrics of `serve all`. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly passes = new Counter(
    this.described("wakeline_passes_total", "Passes that have ended.", "cluster", "controller", "outcome"),
  );
  private readonly durations = new Histogram({
    ...this.described("wakeline_pass_duration_seconds", "How long a pass took.", "controller"),
    buckets: BUCKET_SECONDS,
  });
  private readonly reviews = new Counter(
    this.described("wakeline_reviews_total", "Admission reviews that were answered.", "cluster", "outcome"),
  );
  private readonly depth = new Gauge(
    this.described("wakeline_queue_depth", "Objects that wait for a pass or are in one.", "cluster"),
  );
  private readonly notReady = new Gauge(
    this.described("wakeline_objects_not_ready", "Objects of our kinds that are not ready.", "cluster", "kind"),
  );
  private readonly forwarding = FORWARDER_METRICS.map(({ name, type, help, read }) => ({
    read,
    metric: new (type === "gauge" ? Gauge : Counter)(this.described(name, help, "cluster")),
  }));

  constructor(private readonly modules: readonly Module[]) {}

  /** Wraps a log to count the line that each reconcile and review writes. So metrics and log always agree. */
  counting(log: Log): Log {
    return (severity, message, fields = {}) => {
      const { cluster, controller = "", outcome, durationMs } = fields;
      if (message === "reconciled") {
        this.passes.labels(String(cluster), String(controller), String(outcome)).inc();
        this.durations.labels(String(controller)).observe(Number(durationMs) / 1000);
      } else if (message === "reviewed") this.reviews.labels(String(cluster), String(outcome)).inc();
      log(severity, message, fields);
    };
  }

  text(clusters: Map<string, Running>, depthOf: (cluster: string) => number): Promise<string> {
    // Reset first, since a cluster may have been removed from the fleet file.
    for (const metric of [this.depth, this.notReady, ...this.forwarding.map(({ metric }) => metric)]) metric.reset();
    for (const [cluster, { forwarder, notReady }] of clusters) {
      this.depth.set({ cluster }, depthOf(cluster));
      for (const { resource } of kindsOf(this.modules)) this.notReady.set({ cluster, kind: resource.kind }, 0);
      for (const kind of notReady.values()) this.notReady.inc({ cluster, kind });
      for (const { metric, read } of this.forwarding) metric.labels(cluster).inc(read(forwarder));
    }
    return this.registry.metrics();
  }

  private described(
    name: string,
    help: string,
    ...labelNames: string[]
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } {
    return { name, help, labelNames, registers: [this.registry] };
  }
}
