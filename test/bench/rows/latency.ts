import { setTimeout as sleep } from "node:timers/promises";
import { kinds } from "../../../shared/core/resources.ts";
import { atMost, below, interleave, mapValues, median, percentile } from "../figures.ts";
import { deployment, stack } from "../objects.ts";
import { sequentialRoundTrips } from "../proxies.ts";

/** Lets the status writes that follow a sample end before the next begins. */
const PAUSE_MS = 40;

/** Spans from sending a parent to seeing its child in a watch. */
async function sample(rig, size, pauseMs) {
  const watches = [];
  const contender = async (childKind, parent) => {
    const namespace = await rig.namespace();
    const children = await rig.arrivals(childKind, namespace);
    watches.push(children);
    return async (round) => {
      const from = performance.now();
      await rig.create(namespace, parent(`web-${round}`));
      const createMs = performance.now() - from;
      const to = await children.of(`web-${round}`);
      await sleep(pauseMs);
      return { from, to, createMs, name: `web-${round}` };
    };
  };
  const contenders = {
    wakeline: await contender(kinds.Deployment, (name) => stack("wakeline", name)),
    resident: await contender(kinds.Deployment, (name) => stack("resident", name)),
    builtIn: await contender(kinds.ReplicaSet, deployment),
  };
  const spans = await interleave(contenders, size);
  for (const watch of watches) watch.stop();
  const at = (share) =>
    mapValues(spans, (list) =>
      percentile(
        list.map(({ from, to }) => to - from),
        share,
      ),
    );
  return { spans, p50Ms: at(0.5), p99Ms: at(0.99) };
}

export async function latency(rig) {
  const { spans, p50Ms, p99Ms } = await sample(rig, { rounds: 100, warmUp: 20 }, PAUSE_MS);
  const checks = Object.entries({ p50: p50Ms, p99: p99Ms }).flatMap(([name, { wakeline, builtIn, resident }]) => [
    atMost(`${name} ÷ built-in`, wakeline / builtIn, 3),
    below(`${name} ÷ resident`, wakeline / resident, 1),
  ]);
  const createP50Ms = mapValues(spans, (list) => median(list.map(({ createMs }) => createMs)));
  return { figures: { p50Ms, p99Ms, createP50Ms }, checks };
}

/** The baselines run inside a cluster, so only our functions are far away. */
export const distantLatency = (rig) =>
  rig.recording({ roundTripMs: 30 }, async (recorder) => {
    const { spans, p50Ms } = await sample(rig, { rounds: 15, warmUp: 2 }, PAUSE_MS);
    const trips = spans.wakeline.map(({ from, to, name }) => {
      const requests = recorder.between(from, to).filter(({ path }) => path.split("/").includes(name));
      return sequentialRoundTrips(requests);
    });
    return { figures: { p50Ms, roundTripsToApiServer: median(trips) }, checks: [] };
  });
