import { selects } from "../../core/objects/selector.ts";
import { batchSize } from "../../core/values/batches.ts";
import { compareText, digest } from "../../core/values/json.ts";
import { durationMs } from "../../core/values/time.ts";
import { type Closure, closureOf, type Window } from "../../core/values/windows.ts";
import { hasModule, type Member } from "../../sdk/member.ts";
import { FLEET_MODULE } from "./names.ts";
import { type ClusterEntry, MOST_WAVES, type RolloutSpec, type Wave } from "./schema.ts";

export type PlannedWave = Wave & { number: number; clusters: string[] };

/** Assigns the selected clusters to the waves, in order of name. */
export function planWaves(
  spec: Pick<RolloutSpec, "clusterSelector" | "waves">,
  members: readonly Member[],
  module = FLEET_MODULE,
): { waves: PlannedWave[]; warnings: string[] } {
  const selected = members
    .filter(({ labels }) => selects(spec.clusterSelector ?? {}, labels))
    .sort((left, right) => compareText(left.name, right.name));
  const eligible = selected.filter((member) => hasModule(member, module));
  const dealt = new Set<string>();
  const waves = (spec.waves ?? [{}]).map((wave, index): PlannedWave => {
    const own = eligible.filter(({ labels }) => selects(wave.clusterSelector ?? {}, labels)).map(({ name }) => name);
    const waiting = own.filter((name) => !dealt.has(name));
    const room = batchSize(wave.count ?? "100%", own.length) - (own.length - waiting.length);
    const clusters = waiting.slice(0, Math.max(room, 0));
    for (const name of clusters) dealt.add(name);
    return { ...wave, number: index + 1, clusters };
  });
  const leftOut = (member: Member): string =>
    `${member.name} is left out: ${eligible.includes(member) ? "it is in no wave" : `its module ${module} is off`}`;
  const warnings = [
    ...selected.filter(({ name }) => !dealt.has(name)).map(leftOut),
    ...waves.filter(({ clusters }) => clusters.length === 0).map(({ number }) => `wave ${number} has no cluster`),
  ];
  return { waves, warnings };
}

const DEFAULT_TIMEOUT = "15m";

/** How fast a revision spreads: the settings of the spec that are not part of a revision. */
export type Pacing = {
  waves: PlannedWave[];
  /**
   * Identifies which clusters go in which wave. It is absent if the spec has no usable waves, and then nothing
   * advances.
   */
  plan: string | undefined;
  timeoutMs: number;
  failureThreshold: number;
  rollsBack: boolean;
  /** For each cluster, the closed window that keeps it from starting a revision now, if any. */
  closures: ReadonlyMap<string, Closure | undefined>;
  /** Whether the timeout runs for a cluster. By default it does. */
  isTimed?: (entry: ClusterEntry) => boolean;
  now: Date;
};

export function pacingOf(
  spec: RolloutSpec | undefined,
  members: readonly Member[],
  now: Date,
  windows: readonly Window[] = [],
): Pacing & { warnings: string[] } {
  const { waves = [], warnings = [] } = spec ? planWaves(spec, members) : {};
  const order = waves.map(({ clusterSelector = {}, count = "100%", approval = false }) => [
    clusterSelector,
    count,
    approval,
  ]);
  return {
    waves,
    plan: waves.some(({ clusters }) => clusters.length > 0)
      ? digest([spec?.clusterSelector ?? {}, order], 10)
      : undefined,
    timeoutMs: durationMs(spec?.timeout ?? DEFAULT_TIMEOUT),
    failureThreshold: spec?.failureThreshold ?? 0,
    rollsBack: spec?.onFailure === "Rollback",
    closures: new Map(members.map((member) => [member.name, closureOf([windows, spec?.windows], member, now)])),
    now,
    warnings,
  };
}

/** A digest of all the settings that could let a revision go further. */
export const termsOf = ({ clusterSelector, waves, failureThreshold, windows }: RolloutSpec): string =>
  digest({ clusterSelector, waves, failureThreshold, windows }, 10);

/** The pacing for when the spec's waves cannot be used. Each cluster stays in the wave that `known` gives it. */
export function standingStill(pacing: Pacing, known: readonly ClusterEntry[]): Pacing {
  const inWave = (number: number): string[] => known.filter(({ wave }) => wave === number).map(({ name }) => name);
  const length = Math.min(
    known.reduce((last, { wave = 0 }) => Math.max(last, wave), 0),
    MOST_WAVES,
  );
  return {
    ...pacing,
    plan: undefined,
    waves: Array.from({ length }, (_, index) => ({ number: index + 1, clusters: inWave(index + 1) })),
  };
}
