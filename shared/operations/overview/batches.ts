import { type Release, workloadRefOf } from "../../controllers/releases/release.ts";
import type { ReleaseStatus } from "../../controllers/releases/schema.ts";
import { batchSize, deploymentLimit } from "../../core/values/batches.ts";

export type BatchState = "done" | "ready" | "updating" | "halted" | "waiting" | "reverted" | "skipped";

/** `size` is how many pods are updated once the batch is done, and `ready` how many of those are ready. `share` is its percentage of traffic. */
export type BatchRow = { portion: string; size: number; ready: number; state: BatchState; share?: number };

function stateOf(index: number, status: ReleaseStatus): BatchState {
  const { phase, traffic, canaryStatus = {} } = status;
  // Treat the release as promoted once traffic starts moving, which happens before `ending` is stored.
  const ending = status.ending ?? (traffic?.goal === "promote" ? "Promoted" : undefined);
  const { currentBatch = 0, batchState, halted } = canaryStatus;
  if (ending === "Aborted") return index <= currentBatch ? "reverted" : "skipped";
  if (ending === "Promoted") return phase === "Completed" || index <= currentBatch ? "done" : "updating";
  if (index < currentBatch) return "done";
  if (index > currentBatch || phase === "Preparing") return ending ? "skipped" : "waiting";
  if (halted) return "halted";
  return batchState === "Ready" ? "ready" : "updating";
}

export function batchRows({ live, batches, isCanary, traffic }: Release, status: ReleaseStatus): BatchRow[] {
  const replicas = Math.max(status.observedWorkloadReplicas ?? 0, 0);
  const updated = status.ending === "Aborted" ? 0 : (status.canaryStatus?.updatedReadyReplicas ?? 0);
  const sizeOf = workloadRefOf(live)?.kind === "Deployment" && !isCanary ? deploymentLimit : batchSize;
  return batches.map((portion, index) => {
    const size = sizeOf(portion, replicas);
    return {
      portion: String(portion),
      size,
      ready: Math.min(updated, size),
      state: stateOf(index, status),
      share: traffic?.shares[index],
    };
  });
}
