import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { at, isObject, type Json, type JsonObject, without } from "../../core/values/json.ts";

/** On a workload that a BatchRelease has claimed. */
export const RELEASE_CONTROL = "batchrelease.rollouts.kruise.io/control-info";

/** On a workload whose new template was held at admission. */
export const RELEASE_HOLD = "rollouts.kruise.io/in-progressing";

/**
 * On a workload whose release was aborted: a digest of the template that had been applied, as its source has it.
 * Emptying it lets that template be applied again.
 */
export const ABORTED_TEMPLATE = "wakeline.dev/aborted-template";

/** On a labelled workload: how long each batch must stay ready. */
export const BATCH_SOAK = "wakeline.dev/batch-soak";

const HELD_FIELDS = ["paused", "strategy", "updateStrategy"];

export function isHeldByRelease(workload: Manifest): boolean {
  return Boolean(annotationOf(workload, RELEASE_CONTROL) || annotationOf(workload, RELEASE_HOLD));
}

/** While a release holds a workload, applying it must not let more pods go: those fields keep their live values. */
export function keepingHold(wanted: Manifest, live: Live | undefined): Manifest {
  if (!live || !isHeldByRelease(live) || !isObject(wanted.spec)) return wanted;
  const spec = wanted.spec;
  // Claiming a field that we do not declare would remove it at the first apply after the release.
  const kept = HELD_FIELDS.filter((field) => spec[field] !== undefined).map((field): [string, Json | undefined] => [
    field,
    at(live, "spec", field),
  ]);
  const held: JsonObject = { ...without(spec, ...HELD_FIELDS), ...Object.fromEntries(kept) };
  return { ...wanted, spec: held };
}
