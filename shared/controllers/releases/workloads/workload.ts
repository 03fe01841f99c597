import type { Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPodFinished, podSelector } from "../../../core/objects/workload.ts";
import type { Portion, Split } from "../../../core/values/batches.ts";
import type { JsonObject } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";

export type Batch = Split & { portion: Portion; noNeedUpdate: number };

export type Revision = { name: string; set: Live; pods: Live[]; replicas: number; available: number };

/** Revisions that each have a size of their own, whatever the strategy's surge. */
export type SideBySide = {
  revisions: Revision[];
  /** The minimum of available pods that the strategy allows. */
  leastAvailable: number;
  /** Until the next `resize`, the workload's own controller could take a revision's pods away. */
  isExposed: boolean;
  /** Revisions that are not named keep their size. */
  resize(sizes: Record<string, number>): Promise<void>;
};

/**
 * A workload as it was read, and all that a release may do to it. Methods that return a boolean say whether they wrote.
 */
export interface Workload {
  live: Live;
  replicas: number;
  currentRevision: string | undefined;
  updateRevision: string | undefined;
  updatedReplicas: number;
  updatedReadyReplicas: number;
  /** All of its pods, terminating ones included, and those of them that are on the update revision. */
  pods: Live[];
  updatedPods: Live[];
  /** Whether a batch is ready only once its pods are labelled. */
  awaitsLabels: boolean;
  split(portion: Portion, noNeedUpdate: number): Split;
  /** For kinds that update by ordinal: whether the batch reaches this pod. */
  reaches?(pod: Live, batch: Batch): boolean;
  /** Takes control and holds every pod at its template, unless `release` has done so already. */
  claim(release: Live): Promise<boolean>;
  /** Lets the batch's pods update. With `exactly`, it also lowers a limit that allows more than the batch. */
  open(batch: Batch, exactly: boolean): Promise<boolean>;
  /** Work that the workload's own controller leaves to us while the batch is open. */
  drive?(batch: Batch): Promise<boolean>;
  /** In place of `drive`, for a release that moves traffic. */
  sideBySide?: SideBySide;
  /** Removes broken pods of a revision that is no longer wanted, where they would block the update for ever. */
  unblock?(stableRevision: string | undefined): Promise<boolean>;
  /** The merge patch that gives up control, after any writes that must come before it. */
  leave(promote: boolean): Promise<JsonObject>;
  /** Removes what the release left on other objects, once control is given up. */
  tidy?(): Promise<void>;
  templateAt(revision: string): Promise<JsonObject | undefined>;
}

export async function patchLive(cluster: Cluster, live: Live, patch: JsonObject): Promise<boolean> {
  return accepted(await cluster.write({ do: "patch", live, patch })).result === "updated";
}

/** Objects that match the workload's selector. The caller checks whose they are. */
export async function selected(cluster: Cluster, workload: Live, kind: "Pod" | "ReplicaSet"): Promise<Live[]> {
  const selector = podSelector(workload);
  const found = selector
    ? await cluster.list({ ...kinds[kind], namespace: workload.metadata.namespace, selector })
    : [];
  return found.filter((object) => !isPodFinished(object));
}
