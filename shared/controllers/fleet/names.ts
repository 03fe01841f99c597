import { derivedName } from "../../core/objects/names.ts";
import { type Key, keyFor, type Manifest } from "../../core/objects/object.ts";
import { wakelineResource } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { type Json, listAt } from "../../core/values/json.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { STACK } from "../stacks/names.ts";

export const FLEET_MODULE = "fleet";
export const FLEET_ROLLOUT = wakelineResource("FleetRollout");

/** An annotation with a time until which no new revision is made. Edits of several objects then make one revision. */
export const HOLD_UNTIL = "wakeline.dev/hold-until";
/** A hold that ends further in the future than this is ignored. */
const LONGEST_HOLD_MS = 15 * 60_000;

/** When a hold ends. `undefined` if that time has passed or is too far in the future. */
export function holdEnd(time: string | undefined, now: Date): Date | undefined {
  const until = parseTime(time);
  return until && until > now && until < after(now, LONGEST_HOLD_MS) ? until : undefined;
}

/** The Stack that holds a rollout's own `sources` in each member. */
export const sourcesStackOf = (rollout: string): Key =>
  keyFor(STACK, SYSTEM_NAMESPACE, derivedName(rollout, "sources"));

/** The entries of a rollout's `sources`, and of those of its `stacks`. The spec may be invalid. */
export function sourceEntriesOf(rollout: Manifest): Json[] {
  return [rollout.spec, ...listAt(rollout, "spec", "stacks")].flatMap((holder) => listAt(holder, "sources"));
}

/** `wakeline.dev/order.<id>` holds an order as JSON. The write that records the order removes the annotation. */
export const ORDER_PREFIX = "wakeline.dev/order.";

/** Annotations that give an abort or an undo order as a plain value, for use from kubectl and Git. */
export const ABORT_FORM = "wakeline.dev/abort";
export const UNDO_FORM = "wakeline.dev/undo";

export const lostRevision = (revision: string | undefined): string =>
  `the Secrets of revision ${revision} are gone from ${SYSTEM_NAMESPACE}; deploy it again`;

export const REVISIONS_FINALIZER = "wakeline.dev/delete-revisions";

/** Whether the hub could not query the cluster. Such a state says nothing about the revision's health there. */
export const isOutOfTouch = (state: string): boolean => state === "Unreachable" || state === "Refused";
