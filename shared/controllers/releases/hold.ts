import { mergePatch } from "../../core/merge/merge-patch.ts";
import { annotationOf, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { at, isObject, type Json, type JsonObject, objectAt, without } from "../../core/values/json.ts";
import { appliedTemplateOf, templateDigest } from "../../sdk/applied.ts";
import type { Refusal } from "../../sdk/contract.ts";
import { type Draft, policyName } from "../../sdk/module.ts";
import {
  ABORTED_TEMPLATE,
  HOLD_ANNOTATIONS,
  holderOf,
  isBatched,
  isHeldByRelease,
  newHold,
  RELEASES_MODULE,
  STABLE_REVISION,
} from "./names.ts";
import { keepingLoan } from "./traffic/loans.ts";
import { holdPatch, parkPatch, partitionOf, partitionPatch, savedStrategyOf } from "./workloads/fields.ts";

const HELD_FIELDS = ["paused", "strategy", "updateStrategy"];

/**
 * Keeps the live values of the fields by which a release holds a workload, so that an apply updates no further pods.
 */
function keepingHold(wanted: Manifest, live: Live): Manifest {
  if (!isHeldByRelease(live) || !isObject(wanted.spec)) return wanted;
  const spec = wanted.spec;
  // Copy only fields that `wanted` declares. We would own any other, and the first apply after the release would remove
  // it.
  const kept = HELD_FIELDS.filter((field) => spec[field] !== undefined).map((field): [string, Json | undefined] => [
    field,
    at(live, "spec", field),
  ]);
  const held: JsonObject = { ...without(spec, ...HELD_FIELDS), ...Object.fromEntries(kept) };
  return { ...wanted, spec: held };
}

/**
 * All fields of the existing hold. They must all be applied, since an apply removes the fields that it owns but omits.
 */
function standingHold(live: Live): JsonObject {
  const { annotations = {} } = live.metadata;
  const holdAnnotations = Object.fromEntries(HOLD_ANNOTATIONS.map((name) => [name, annotations[name]]));
  const labels = { [STABLE_REVISION]: live.metadata.labels?.[STABLE_REVISION] };
  const saved = savedStrategyOf(live);
  // Close a labelled workload's hold fully. Its release opens the batch again, or starts over if the template is new.
  const closes = isBatched(live) || holderOf(live) !== undefined;
  const partition = closes ? undefined : partitionOf(live);
  const brake = partition === undefined ? holdPatch(live) : partitionPatch(live, partition);
  const parked = saved && parkPatch(closes ? { ...saved, paused: true, partition: 0 } : saved);
  return mergePatch({ metadata: { annotations: holdAnnotations, labels } }, parked ?? brake);
}

/**
 * The hold to add to a refused write of ours. While the webhook is down, the admission policy also refuses our own
 * applies and restarts, unless they include the hold themselves.
 */
export function carryHold({ cause, by }: Refusal, live: Live): JsonObject | undefined {
  if (cause !== "policy" || by !== policyName(RELEASES_MODULE)) return undefined;
  return isHeldByRelease(live) ? standingHold(live) : { ...holdPatch(live), metadata: { annotations: newHold(live) } };
}

/** Whether the release of the template that was last applied was aborted. */
export function isOnAbortedTemplate(live: Manifest): boolean {
  const aborted = annotationOf(live, ABORTED_TEMPLATE);
  return aborted !== undefined && aborted === appliedTemplateOf(live);
}

/**
 * Adjusts any module's apply so that it keeps a release's hold and its share of traffic. It also keeps an aborted
 * template from being applied again until its source changes.
 */
export function respectRelease(draft: Draft, live: Live): Draft {
  const [object, recorded] = [keepingLoan(keepingHold(draft.object, live), live), keepingHold(draft.recorded, live)];
  const aborted = annotationOf(live, ABORTED_TEMPLATE);
  if (!aborted) return { ...draft, object, recorded };
  if (templateDigest(recorded) !== aborted) {
    // A different template is being applied, so the aborted one may be tried again later. Set the annotation to empty,
    // because an apply cannot remove it.
    return { ...draft, object: patched(object, { metadata: { annotations: { [ABORTED_TEMPLATE]: "" } } }), recorded };
  }
  if (!isOnAbortedTemplate(live)) return { ...draft, object, recorded };
  const spec = { ...objectAt(object, "spec"), template: at(live, "spec", "template") };
  // The variant makes the same source count as a change once someone empties the annotation.
  return { object: { ...object, spec }, recorded, variant: "aborted" };
}
