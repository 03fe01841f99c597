// Deleting an object and creating it again, for a change that the API server refuses to make in place.

import { REPLICAS } from "../core/objects/autoscaled.ts";
import { asksToBeRecreated } from "../core/objects/foreign-options.ts";
import { KEPT_KINDS } from "../core/objects/kept.ts";
import { annotationOf, isKind, isOneOf, type Live, type Manifest, patched, refOf } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { isPaused } from "../core/objects/well-known.ts";
import { podSelector } from "../core/objects/workload.ts";
import { at, equal, textAt } from "../core/values/json.ts";
import { intentOf } from "./applied.ts";
import type { Child } from "./children.ts";
import type { Cluster, Refusal, Written } from "./contract.ts";
import { applyOne } from "./object-set.ts";

const NEVER_REPLACED = [...KEPT_KINDS, kinds.PersistentVolume];

/** Whether a StatefulSet's pods can stay while it is replaced. They can if the new one has the same selector. */
const keepsItsPods = (object: Manifest, live: Live): boolean =>
  isKind(object, kinds.StatefulSet) && equal(podSelector(object), podSelector(live));

/** Whether to replace the object after a refused update. The object must opt in, unless it `runsOnce`. */
export function mayReplace({ object, live }: Child, refusal: Refusal, runsOnce = false): boolean {
  if (!live || refusal.code !== 422 || refusal.cause !== "invalid") return false;
  if (runsOnce) return true;
  const takesClaims = textAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
  if (isOneOf(object, NEVER_REPLACED) || (takesClaims && !keepsItsPods(object, live))) return false;
  return (annotationOf(object, "wakeline.dev/replace") ?? String(asksToBeRecreated(object))) === "true";
}

/** Dry-runs the create, and returns the refusal that the new object would still get after the old one is deleted. */
export async function refusalOfSuccessor(
  cluster: Cluster,
  { object, confidential }: Child,
): Promise<Refusal | undefined> {
  const tried = await cluster.write({ do: "create", object: intentOf(object), confidential, dryRun: true });
  // Ignore refusals that the old object causes by holding the name, quota or ports, and webhooks with no dry run.
  const isInItsOwnWay = ["exists", "quota", "allocated", "no-dry-run"];
  return tried.result === "refused" && !isInItsOwnWay.includes(tried.cause) ? tried : undefined;
}

/**
 * Deletes `live` and creates `successor`. If a finalizer delays the deletion, the old object is returned, and a later
 * reconcile creates the new one.
 */
export async function replace(cluster: Cluster, child: Child, live: Live, successor: Child): Promise<Written> {
  const refusal =
    isPaused(live) || live.metadata.deletionTimestamp ? undefined : await refusalOfSuccessor(cluster, child);
  if (refusal) return refusal;
  const deleted = await cluster.write({
    do: "delete",
    live,
    propagation: keepsItsPods(child.object, live) ? "Orphan" : undefined,
  });
  if (deleted.result === "refused" || deleted.result === "paused") return deleted;
  const lingering = await cluster.get(refOf(child.object));
  if (lingering) return { result: "unchanged", live: lingering };
  const size = child.leave?.includes(REPLICAS) ? at(live, ...REPLICAS) : undefined;
  const object = size === undefined ? successor.object : patched(successor.object, { spec: { replicas: size } });
  return applyOne(cluster, { ...successor, object });
}

/** Applies a child. If the update is refused and the child opts in, replaces it. A dry run only tries the create. */
export async function applyOrReplace(cluster: Cluster, child: Child, dryRun?: true): Promise<Written> {
  const { live } = child;
  const written = await applyOne(cluster, child, dryRun);
  if (!live || written.result !== "refused" || !mayReplace(child, written)) return written;
  if (dryRun) return (await refusalOfSuccessor(cluster, child)) ?? { result: "updated", live };
  return replace(cluster, child, live, { ...child, live: undefined });
}
