import type { Pass } from "../../sdk/contract.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../../sdk/parallel.ts";
import { WaveGates } from "./gating.ts";
import { dueClusters, hasArrived, isSoakOver, type Progress, type Rules, type Sighting } from "./progress.ts";
import type { RolloutStatus } from "./schema.ts";
import { type Shipment, troubleOf, visit } from "./visit.ts";

// Which clusters a pass looks at, and how it goes on where the last pass ran out of time.

/** The rest of the time is for the visits that have begun. */
const LAST_START = 0.8;
/** A pass whose reads took all of its time must still gain ground. */
const LEAST_VISITS = 8;

/** `isUnprompted`: neither a notice nor the wake time caused the pass, so it may be a resync. */
export type Prompt = { senders: string[]; isUnprompted: boolean };

/** `urgent` are looked at in every pass. `swept` are in order of name, and each is looked at once in a sweep. */
export type Plan = { urgent: string[]; swept: string[]; sweep: RolloutStatus["sweep"] };

export function planLooks(progress: Progress, rules: Rules, prompt: Prompt, earlier: RolloutStatus["sweep"]): Plan {
  const { senders, isUnprompted } = prompt;
  const isAtRest = progress.phase === "Complete" || progress.phase === "RolledBack";
  const rechecks = isSoakOver(progress, rules) || (isAtRest && (isUnprompted || earlier?.rechecks === true));
  const due = new Set(dueClusters(progress, rules, { senders }));
  const urgent = new Set([...senders.filter((name) => due.has(name)), ...due]);
  if (senders.length > 0 && !earlier && !rechecks) return { urgent: [...urgent], swept: [], sweep: undefined };
  const sweep = earlier?.rechecks === rechecks ? earlier : { through: "", rechecks };
  const swept = dueClusters(progress, rules, { rechecks }).filter((name) => name > sweep.through && !urgent.has(name));
  return { urgent: [...urgent], swept, sweep };
}

export type Looked = {
  sightings: Map<string, Sighting>;
  unvisited: Set<string>;
  /** Where the next pass is to go on. */
  sweep: RolloutStatus["sweep"];
};

export async function look(
  plan: Plan,
  progress: Progress,
  rules: Rules,
  shipment: Shipment,
  pass: Pass,
): Promise<Looked> {
  const members = new Map(pass.fleet.members.map((member) => [member.name, member]));
  const entries = new Map(progress.clusters.map((entry) => [entry.name, entry]));
  const endsSoak = isSoakOver(progress, rules);
  const gates = new WaveGates(progress, rules, shipment, pass);
  const sightings = new Map<string, Sighting>();
  const unvisited = new Set<string>();
  const visitOne = async (name: string, index: number): Promise<void> => {
    const [member, entry] = [members.get(name), entries.get(name)];
    if (!member || !entry) return;
    if (index >= LEAST_VISITS && (unvisited.size > 0 || pass.budgetUsed() > LAST_START))
      return void unvisited.add(name);
    const wasConfirmed = entry.confirmedRevision === shipment.revision;
    const isWatched = hasArrived(entry) || (wasConfirmed && entry.state === "Unreachable");
    // The end of a soak tests the revision itself, so the cluster must have it whole and become ready with it.
    const onlyChecks = isWatched && !(endsSoak && entry.wave === progress.wave);
    const sighting = await visit(() => pass.fleet.open(member), { ...shipment, wasConfirmed, onlyChecks }, pass.fleet);
    sightings.set(name, await gates.judge(sighting, entry, member).catch(troubleOf));
  };
  await inParallel([...plan.urgent, ...plan.swept], visitOne, CONCURRENT_CLUSTERS);
  const through = plan.swept.findLast((name) => !unvisited.has(name)) ?? plan.sweep?.through ?? "";
  return { sightings, unvisited, sweep: plan.sweep && unvisited.size > 0 ? { ...plan.sweep, through } : undefined };
}
