import { align } from "../../shared/controllers/fleet/clusters.ts";
import { advance } from "../../shared/controllers/fleet/progress.ts";
import { dueClusters, wakeTime } from "../../shared/controllers/fleet/schedule.ts";
import { digestIn, obey, offer, replan, withOutcome } from "../../shared/controllers/fleet/steering.ts";
import { pacingOf } from "../../shared/controllers/fleet/waves.ts";

export const fleetOf = (count) =>
  Array.from({ length: count }, (_, index) => ({
    name: `c${index}`,
    labels: { odd: String(index % 2 === 1) },
    modules: { fleet: {} },
  }));
export const MINUTE_MS = 60_000;

export const pacingAt = (spec, members, time) => pacingOf(spec, members, new Date(time));
const offered = (before, content, time) => offer(before, { content }, new Date(time));

/** Runs the decisions alone. `content` names a version, and `see` says how a cluster stands with one. */
export function simulation(spec, members) {
  const run = { spec, status: undefined, time: 0, visits: [] };
  run.pass = (content, see) => {
    const pacing = pacingAt(run.spec, members, run.time);
    const isNew = !run.status || digestIn(run.status.revision) !== content;
    const resumed = align(replan(isNew ? offered(run.status, content, run.time) : run.status, pacing.plan), pacing);
    const due = dueClusters(resumed, pacing);
    run.visits.push(...due);
    const reportOf = (name) => {
      const { wantedRevision } = resumed.clusters.find((entry) => entry.name === name);
      const seen = see(name, digestIn(wantedRevision));
      const report = typeof seen === "string" ? { state: seen } : seen;
      return { revision: report.state === "Unreachable" ? undefined : wantedRevision, message: "why", ...report };
    };
    run.status = withOutcome(advance(resumed, new Map(due.map((name) => [name, reportOf(name)])), pacing), 5);
    run.wakeAt = wakeTime(run.status, pacing);
    return run.status;
  };
  run.settle = (content, see) => Array.from({ length: 3 * members.length + 3 }, () => run.pass(content, see)).at(-1);
  run.report = (name, report) => {
    run.status = advance(run.status, new Map([[name, report]]), pacingAt(run.spec, members, run.time));
    return run.status;
  };
  run.order = (order) => {
    run.status = obey(run.status, { revision: run.status.revision, ...order }, true, new Date(run.time));
  };
  return run;
}

export const states = ({ clusters }) => clusters.map(({ state }) => state);
