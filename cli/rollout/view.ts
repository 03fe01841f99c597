import type { ClusterEntry, RolloutStatus, Wave } from "../../shared/controllers/fleet/schema.ts";
import { describeOrder, revisionsOfCluster } from "../../shared/controllers/fleet/versions.ts";
import { isPaused } from "../../shared/core/objects/well-known.ts";
import { firstFew } from "../../shared/core/values/text.ts";
import { waveTerms } from "../../shared/operations/overview/details.ts";
import type { KeptRevision, RolloutReport } from "../../shared/operations/rollout.ts";
import { staysOut } from "../../shared/operations/rollout-orders.ts";
import { drawFailure, placeOf } from "../support/diagnosis.ts";
import { gateLines } from "../support/gates.ts";
import { type Colour, oneLine, paint, table } from "../support/terminal.ts";

const APPEARANCE: Record<ClusterEntry["state"], [string, Colour]> = {
  Pending: ["·", "dim"],
  Updating: ["◐", "yellow"],
  Measuring: ["◑", "yellow"],
  Ready: ["✔", "green"],
  Failed: ["✖", "red"],
  Unreachable: ["?", "red"],
  Refused: ["⊘", "red"],
  Paused: ["‖", "yellow"],
  Drifted: ["≠", "red"],
  Degraded: ["!", "red"],
  Left: ["-", "dim"],
};

function heading(wave: Wave, number: number): string {
  const terms = waveTerms(wave);
  return oneLine(`wave ${number}${terms.length > 0 ? ` (${terms.join(", ")})` : ""}`);
}

function clusterLines(entry: ClusterEntry, status: RolloutStatus, width: number): string[] {
  const { name, state, message = "", leftBehind = [] } = entry;
  const revision = revisionsOfCluster(status, entry);
  const [sign, colour] = APPEARANCE[state];
  const line = `  ${paint(colour, sign)} ${oneLine(name).padEnd(width)}  ${paint(colour, state.padEnd(11))}  ${oneLine(`${revision}  ${message}`)}`;
  return [line.trimEnd(), ...leftBehind.map((object) => `      left behind: ${oneLine(object)}`)];
}

/** If `hub` is given, a failure is shown with its location and a command to try. */
export function drawRollout({ live, spec, status, gates, readiness }: RolloutReport, hub?: string): string {
  const { reason, message } = readiness;
  const { clusters = [], warnings = [] } = status;
  const waveCount = Math.max(0, ...clusters.map(({ wave = 0 }) => wave));
  const waves: Wave[] = spec ? (spec.waves ?? [{}]) : Array.from({ length: waveCount }, () => ({}));
  const width = Math.max(0, ...clusters.map(({ name }) => name.length));
  const inWave = (number: number | undefined): string[] =>
    clusters.filter(({ wave }) => wave === number).flatMap((entry) => clusterLines(entry, status, width));
  const words = { reason: `${live.metadata.name}: ${reason}${isPaused(live) ? " (paused)" : ""}`, message };
  const gone = inWave(undefined);
  return [
    hub !== undefined && readiness.state === "failed"
      ? drawFailure(words, placeOf(live, hub))
      : paint("bold", oneLine(`${words.reason}: ${message}`)),
    ...waves.flatMap((wave, index) => [heading(wave, index + 1), ...inWave(index + 1)]),
    ...(gone.length > 0 ? ["no longer in the rollout", ...gone] : []),
    ...gateLines(gates),
    ...(status.abandoned ? [oneLine(staysOut(status.revision, live.metadata.name))] : []),
    ...warnings.map((warning) => `warning: ${oneLine(warning)}`),
  ].join("\n");
}

/** `phase` is the rollout's, and so that of its latest revision. */
export function drawHistory(kept: KeptRevision[], phase = "-"): string {
  const rows = kept.map(({ revision, time = "-", outcome, isUndone, inForce, seenIn, sources = [] }, index) => [
    revision,
    time,
    isUndone ? "Undone" : (outcome ?? (index === kept.length - 1 ? phase : "Replaced")),
    inForce ? "yes" : "",
    firstFew(seenIn, 3).join(", "),
    sources
      .map((source) => `${source.name}: ${source.revision}${source.commit ? ` (${source.commit})` : ""}`)
      .join(", "),
  ]);
  const orders = kept
    .flatMap((entry) => entry.orders)
    .map((order) => [order.at, order.by, order.revision, describeOrder(order)]);
  const causes = kept.flatMap(({ revision, cause }) => (cause ? oneLine(`${revision} was given up: ${cause}`) : []));
  return [
    table([["REVISION", "SINCE", "OUTCOME", "IN FORCE", "SEEN IN", "SOURCES"], ...rows]),
    ...(causes.length > 0 ? [causes.join("\n")] : []),
    ...(orders.length > 0 ? [table([["AT", "BY", "REVISION", "ORDER"], ...orders])] : []),
  ].join("\n\n");
}
