// Children that must outlive their parent: the same objects that pruning leaves everywhere else.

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

/** Holds a subject until a child that was marked a moment before has lost its owner reference. */
export const CHILDREN_FINALIZER = "wakeline.dev/children";

/** The mark counts whether the function or a person has set it. */
export const withKeeping = (object: Manifest, live: Live | undefined, family: Family): Manifest =>
  isKept(object) || (live && isKept(live)) ? patched(object, detaching(object, family)) : object;

/** Takes the parent's reference off the children that are kept, and gives all as they then are. */
export function detachKept(cluster: Cluster, children: Live[], family: Family): Promise<Live[]> {
  return inParallel(children, async (live) => {
    if (!isKept(live) || !goesWithParent(live, family)) return live;
    return accepted(await cluster.write({ do: "patch", live, patch: detaching(live, family) })).live ?? live;
  });
}

/** Lets a subject that is being deleted go. Kubernetes then deletes the children that still refer to it. */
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
