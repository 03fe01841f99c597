import { annotationOf, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { at, isObject, type Json, type JsonObject, objectAt, without } from "../../core/values/json.ts";
import { appliedTemplateOf, templateMark } from "../../sdk/applied.ts";
import type { Draft } from "../../sdk/module.ts";
import { ABORTED_TEMPLATE, isHeldByRelease } from "./names.ts";

const HELD_FIELDS = ["paused", "strategy", "updateStrategy"];

/** While a release holds a workload, applying it must not let more pods go: those fields keep their live values. */
function keepingHold(wanted: Manifest, live: Live): Manifest {
  if (!isHeldByRelease(live) || !isObject(wanted.spec)) return wanted;
  const spec = wanted.spec;
  // Claiming a field that we do not declare would remove it at the first apply after the release.
  const kept = HELD_FIELDS.filter((field) => spec[field] !== undefined).map((field): [string, Json | undefined] => [
    field,
    at(live, "spec", field),
  ]);
  const held: JsonObject = { ...without(spec, ...HELD_FIELDS), ...Object.fromEntries(kept) };
  return { ...wanted, spec: held };
}

/** Whether the release of the template that was last applied was aborted. */
export function isOnAbortedTemplate(live: Manifest): boolean {
  const aborted = annotationOf(live, ABORTED_TEMPLATE);
  return aborted !== undefined && aborted === appliedTemplateOf(live);
}

/** Keeps a release's hold through any module's apply, and keeps an aborted template out until its source changes. */
export function respectRelease(draft: Draft, live: Live): Draft {
  const [object, recorded] = [keepingHold(draft.object, live), keepingHold(draft.recorded, live)];
  const aborted = annotationOf(live, ABORTED_TEMPLATE);
  if (!aborted) return { ...draft, object, recorded };
  if (templateMark(recorded) !== aborted) {
    // Another template is applied, so the aborted one may be tried again. An apply can empty the mark, not remove it.
    return { ...draft, object: patched(object, { metadata: { annotations: { [ABORTED_TEMPLATE]: "" } } }), recorded };
  }
  if (!isOnAbortedTemplate(live)) return { ...draft, object, recorded };
  const spec = { ...objectAt(object, "spec"), template: at(live, "spec", "template") };
  // The variant makes the same source count as new once someone empties the mark.
  return { object: { ...object, spec }, recorded, variant: "aborted" };
}
