// Jobs and Restarts run once for each version of their content, which this annotation identifies. Hook Jobs, hook
// Restarts and hook Pods run once for each change of the Stack.

import { annotationOf, isKind, isOneOf, type Live, type Manifest, patched } from "../../../core/objects/object.ts";
import { at, digest, type JsonObject } from "../../../core/values/json.ts";
import type { Child } from "../../../sdk/children.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { AWAITS_STACK, RESTART } from "../../restarts/names.ts";
import { isAppliedOnce, ONE_SHOT_KINDS } from "../names.ts";
import { isOneShot, isTransient } from "../render/hooks.ts";
import type { InventoryEntry } from "../status.ts";

const RUN_DIGEST = "wakeline.dev/run-digest";

type RunRecord = InventoryEntry["run"];

/** Adds the run digest. A hook's digest also has the change's number, and its position among hooks of the same name. */
export function withRunDigest(object: Manifest, { change, step } = { change: 0, step: 0 }): Manifest {
  if (!isOneShot(object)) return object;
  const { labels, annotations } = object.metadata;
  const parts = [digest({ labels, annotations, spec: object.spec }), ...(change > 0 ? [change, step] : [])];
  return patched(object, { metadata: { annotations: { [RUN_DIGEST]: parts.join("-") } } });
}

const contentOf = (object: Manifest): string | undefined => annotationOf(object, RUN_DIGEST);

export const changeNumberOf = (live: Live): number => Number(contentOf(live)?.split("-")[1]) || 0;

const ttlFieldOf = (object: Manifest): string =>
  isKind(object, RESTART) ? "ttlAfterFinished" : "ttlSecondsAfterFinished";

const hasTtl = (object: Manifest): boolean => at(object, "spec", ttlFieldOf(object)) != null;

/**
 * Whether the object is deleted after its run, so that a stalled instance of wakeline could create it again. Pods are
 * left out, since a Pod cannot be suspended.
 */
const needsGuard = (object: Manifest): boolean =>
  isOneOf(object, ONE_SHOT_KINDS) && (hasTtl(object) || isTransient(object));

export const isSuspended = (live: Manifest): boolean =>
  at(live, "spec", "suspend") === true || annotationOf(live, AWAITS_STACK) !== undefined;

const suspension = (object: Manifest): JsonObject =>
  isKind(object, RESTART) ? { metadata: { annotations: { [AWAITS_STACK]: "true" } } } : { spec: { suspend: true } };

export function runOf(object: Manifest, live: Live, { readinessOf }: Pass): RunRecord {
  const content = contentOf(live);
  const states = { ready: "Succeeded", failed: "Failed", progressing: "Started" } as const;
  const state = states[readinessOf({ ...live, metadata: {} }).state];
  const ttlWithheld = (state === "Started" && hasTtl(object) && !hasTtl(live)) || undefined;
  return content === undefined ? undefined : { digest: content, state, ttlWithheld };
}

/**
 * Whether this content has already run, and the object is gone.
 *
 * An object with a time to live may be gone before we saw it finish, so it counts as finished. Any other Job that
 * disappears while it runs was deleted by someone, which is drift.
 */
export function isSpent({ object, live }: Child, run: RunRecord): boolean {
  if (live || !run || (run.digest !== contentOf(object) && !isAppliedOnce(object))) return false;
  return run.state !== "Started" || isKind(object, RESTART) || (hasTtl(object) && !run.ttlWithheld);
}

export const isSameRun = (object: Manifest, live: Live): boolean => contentOf(live) === contentOf(object);

/** Whether the live object is a run of other content. It is not replaced yet, or a finalizer or a pause keeps it. */
export function isEarlierRun({ object }: Child, live: Live): boolean {
  return isOneShot(object) && !isAppliedOnce(object) && !isSameRun(object, live);
}

/**
 * An earlier run cannot be edited, and is replaced. An adopted object has no digest: if the server accepts it as it is,
 * it counts as having run.
 */
export const mustBeReplaced = (child: Child): boolean =>
  child.live !== undefined && contentOf(child.live) !== undefined && isEarlierRun(child, child.live);

/**
 * Guards a Job or Restart that deletes itself, which could otherwise run, disappear and be created again before we have
 * recorded anything. It is created suspended, starts once its uid is recorded, and gets its time to live once its
 * result is recorded.
 */
export function guarded<T extends Child>(child: T, recorded: InventoryEntry | undefined): T {
  const { object, live } = child;
  if (!needsGuard(object) || (live && (hasTtl(live) || isEarlierRun(child, live)))) return child;
  const run = live && recorded?.uid === live.metadata.uid ? recorded.run : undefined;
  if (run && run.state !== "Started") return child;
  const waits = !run && (!live || isSuspended(live));
  const lasting = patched(object, { spec: { [ttlFieldOf(object)]: null } });
  return { ...child, object: waits ? patched(lasting, suspension(object)) : lasting };
}

/**
 * Whether a stalled instance created this object again after its run. It is still suspended, so it has done nothing.
 */
export function isLateCopy({ object, live }: Child, run: RunRecord, recordedUid: string | undefined): boolean {
  if (!live || !needsGuard(object) || !isSuspended(live) || !contentOf(live) || recordedUid === live.metadata.uid)
    return false;
  return isSpent({ object, live: undefined }, run);
}
