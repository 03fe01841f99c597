import { annotationOf, type Live, type Manifest } from "../../../core/objects/object.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { textAt } from "../../../core/values/json.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { isRefreshed } from "../../../sdk/refresh.ts";
import { unfinishedReloads } from "../../reloads/awaiting.ts";
import { SKIPS_WINDOWS } from "../../restarts/names.ts";
import type { StackStatus } from "../status.ts";

/** The reloads that a revision's ConfigMaps and Secrets cause are a part of it, so its wave waits for them. */
export async function reloadsCausedBy(stack: Live, objects: readonly Manifest[], pass: Pass): Promise<Live[]> {
  const stamp = stampOf(stack);
  if (!stamp || stamp.leftBehind || textAt(stack, "status", "readyRevision") === stamp.revision) return [];
  const isUrgent = stamp.isRollback || annotationOf(stack, SKIPS_WINDOWS) === stamp.revision;
  return unfinishedReloads(objects, { writer: stack, request: stamp.revision, isUrgent }, pass);
}

/** For the status, by which the forwarder knows to wake the Stack. */
export function reloadNotes(reloads: readonly Live[], others: number): Pick<StackStatus, "reloads" | "heldBy"> {
  const held = reloads.map((live) => (isRefreshed(live) ? textAt(live, "status", "heldBy") : undefined));
  const namespaces = [...new Set(reloads.flatMap(({ metadata }) => metadata.namespace ?? []))].sort();
  return {
    reloads: namespaces.length > 0 ? namespaces : undefined,
    heldBy: others === 0 && held.every(Boolean) ? held[0] : undefined,
  };
}
