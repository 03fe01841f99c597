import { readinessOf } from "../../shared/controllers/index.ts";
import { type Release, workloadRefOf } from "../../shared/controllers/releases/release.ts";
import type { ReleaseStatus } from "../../shared/controllers/releases/schema.ts";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { batchSize, deploymentLimit } from "../../shared/core/values/batches.ts";
import { gateRows } from "../../shared/operations/gates.ts";
import { gateLines } from "../support/gates.ts";
import { type Colour, oneLine, paint, table } from "../support/terminal.ts";

const BAR_WIDTH = 20;

function bar(done: number, total: number): string {
  const filled = total > 0 ? Math.round((BAR_WIDTH * Math.min(done, total)) / total) : BAR_WIDTH;
  return "█".repeat(filled) + "░".repeat(BAR_WIDTH - filled);
}

function stateOf(index: number, { phase, ending, canaryStatus = {} }: ReleaseStatus): [word: string, colour: Colour] {
  const { currentBatch = 0, batchState, halted } = canaryStatus;
  if (ending === "Aborted") return index <= currentBatch ? ["reverted", "yellow"] : ["skipped", "dim"];
  if (ending === "Promoted")
    return phase === "Completed" || index <= currentBatch ? ["done", "green"] : ["updating", "yellow"];
  if (index < currentBatch) return ["done", "green"];
  if (index > currentBatch || phase === "Preparing") return [ending ? "skipped" : "waiting", "dim"];
  if (halted) return ["halted", "red"];
  return batchState === "Ready" ? ["ready", "green"] : ["updating", "yellow"];
}

/** A line for each batch, and one for what the release is doing. */
export function releaseView({ live, batches, isCanary }: Release, status: ReleaseStatus): string {
  const { kind, name } = workloadRefOf(live) ?? {};
  const replicas = Math.max(status.observedWorkloadReplicas ?? 0, 0);
  const ready = status.ending === "Aborted" ? 0 : (status.canaryStatus?.updatedReadyReplicas ?? 0);
  const states = batches.map((_, index) => stateOf(index, status));
  const rows = batches.map((portion, index) => {
    const size = (kind === "Deployment" && !isCanary ? deploymentLimit : batchSize)(portion, replicas);
    return [
      `${index + 1}`,
      `${portion}`,
      bar(ready, size),
      `${Math.min(ready, size)}/${size}`,
      states[index]?.[0] ?? "",
    ];
  });
  const [header = "", ...lines] = table([["BATCH", "SIZE", "", "READY", "STATE"], ...rows]).split("\n");
  const { reason, message } = readinessOf(live);
  const missed = findCondition(status, "Held")?.message;
  return [
    paint("bold", oneLine(`${kind} ${live.metadata.namespace}/${name}: BatchRelease ${live.metadata.name}`)),
    header,
    ...lines.map((line, index) => paint(states[index]?.[1] ?? "dim", line)),
    ...gateLines(gateRows(status.canaryStatus?.gates)),
    ...(missed ? [paint("yellow", oneLine(`HoldMissed: ${missed}`))] : []),
    oneLine(`${reason}: ${message || "the release is starting"}`),
  ].join("\n");
}
