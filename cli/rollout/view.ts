import type { ClusterEntry, Wave } from "../../shared/controllers/fleet/schema.ts";
import { isPaused } from "../../shared/core/objects/marks.ts";
import { waveTerms } from "../../shared/operations/overview/details.ts";
import type { KeptRevision, RolloutReport } from "../../shared/operations/rollout.ts";
import { gateLines } from "../support/gates.ts";
import { type Colour, oneLine, paint, table } from "../support/terminal.ts";

const LOOKS: Record<ClusterEntry["state"], [string, Colour]> = {
  Pending: ["·", "dim"],
  Updating: ["◐", "yellow"],
  Measuring: ["◑", "yellow"],
  Ready: ["✔", "green"],
  Failed: ["✖", "red"],
  Unreachable: ["?", "red"],
  Paused: ["‖", "yellow"],
  Drifted: ["≠", "red"],
  Degraded: ["!", "red"],
  Left: ["-", "dim"],
};

function heading(wave: Wave, number: number): string {
  const terms = waveTerms(wave);
  return oneLine(`wave ${number}${terms.length > 0 ? ` (${terms.join(", ")})` : ""}`);
}

function clusterLines(
  { name, state, revision = "-", message = "", leftBehind = [] }: ClusterEntry,
  width: number,
): string[] {
  const [sign, colour] = LOOKS[state];
  const line = `  ${paint(colour, sign)} ${oneLine(name).padEnd(width)}  ${paint(colour, state.padEnd(11))}  ${oneLine(`${revision}  ${message}`)}`;
  return [line.trimEnd(), ...leftBehind.map((object) => `      left behind: ${oneLine(object)}`)];
}

export function drawRollout({ live, spec, status, gates, readiness: { reason, message } }: RolloutReport): string {
  const { clusters = [], warnings = [] } = status;
  const waveCount = Math.max(0, ...clusters.map(({ wave = 0 }) => wave));
  const waves: Wave[] = spec ? (spec.waves ?? [{}]) : Array.from({ length: waveCount }, () => ({}));
  const width = Math.max(0, ...clusters.map(({ name }) => name.length));
  const inWave = (number: number | undefined): string[] =>
    clusters.filter(({ wave }) => wave === number).flatMap((entry) => clusterLines(entry, width));
  const gone = inWave(undefined);
  return [
    paint("bold", oneLine(`${live.metadata.name}: ${reason}${isPaused(live) ? " (paused)" : ""}: ${message}`)),
    ...waves.flatMap((wave, index) => [heading(wave, index + 1), ...inWave(index + 1)]),
    ...(gone.length > 0 ? ["no longer in the rollout", ...gone] : []),
    ...gateLines(gates),
    ...warnings.map((warning) => `warning: ${oneLine(warning)}`),
  ].join("\n");
}

export function drawHistory(kept: KeptRevision[]): string {
  const rows = kept.map(({ revision, time = "-", outcome = "-", inForce, sources = [] }) => [
    revision,
    time,
    outcome,
    inForce ? "yes" : "",
    sources
      .map((source) => `${source.name}: ${source.revision}${source.commit ? ` (${source.commit})` : ""}`)
      .join(", "),
  ]);
  return table([["REVISION", "SINCE", "OUTCOME", "IN FORCE", "SOURCES"], ...rows]);
}
