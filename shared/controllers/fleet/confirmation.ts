import { ROLLED_OUT_REVISION, SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { keyFor, type Live } from "../../core/objects/object.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Notice } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Hooks } from "../../sdk/module.ts";
import { FLEET_ROLLOUT, isConfirmed, stampOf } from "./names.ts";

// A member's half of a FleetRollout: confirming a revision, and telling the hub.

/** Clears the confirmation of any other revision. Otherwise a rollback to that one would count as done before it ran. */
function confirmation(live: Live, isSettled: boolean): JsonObject {
  const revision = stampOf(live)?.revision;
  return { [ROLLED_OUT_REVISION]: revision !== undefined && (isSettled || isConfirmed(live)) ? revision : null };
}

function hubNotices(live: Live, members: readonly Member[]): Notice[] {
  const stamp = stampOf(live);
  const hub = members.find((member) => member.hub);
  if (!stamp || stamp.leftBehind || !hub) return [];
  return [{ member: hub, key: keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout) }];
}

export const confirmationHooks: Hooks = {
  // Before any work on a new revision, so that no crash can leave the old one confirmed.
  beforePass: (subject) => confirmation(subject, false),
  afterPass: ({ live, isSettled, hasNews }, members) => ({
    annotations: confirmation(live, isSettled),
    notices: hasNews || (isSettled && !isConfirmed(live)) ? hubNotices(live, members) : [],
  }),
};
