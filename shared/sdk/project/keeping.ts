// Kept children are those that are protected from pruning, by the same rules as elsewhere. They outlive their parent.

import { isKept } from "../../core/objects/kept.ts";
import { describe, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { summarize } from "../../core/values/text.ts";
import type { Cluster, Outcome } from "../contract.ts";
import { accepted } from "../failures.ts";
import { setFinalizer } from "../metadata-writes.ts";
import { inParallel } from "../parallel.ts";
import { detaching, type Family, goesWithParent, listChildren } from "./family.ts";
import { listFormerChildren } from "./former-kinds.ts";

/**
 * Delays a subject's deletion until its kept children have lost their owner reference. A child may have been annotated
 * as kept only a moment before.
 */
export const CHILDREN_FINALIZER = "wakeline.dev/children";

/** Detaches a desired child from its parent if it is kept. Either the desired or the live object may say so. */
export const withKeeping = (object: Manifest, live: Live | undefined, family: Family): Manifest =>
  isKept(object) || (live && isKept(live)) ? patched(object, detaching(object, family)) : object;

/** Removes the parent's owner reference from the kept children. Returns all children, updated. */
export function detachKept(cluster: Cluster, children: Live[], family: Family): Promise<Live[]> {
  return inParallel(children, async (live) => {
    if (!isKept(live) || !goesWithParent(live, family)) return live;
    return accepted(await cluster.write({ do: "patch", live, patch: detaching(live, family) })).live ?? live;
  });
}

/** Detaches the kept children and removes the finalizer. Kubernetes then deletes the other children. */
export async function finalize(cluster: Cluster, family: Family): Promise<Outcome> {
  if (!family.parent.metadata.finalizers?.includes(CHILDREN_FINALIZER)) return {};
  const former = await listFormerChildren(cluster, family);
  const children = await detachKept(cluster, [...(await listChildren(cluster, family)), ...former.children], family);
  const paused = children.filter((live) => isPaused(live) && goesWithParent(live, family));
  if (paused.length > 0) {
    const message = summarize(paused.map((live) => `${describe(live)} is paused, and would be deleted`));
    return { failure: { reason: "PruneFailed", message, stalled: true } };
  }
  await setFinalizer(cluster, family.parent, CHILDREN_FINALIZER, false);
  return {};
}
