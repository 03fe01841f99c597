import { patchBetween } from "../../core/merge/merge-patch.ts";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { difference, type FieldSet, fieldRecordsOf, fieldSteps } from "../../core/objects/field-sets.ts";
import { annotationOf, keyOf, type Labels, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { APPLIED, FLEET_REVISION } from "../../core/objects/well-known.ts";
import { at, digest, type Json, type JsonObject } from "../../core/values/json.ts";
import { intentOf, templateDigest } from "../../sdk/applied.ts";
import type { Change } from "../../sdk/contract.ts";
import type { Draft, Hooks } from "../../sdk/module.ts";
import { findDrift } from "./drift.ts";
import { isAppliedBy, isOurRecord, mergedWith, type Ownership, ownershipOf } from "./field-owners.ts";
import { leavingFields } from "./left-fields.ts";
import { withoutCoveringNulls } from "./nulls.ts";
import { obstaclesTo } from "./obstacles.ts";
import { withoutRepeatedVariables } from "./repeated-keys.ts";

/** Who applies. */
export type Applier = {
  manager: string;
  /** Its digest is never stored under the plain name. */
  hasOwnAnnotation?: boolean;
  hooks?: readonly Hooks[];
  fleetRevision?: number;
  /** The store only pretends to write, so the server cannot be told who owns a field before it is asked for a result. */
  isRehearsal?: boolean;
};

const MANAGER_PREFIX = "wakeline-";

/** Two managers that kept their digests under one name would overwrite each other's, and never come to rest. */
function annotationName(live: Live | undefined, { manager, hasOwnAnnotation }: Applier): string {
  const own = ownAnnotation(APPLIED, manager.replace(MANAGER_PREFIX, ""));
  const holders = (live ? fieldRecordsOf(live) : [])
    .filter(({ fields }) => at(fields, ...fieldSteps("metadata", "annotations", APPLIED)) !== undefined)
    .map((record) => (isOurRecord(record, manager) ? manager : record.manager));
  const isTaken = !holders.includes(manager) && holders.some((name) => name.startsWith(MANAGER_PREFIX));
  return hasOwnAnnotation || isTaken || (live && annotationOf(live, own)) ? own : APPLIED;
}

/** What to send, and the digest that records it. The digest notices a field that is no longer wanted. */
function draftOf(
  object: Manifest,
  live: Live | undefined,
  { hooks = [] }: Applier,
): { body: Manifest; applied: string } {
  const intent = intentOf(object);
  let draft: Draft = { object: intent, recorded: intent };
  if (live) for (const { beforeApply } of hooks) draft = beforeApply?.(draft, live) ?? draft;
  const whole = digest(draft.variant ? [draft.recorded, draft.variant] : draft.recorded);
  const template = templateDigest(draft.recorded);
  return { body: draft.object, applied: template ? `${whole}.${template}` : whole };
}

export type Apply = Extract<Change, { do: "apply" }>;

/** Release 0.1 took its digest of an autoscaled workload with the live count, or with none. */
function earlierForms({ object, live, leave = [] }: Apply): Manifest[] {
  if (!leave.some((path) => path.join() === "spec,replicas")) return [];
  return [null, at(live, "spec", "replicas") ?? null].map((replicas) => patched(object, { spec: { replicas } }));
}

function isRecorded(change: Apply, applied: string, applier: Applier): boolean {
  const stored = change.live && annotationOf(change.live, annotationName(change.live, applier));
  if (stored === undefined) return false;
  return (
    stored === applied || earlierForms(change).some((form) => draftOf(form, change.live, applier).applied === stored)
  );
}

export function wasApplied(change: Apply, applier: Applier): boolean {
  return isRecorded(change, draftOf(change.object, change.live, applier).applied, applier);
}

export type ApplyPlan = {
  /** Identifies what is wanted. */
  applied: string;
  /** Set if the same was applied before, and someone has changed this field since. */
  drift?: string[];
  /** The records of field owners to store first, so that the apply removes what it must. */
  records?: Json[];
  body: Manifest;
  /** The same change as a merge patch. */
  asPatch: () => JsonObject;
};

/** `undefined` if the apply would change nothing. */
export function planApply(change: Apply, applier: Applier): ApplyPlan | undefined {
  const { object, live, leave = [], takeOver = false } = change;
  const { manager, fleetRevision = 0 } = applier;
  const { body: drafted, applied } = draftOf(object, live, applier);
  // In our own kinds a null is data: among a chart's values or in a patch, it removes a field.
  const keepsNulls = keyOf(object).group === WAKELINE_GROUP;
  const wanted = withoutRepeatedVariables(keepsNulls ? drafted : withoutCoveringNulls(drafted, live), live);
  const marked = (body: Manifest): Manifest => {
    const revision: Labels = fleetRevision > 0 ? { [FLEET_REVISION]: String(fleetRevision) } : {};
    const annotations = { ...body.metadata.annotations, [annotationName(live, applier)]: applied, ...revision };
    return { ...body, metadata: { ...body.metadata, annotations } };
  };
  if (!live) return { applied, body: marked(wanted), asPatch: () => ({}) };

  const isSame = isRecorded(change, applied, applier);
  // A repair takes nothing over. Otherwise an upgrade of wakeline, or any drift, could remove fields and roll pods.
  const owners = (obstacles: FieldSet): Ownership =>
    ownershipOf(live, { manager, fromTools: takeOver && !isSame, obstacles });
  const kept = leave.length > 0 ? leavingFields(wanted, live, leave, owners({})) : wanted;
  // A rehearsed adoption leaves the fields with their earlier owners, so there only the values can tell.
  const isOwned = fieldRecordsOf(live).some((record) => isAppliedBy(record, manager));
  const compared = applier.isRehearsal && !isOwned ? patched(live, { metadata: { managedFields: null } }) : live;
  const drift = isSame ? findDrift(kept, compared, manager) : undefined;
  if (isSame && !drift) return undefined;
  const { ours, theirs } = owners({});
  const ownership = owners(obstaclesTo(kept, live, difference(ours, theirs)));
  const body = marked(kept);
  const asPatch = (): JsonObject => patchBetween(live, mergedWith(live, body, ownership));
  return { applied, drift, records: ownership.records, body, asPatch };
}
