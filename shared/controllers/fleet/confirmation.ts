import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { ROLLED_OUT_REVISION, SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Notice } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Hooks, Relay, Watch } from "../../sdk/module.ts";
import { type Carried, carriedKinds } from "./carried.ts";
import { FAILED_REVISION, FLEET_ROLLOUT, hasFailed, isConfirmed, ROLLOUT, stampOf } from "./names.ts";

// A member's half of a FleetRollout: confirming a revision or its failure, and telling the hub.

/** Clears the marks of any other revision. Otherwise a rollback to that one would count as done, or failed, before it ran. */
function confirmation(live: Live, isSettled: boolean, isFailed: boolean): JsonObject {
  const revision = stampOf(live)?.revision ?? null;
  return {
    [ROLLED_OUT_REVISION]: isSettled || isConfirmed(live) ? revision : null,
    [FAILED_REVISION]: isFailed ? revision : null,
  };
}

const hubOf = (members: readonly Member[]): Member | undefined => members.find((member) => member.hub);

function rolloutOf(live: Live): Key[] {
  const stamp = stampOf(live);
  return stamp && !stamp.leftBehind ? [keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout)] : [];
}

function hubNotices(live: Live, members: readonly Member[]): Notice[] {
  const hub = hubOf(members);
  return hub ? rolloutOf(live).map((key) => ({ member: hub, key })) : [];
}

export const confirmationHooks: Hooks = {
  // Before any work on a new revision, so that no crash can leave the old one confirmed.
  beforePass: (subject) => confirmation(subject, false, hasFailed(subject)),
  afterPass: ({ live, isSettled, isFailed, hasNews }, members) => ({
    annotations: confirmation(live, isSettled, isFailed),
    notices:
      hasNews || (isSettled && !isConfirmed(live)) || (isFailed && !hasFailed(live)) ? hubNotices(live, members) : [],
  }),
};

function copyWatch({ resource, isInput }: Carried): Watch {
  if (isInput) return { resource, selector: hasLabel(ROLLOUT), metadataOnly: true, concerns: rolloutOf };
  // With no selector, this shares the watch that the kind's own controller has.
  return {
    resource,
    concerns: rolloutOf,
    reads: (live, readinessOf) =>
      stampOf(live) && [withoutStatus(live), isConfirmed(live) && readinessOf(live).state === "ready", hasFailed(live)],
  };
}

/** Tells the hub when a copy is edited, is deleted or changes its health. */
export const copiesRelay: Relay = {
  name: "fleet-copies",
  watches: (modules) => carriedKinds(modules).map(copyWatch),
  to: hubOf,
};
