import { annotationOf, type Live, type Manifest } from "../../../core/objects/object.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { textAt } from "../../../core/values/json.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { isRefreshed } from "../../../sdk/refresh.ts";
import { unfinishedReloads } from "../../reloads/awaiting.ts";
import { SKIPS_WINDOWS } from "../../restarts/names.ts";
import type { StackStatus } from "../status.ts";

/** The unfinished reloads that the revision's ConfigMaps and Secrets cause. The rollout's wave waits for them too. */
export async function reloadsCausedBy(stack: Live, objects: readonly Manifest[], pass: Pass): Promise<Live[]> {
  const stamp = stampOf(stack);
  if (!stamp || stamp.leftBehind || textAt(stack, "status", "readyRevision") === stamp.revision) return [];
  const isUrgent = stamp.isRollback || annotationOf(stack, SKIPS_WINDOWS) === stamp.revision;
  return unfinishedReloads(objects, { writer: stack, request: stamp.revision, isUrgent }, pass);
}

/** The status fields that tell the forwarder which reloads wake the Stack. `others` counts other unready objects. */
export function reloadNotes(reloads: readonly Live[], others: number): Pick<StackStatus, "reloads" | "heldBy"> {
  const held = reloads.map((live) => (isRefreshed(live) ? textAt(live, "status", "heldBy") : undefined));
  const namespaces = [...new Set(reloads.flatMap(({ metadata }) => metadata.namespace ?? []))].sort();
  return {
    reloads: namespaces.length > 0 ? namespaces : undefined,
    heldBy: others === 0 && held.every(Boolean) ? held[0] : undefined,
  };
}
