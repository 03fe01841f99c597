import { modules } from "../../shared/controllers/index.ts";
import { preloaded, Simulation as Shipped } from "../../shared/simulation/simulation.ts";
import { simulatedPrometheus } from "./prometheus.ts";

const known = await Promise.all(modules.map(preloaded));

/** The shipped simulation with wakeline's own modules. With `metrics`, the value of a query, each cluster has a Prometheus. */
export class Simulation extends Shipped {
  /** What a Prometheus answered: `{ cluster, query, timeMs, value }`. */
  answers = [];

  constructor({ metrics, outside = simulatedPrometheus, ...options }) {
    super({ ...options, known, outside: (hazard) => outside(this, hazard) });
    this.metrics = metrics;
    if (metrics) for (const { member } of this.clusters) member.prometheus = { url: `http://${member.name}.test` };
  }
}
