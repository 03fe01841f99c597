import { expect } from "vitest";
import { describe as named } from "../../shared/core/objects/object.ts";
import { Simulation } from "./simulation.ts";

const MINUTE_MS = 60_000;

/** Longer than a stall, a silent watch and the longest backoff, one after another. */
const SETTLE_MS = 20 * MINUTE_MS;

/** Edits only ever raise what `versionOf` reads from an object, so a fall is a newer write undone. */
function watchForRegressions(cluster, versionOf, violations) {
  cluster.observers.push(({ object, before }) => {
    const [now, then] = [versionOf(object), before && versionOf(before)];
    if (now < then) violations.push(`a newer write was undone: ${named(object)} went from ${then} to ${now}`);
  });
}

/**
 * Plays a scenario and gives its end state. A seed of `undefined` is the run without faults.
 *
 * A scenario has `modules`, `setUp` and `edits`; `end`, which reads the end state; and any of `clusters`, `versionOf`,
 * `budgetMs`, `mostPasses`, `restores` (the kinds that a fault restores from a backup), `metrics` (the value of a query), `mayDelete`, `invariant` (asked after every change, and returning what is wrong) and `check`.
 */
export async function play(scenario, seed) {
  const simulation = new Simulation({ ...scenario, seed });
  const { clock, random } = simulation;
  const violations = [];
  await scenario.setUp(simulation);
  await clock.advance(MINUTE_MS);
  for (const cluster of simulation.clusters) {
    if (scenario.versionOf) watchForRegressions(cluster, scenario.versionOf, violations);
    cluster.observers.push((event) => violations.push(...[scenario.invariant?.(simulation, event)].filter(Boolean)));
  }

  simulation.faulty = seed !== undefined;
  for (const edit of scenario.edits) {
    await edit(simulation);
    await simulation.elapse(simulation.faulty ? random.pick([20, 300, 2000, 6000, 15_000]) : 5 * MINUTE_MS);
  }
  for (let round = 0; round < 4; round++) await simulation.elapse(10_000);
  simulation.faulty = false;
  await clock.advance(5 * MINUTE_MS);
  if (simulation.lostMessages > 0) await simulation.resync();
  await clock.advance(SETTLE_MS);

  expect(simulation.isRunaway(), "the passes gained no ground").toBe(false);
  const busy = simulation.invocations.length;
  await clock.advance(SETTLE_MS);
  expect(simulation.invocations.slice(busy, busy + 3), "the system did not fall silent").toEqual([]);
  const written = simulation.writes.length;
  await simulation.resync();
  await clock.advance(MINUTE_MS);
  simulation.stop();
  expect(
    simulation.writes.slice(written).map(({ key }) => key),
    "a change was lost until the resync",
  ).toEqual([]);
  const deleted = simulation.writes.filter(({ change }) => change.do === "delete" || change.do === "evict");
  expect(
    deleted.filter(({ change }) => !scenario.mayDelete?.(change.live)).map(({ key }) => key),
    "deleted what is not ours",
  ).toEqual([]);
  expect(violations.slice(0, 3)).toEqual([]);
  scenario.check?.(simulation);
  return scenario.end(simulation);
}

/** How often a workload's pod template has changed. */
export function rollouts({ history }, name) {
  const changes = history.filter(({ object, before }) => object.metadata.name === name && before?.spec?.template);
  return changes.filter(
    ({ object, before }) => JSON.stringify(object.spec.template) !== JSON.stringify(before.spec.template),
  ).length;
}

/** The objects of these kinds, without what depends on timing. */
export function snapshot(cluster, ...kinds) {
  const ready = ({ status }) => status?.conditions?.find(({ type }) => type === "Ready")?.status ?? status?.healthy;
  const entries = kinds
    .flatMap(cluster.all)
    .map((object) => [named(object), { spec: object.spec, data: object.data, ready: ready(object) }]);
  return Object.fromEntries(entries);
}
