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

/** The field manager that applies, and its options. */
export type Applier = {
  manager: string;
  /** Always store the applied digest in an annotation with the manager's suffix, never under the plain name. */
  hasOwnAnnotation?: boolean;
  hooks?: readonly Hooks[];
  fleetRevision?: number;
  /** Writes are only simulated, so `managedFields` cannot be updated on the server before the apply is tried. */
  isRehearsal?: boolean;
};

const MANAGER_PREFIX = "wakeline-";

/** The annotation for this manager's applied digest. If two managers shared one, they would overwrite it for ever. */
function annotationName(live: Live | undefined, { manager, hasOwnAnnotation }: Applier): string {
  const own = ownAnnotation(APPLIED, manager.replace(MANAGER_PREFIX, ""));
  const holders = (live ? fieldRecordsOf(live) : [])
    .filter(({ fields }) => at(fields, ...fieldSteps("metadata", "annotations", APPLIED)) !== undefined)
    .map((record) => (isOurRecord(record, manager) ? manager : record.manager));
  const isTaken = !holders.includes(manager) && holders.some((name) => name.startsWith(MANAGER_PREFIX));
  return hasOwnAnnotation || isTaken || (live && annotationOf(live, own)) ? own : APPLIED;
}

/** What to send, and the digest to record. A new digest is how we notice that a field was removed from the manifest. */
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

/** The forms whose digest release 0.1 stored for an autoscaled workload: with no replica count, or the live one. */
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
  /** The digest of the desired object. */
  applied: string;
  /** The path of a field that someone has changed since the same object was last applied. */
  drift?: string[];
  /** The `managedFields` to store first, so that the apply also removes the fields that it takes over. */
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
  const annotated = (body: Manifest): Manifest => {
    const revision: Labels = fleetRevision > 0 ? { [FLEET_REVISION]: String(fleetRevision) } : {};
    const annotations = { ...body.metadata.annotations, [annotationName(live, applier)]: applied, ...revision };
    return { ...body, metadata: { ...body.metadata, annotations } };
  };
  if (!live) return { applied, body: annotated(wanted), asPatch: () => ({}) };

  const isSame = isRecorded(change, applied, applier);
  // Take fields over only when the manifest has changed. Otherwise a wakeline upgrade or any drift could remove fields
  // and restart pods.
  const owners = (obstacles: FieldSet): Ownership =>
    ownershipOf(live, { manager, fromTools: takeOver && !isSame, obstacles });
  const kept = leave.length > 0 ? leavingFields(wanted, live, leave, owners({})) : wanted;
  // A simulated adoption leaves the fields with their earlier owners, so compare values instead of ownership.
  const isOwned = fieldRecordsOf(live).some((record) => isAppliedBy(record, manager));
  const compared = applier.isRehearsal && !isOwned ? patched(live, { metadata: { managedFields: null } }) : live;
  const drift = isSame ? findDrift(kept, compared, manager) : undefined;
  if (isSame && !drift) return undefined;
  const { ours, theirs } = owners({});
  const ownership = owners(obstaclesTo(kept, live, difference(ours, theirs)));
  const body = annotated(kept);
  const asPatch = (): JsonObject => patchBetween(live, mergedWith(live, body, ownership));
  return { applied, drift, records: ownership.records, body, asPatch };
}
