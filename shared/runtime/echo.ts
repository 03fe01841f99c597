import type { JsonObject } from "../core/json.ts";
import { SYSTEM_NAMESPACE } from "../core/marks.ts";
import { keyFor, type Live } from "../core/object.ts";
import { wakelineResource } from "../core/resources.ts";
import { isEchoed, ROLLED_OUT_REVISION, stampOf } from "../core/revision.ts";
import type { Outcome } from "./contract.ts";
import type { Member } from "./fleet.ts";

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
