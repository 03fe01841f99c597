import type { ClusterEntry, RolloutSpec, RolloutStatus, Wave } from "../shared/controllers/fleet/schema.ts";
import { readinessOf } from "../shared/controllers/index.ts";
import { isPaused } from "../shared/core/objects/marks.ts";
import type { Subject } from "../shared/sdk/contract.ts";
import { type Colour, oneLine, paint } from "./terminal.ts";

export type ParsedRollout = Subject<RolloutSpec, RolloutStatus>;

const LOOKS: Record<ClusterEntry["state"], [string, Colour]> = {
  Pending: ["·", "dim"],
  Updating: ["◐", "yellow"],
  Ready: ["✔", "green"],
  Failed: ["✖", "red"],
  Unreachable: ["?", "red"],
  Paused: ["‖", "yellow"],
  Left: ["-", "dim"],
};

function heading({ approval, soak, maxConcurrent }: Wave, number: number): string {
  const terms = [approval && "needs approval", maxConcurrent && `${maxConcurrent} at a time`, soak && `soak ${soak}`];
  const given = terms.filter(Boolean);
  return `wave ${number}${given.length > 0 ? ` (${given.join(", ")})` : ""}`;
}

function clusterLines(
  { name, state, revision = "-", message = "", leftBehind = [] }: ClusterEntry,
  width: number,
): string[] {
  const [sign, colour] = LOOKS[state];
  const line = `  ${paint(colour, sign)} ${oneLine(name).padEnd(width)}  ${paint(colour, state.padEnd(11))}  ${oneLine(`${revision}  ${message}`)}`;
  return [line.trimEnd(), ...leftBehind.map((object) => `      left behind: ${oneLine(object)}`)];
}

export function drawRollout({ live, spec, status = {} }: ParsedRollout): string {
  const { clusters = [], warnings = [] } = status;
  const { reason, message = "" } = readinessOf(live);
  const width = Math.max(0, ...clusters.map(({ name }) => name.length));
  const inWave = (number: number | undefined): string[] =>
    clusters.filter(({ wave }) => wave === number).flatMap((entry) => clusterLines(entry, width));
  const gone = inWave(undefined);
  return [
    paint("bold", oneLine(`${live.metadata.name}: ${reason}${isPaused(live) ? " (paused)" : ""}: ${message}`)),
    ...(spec.waves ?? [{}]).flatMap((wave, index) => [heading(wave, index + 1), ...inWave(index + 1)]),
    ...(gone.length > 0 ? ["no longer in the rollout", ...gone] : []),
    ...warnings.map((warning) => `warning: ${oneLine(warning)}`),
  ].join("\n");
}
