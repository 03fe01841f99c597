import { readinessOf } from "../../shared/controllers/index.ts";
import { type Release, workloadRefOf } from "../../shared/controllers/releases/release.ts";
import type { ReleaseStatus } from "../../shared/controllers/releases/schema.ts";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { gateRows } from "../../shared/operations/gates.ts";
import { type BatchState, batchRows } from "../../shared/operations/overview/batches.ts";
import { drawFailure, placeOf } from "../support/diagnosis.ts";
import { gateLines } from "../support/gates.ts";
import { type Colour, oneLine, paint, table } from "../support/terminal.ts";

const BAR_WIDTH = 20;

function bar(done: number, total: number): string {
  const filled = total > 0 ? Math.round((BAR_WIDTH * Math.min(done, total)) / total) : BAR_WIDTH;
  return "█".repeat(filled) + "░".repeat(BAR_WIDTH - filled);
}

const COLOURS: Record<BatchState, Colour> = {
  done: "green",
  ready: "green",
  updating: "yellow",
  halted: "red",
  waiting: "dim",
  reverted: "yellow",
  skipped: "dim",
};

/** A line for each batch, and one for what the release is doing. */
export function releaseView(release: Release, status: ReleaseStatus, cluster: string): string {
  const { live } = release;
  const { kind, name } = workloadRefOf(live) ?? {};
  const batches = batchRows(release, status);
  const rows = batches.map(({ portion, size, ready, state, share: asked }, index) => [
    `${index + 1}`,
    portion,
    bar(ready, size),
    `${ready}/${size}`,
    ...(asked === undefined ? [] : [`${asked}%`]),
    state,
  ]);
  const [header = "", ...lines] = table([
    ["BATCH", "SIZE", "", "READY", ...(release.traffic ? ["TRAFFIC"] : []), "STATE"],
    ...rows,
  ]).split("\n");
  const readiness = readinessOf(live);
  const { reason, message } = readiness;
  const missed = findCondition(status, "Held")?.message;
  const { share } = status.traffic ?? {};
  return [
    paint("bold", oneLine(`${kind} ${live.metadata.namespace}/${name}: BatchRelease ${live.metadata.name}`)),
    oneLine(`revision ${status.updateRevision ?? "-"}, stable ${status.stableRevision ?? "-"}`),
    header,
    ...lines.map((line, index) => paint(COLOURS[batches[index]?.state ?? "waiting"], line)),
    ...(share === undefined ? [] : [`the new pods have ${share}% of traffic`]),
    ...gateLines(gateRows(status.canaryStatus?.gates)),
    ...(missed ? [paint("yellow", oneLine(`HoldMissed: ${missed}`))] : []),
    readiness.state === "failed"
      ? drawFailure(readiness, placeOf(live, cluster))
      : oneLine(`${reason}: ${message || "the release is starting"}`),
  ].join("\n");
}
