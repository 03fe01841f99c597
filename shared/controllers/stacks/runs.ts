import { annotationOf, isKind, type Live, type Manifest, patched, refOf } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { at, digest } from "../../core/values/json.ts";
import type { Cluster, Pass, Written } from "../../sdk/contract.ts";
import { applyTarget, type Target } from "../../sdk/object-set.ts";
import { ONE_SHOT_KINDS } from "./names.ts";
import type { InventoryEntry } from "./schema.ts";

// Jobs and Restarts run once for each content.

const RUN_DIGEST = "wakeline.dev/run-digest";

export const isOneShot = (object: Manifest): boolean => ONE_SHOT_KINDS.some((type) => isKind(object, type));

export function withRunDigest(object: Manifest): Manifest {
  if (!isOneShot(object)) return object;
  const { labels, annotations } = object.metadata;
  return patched(object, {
    metadata: { annotations: { [RUN_DIGEST]: digest({ labels, annotations, spec: object.spec }) } },
  });
}

export function runOf(live: Live, { readinessOf }: Pass): InventoryEntry["run"] {
  const content = annotationOf(live, RUN_DIGEST);
  const states = { ready: "Succeeded", failed: "Failed", progressing: "Started" } as const;
  const { state } = readinessOf({ ...live, metadata: {} });
  return content === undefined ? undefined : { digest: content, state: states[state] };
}

/**
 * Whether this content has had its run, and the object is gone.
 *
 * One that removes itself may go before we see it finish, and counts as finished. Any other Job that goes while it runs
 * was deleted by someone, which is drift.
 */
export function isSpent({ object, live }: Target, entry: InventoryEntry | undefined): boolean {
  if (live || !entry?.run || entry.run.digest !== annotationOf(object, RUN_DIGEST)) return false;
  const removesItself = !isKind(object, kinds.Job) || at(object, "spec", "ttlSecondsAfterFinished") !== undefined;
  return entry.run.state !== "Started" || removesItself;
}

/** Their specs cannot be edited, so new content replaces the object. */
export async function writeOneShot(cluster: Cluster, target: Target): Promise<Written> {
  const { object, live, confidential } = target;
  const started = live && annotationOf(live, RUN_DIGEST);
  if (!live || started === annotationOf(object, RUN_DIGEST)) return applyTarget(cluster, target);
  if (started === undefined) {
    // An adopted one that the server accepts as it is has had its run.
    const adopted = await cluster.write({ do: "apply", object, live, confidential });
    if (adopted.result !== "refused" || adopted.code !== 422) return adopted;
  }
  const deleted = await cluster.write({ do: "delete", live });
  if (deleted.result === "refused" || deleted.result === "paused") return deleted;
  const lingering = await cluster.get(refOf(object));
  if (lingering) return { result: "unchanged", live: lingering };
  return applyTarget(cluster, { ...target, live: undefined });
}

/** The object that was to be replaced is still there, held by a finalizer or a pause. */
export function isEarlierRun({ object }: Target, live: Live): boolean {
  return isOneShot(object) && annotationOf(live, RUN_DIGEST) !== annotationOf(object, RUN_DIGEST);
}
