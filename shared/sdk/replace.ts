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

/** The pods of a StatefulSet stay while it is replaced, if the new one will select them. */
const keepsItsPods = (object: Manifest, live: Live): boolean =>
  isKind(object, kinds.StatefulSet) && equal(podSelector(object), podSelector(live));

/** Whether a refused update may be answered by replacing the object. One that `runsOnce` need not ask for that. */
export function mayReplace({ object, live }: Child, refusal: Refusal, runsOnce = false): boolean {
  if (!live || refusal.code !== 422 || refusal.cause !== "invalid") return false;
  if (runsOnce) return true;
  const takesClaims = textAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
  if (isOneOf(object, NEVER_REPLACED) || (takesClaims && !keepsItsPods(object, live))) return false;
  return (annotationOf(object, "wakeline.dev/replace") ?? String(asksToBeRecreated(object))) === "true";
}

/** Why the new object would be refused once the old one is gone, if it would. */
export async function refusalOfSuccessor(
  cluster: Cluster,
  { object, confidential }: Child,
): Promise<Refusal | undefined> {
  const tried = await cluster.write({ do: "create", object: intentOf(object), confidential, dryRun: true });
  // The old object still has the name, its share of the quota and its ports.
  const isInItsOwnWay = ["exists", "quota", "allocated", "no-dry-run"];
  return tried.result === "refused" && !isInItsOwnWay.includes(tried.cause) ? tried : undefined;
}

/** Where a finalizer holds the old object, the result is that object, and a later pass creates the new one. */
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

/** Applies a child, and replaces it if that is refused and it asks to be. A dry run tries its successor instead. */
export async function applyOrReplace(cluster: Cluster, child: Child, dryRun?: true): Promise<Written> {
  const { live } = child;
  const written = await applyOne(cluster, child, dryRun);
  if (!live || written.result !== "refused" || !mayReplace(child, written)) return written;
  if (dryRun) return (await refusalOfSuccessor(cluster, child)) ?? { result: "updated", live };
  return replace(cluster, child, live, { ...child, live: undefined });
}
