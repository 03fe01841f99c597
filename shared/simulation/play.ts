import { describe, type Live } from "../core/objects/object.ts";
import { summarize } from "../core/values/text.ts";
import type { Stored } from "./cluster.ts";
import type { Simulation } from "./simulation.ts";

const MINUTE_MS = 60_000;

/** Longer than a stall, a silent watch and the longest backoff, one after another. */
const SETTLE_MS = 20 * MINUTE_MS;

export type Script = {
  /** Runs before the faults begin. */
  setUp?: (simulation: Simulation) => unknown;
  edits: readonly ((simulation: Simulation) => unknown)[];
  /** Reads a number that the edits only ever raise. If it falls, a stale write has undone a newer one. */
  versionOf?: (object: Live) => number | undefined;
  /** Called after every change. Returns a message if the invariant is broken. */
  invariant?: (simulation: Simulation, event: Stored) => string | undefined;
  mayDelete?: (object: Live) => boolean;
  /** A controller requeues for ever. Only failed reconciles then count as a sign that the system has not settled. */
  isPeriodic?: boolean;
};

function refuse(promise: string, evidence: string[]): void {
  if (evidence.length > 0) throw new Error(`${promise}: ${summarize([...new Set(evidence)])}`);
}

function regression({ versionOf }: Script, { object, before }: Stored): string | undefined {
  const [now, then] = [versionOf?.(object), before && versionOf?.(before)];
  const hasFallen = now !== undefined && then !== undefined && now < then;
  return hasFallen ? `a newer write was undone: ${describe(object)} went from ${then} to ${now}` : undefined;
}

const wordsOf = ({ key, error }: Simulation["invocations"][number]): string => [key, error].filter(Boolean).join(": ");

async function edit(simulation: Simulation, { edits }: Script): Promise<void> {
  simulation.faulty = simulation.options.seed !== undefined;
  for (const change of edits) {
    await change(simulation);
    await simulation.elapse(simulation.faulty ? simulation.random.pick([20, 300, 2000, 6000, 15_000]) : 5 * MINUTE_MS);
  }
  for (let round = 0; round < 4; round++) await simulation.elapse(10_000);
  simulation.faulty = false;
}

async function settle(simulation: Simulation, { isPeriodic }: Script): Promise<void> {
  const { clock, invocations, writes } = simulation;
  await clock.advance(5 * MINUTE_MS);
  if (simulation.lostMessages > 0) await simulation.resync();
  await clock.advance(SETTLE_MS);
  if (simulation.isRunaway()) refuse("the passes gained no ground", invocations.slice(-3).map(wordsOf));
  const busy = invocations.length;
  await clock.advance(SETTLE_MS);
  refuse(
    "the system did not fall silent",
    invocations
      .slice(busy)
      .filter(({ error }) => error || !isPeriodic)
      .map(wordsOf),
  );
  if (isPeriodic) return;
  const written = writes.length;
  await simulation.resync();
  await clock.advance(MINUTE_MS);
  refuse(
    "a change was lost until the resync",
    writes.slice(written).map(({ key }) => key),
  );
}

/** Makes the edits, under faults if the simulation has a seed, and lets it come to rest. Throws if a guarantee is broken. */
export async function playOut(simulation: Simulation, script: Script): Promise<void> {
  const violations: string[] = [];
  try {
    await script.setUp?.(simulation);
    await simulation.clock.advance(MINUTE_MS);
    for (const { observers } of simulation.clusters)
      observers.push((event) =>
        violations.push(
          ...[regression(script, event), script.invariant?.(simulation, event)].flatMap((found) => found || []),
        ),
      );
    await edit(simulation, script);
    await settle(simulation, script);
  } finally {
    simulation.stop();
  }
  const wronglyDeleted = simulation.writes.filter(
    ({ change }) => (change.do === "delete" || change.do === "evict") && !script.mayDelete?.(change.live),
  );
  refuse(
    "deleted what is not ours",
    wronglyDeleted.map(({ key }) => key),
  );
  refuse("an invariant was broken", violations);
}
