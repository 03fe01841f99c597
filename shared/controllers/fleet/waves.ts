import { selects } from "../../core/objects/selector.ts";
import { batchSize } from "../../core/values/batches.ts";
import { compareText } from "../../core/values/json.ts";
import { hasModule, type Member } from "../../sdk/member.ts";
import { FLEET_MODULE } from "./names.ts";
import type { RolloutSpec, Wave } from "./schema.ts";

export type PlannedWave = Wave & { number: number; clusters: string[] };

/** Deals the selected clusters out to the waves, in order of name. */
export function planWaves(spec: RolloutSpec, members: readonly Member[]): { waves: PlannedWave[]; warnings: string[] } {
  const selected = members
    .filter(({ labels }) => selects(spec.clusterSelector ?? {}, labels))
    .sort((left, right) => compareText(left.name, right.name));
  const eligible = selected.filter((member) => hasModule(member, FLEET_MODULE));
  const dealt = new Set<string>();
  const waves = (spec.waves ?? [{}]).map((wave, index): PlannedWave => {
    const room = batchSize(wave.count ?? "100%", eligible.length) - dealt.size;
    const clusters = eligible
      .filter(({ name, labels }) => !dealt.has(name) && selects(wave.clusterSelector ?? {}, labels))
      .slice(0, Math.max(room, 0))
      .map(({ name }) => name);
    for (const name of clusters) dealt.add(name);
    return { ...wave, number: index + 1, clusters };
  });
  const leftOut = (member: Member): string =>
    `${member.name} is left out: ${eligible.includes(member) ? "it is in no wave" : `its module ${FLEET_MODULE} is off`}`;
  const warnings = [
    ...selected.filter(({ name }) => !dealt.has(name)).map(leftOut),
    ...waves.filter(({ clusters }) => clusters.length === 0).map(({ number }) => `wave ${number} has no cluster`),
  ];
  return { waves, warnings };
}
