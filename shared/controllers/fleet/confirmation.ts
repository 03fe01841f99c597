import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { keyFor, type Live } from "../../core/objects/object.ts";
import { wakelineResource } from "../../core/objects/resources.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Member } from "../../engine/fleet-file/parse.ts";
import type { Outcome } from "../../sdk/contract.ts";
import { isEchoed, ROLLED_OUT_REVISION, stampOf } from "./names.ts";

// A member's half of a FleetRollout.

export const FLEET_ROLLOUT = wakelineResource("FleetRollout");

/**
 * A merge patch for the annotations of an object that a pass has handled.
 *
 * The echo of another revision goes, because a rollback brings that revision back, and must not find it confirmed.
 */
export function echoMark(live: Live, rolledOut: boolean): JsonObject {
  const revision = stampOf(live)?.revision;
  return { [ROLLED_OUT_REVISION]: revision !== undefined && (rolledOut || isEchoed(live)) ? revision : null };
}

/** Tells the hub to look at this object's rollout. */
export function hubNotices(live: Live, members: readonly Member[]): NonNullable<Outcome["notify"]> {
  const stamp = stampOf(live);
  const hub = members.find((member) => member.hub);
  if (!stamp || stamp.leftBehind || !hub) return [];
  return [{ member: hub, key: keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout) }];
}
