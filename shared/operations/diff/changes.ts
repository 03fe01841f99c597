import { randomBytes } from "node:crypto";
import type { Difference } from "../../adapters/memory/overlay-store.ts";
import { RELEASE_HOLD } from "../../controllers/releases/names.ts";
import { PIN } from "../../controllers/sources/names.ts";
import { fieldRecordsOf, ownedPart, unionOf } from "../../core/objects/field-sets.ts";
import { annotationOf, describe, isKind, type Live, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { changedFields, type FieldChange } from "../../core/values/field-changes.ts";
import { at, compareText, entries, type Json, objectAt, parseJson } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { intentOf } from "../../sdk/applied.ts";
import { isDigestKey } from "../../sdk/digest-key.ts";
import { Masker } from "./masking.ts";

/** What would happen to one object, with secret values masked. Pass its text through `unmarked` before showing it. */
export type ObjectChange = {
  object: string;
  /** For a ConfigMap or Secret: what becomes of each workload that uses it. */
  consumers?: string[];
} & (
  | { action: "delete" }
  | { action: "create"; content: Json }
  | { action: "update"; fields: FieldChange[] }
  /** The object is deleted and made again. `loses` says what goes with it. */
  | { action: "replace"; fields: FieldChange[]; loses: string }
);

function visible(live: Live, confidential: boolean, masker: Masker): Json {
  const { apiVersion, kind, metadata, ...content } = intentOf(
    patched(live, { metadata: { annotations: { [PIN]: null } } }),
  );
  const masked = confidential ? objectAt(masker.all(content)) : content;
  // An annotation may hold a piece of configuration, as those of an Ingress do.
  const others = entries(objectAt(metadata, "annotations")).filter(
    ([name]) => !/^([a-z.]+\.)?wakeline\.dev\//.test(name),
  );
  const annotations = { ...objectAt(metadata, "annotations"), ...objectAt(masker.all(Object.fromEntries(others))) };
  const shown = confidential && others.length > 0 ? { ...objectAt(metadata), annotations } : metadata;
  return masker.secrets({ apiVersion, kind, metadata: shown, ...masked });
}

/** Removes the release hold from the diff. The hold only starts a batched release, and is not part of the change. */
function withoutHold(after: Live, before: Live | undefined): Live {
  if (!before || annotationOf(after, RELEASE_HOLD) === annotationOf(before, RELEASE_HOLD)) return after;
  const was = (...path: string[]): Json => at(before, ...path) ?? null;
  const asked = at(parseJson(annotationOf(after, RELEASE_HOLD) ?? ""), "asked") !== undefined;
  const hold = { metadata: { annotations: { [RELEASE_HOLD]: was("metadata", "annotations", RELEASE_HOLD) } } };
  const partition = ["spec", "updateStrategy", "rollingUpdate", "partition"];
  const held = isKind(after, kinds.Deployment)
    ? { paused: was("spec", "paused") }
    : isKind(after, kinds.CloneSet)
      ? { updateStrategy: { partition: was("spec", "updateStrategy", "partition") } }
      : { updateStrategy: { rollingUpdate: { partition: was(...partition) } } };
  return patched(after, asked ? hold : { ...hold, spec: held });
}

/**
 * Keeps only the applied fields of the spec, for comparison with a replacement. A replacement cannot be dry-run while
 * the old object exists, so it lacks the server's defaults.
 */
function asApplied(live: Live): Live {
  const applied = unionOf(fieldRecordsOf(live).flatMap(({ isApply, fields }) => (isApply ? [fields] : [])));
  return { ...live, spec: ownedPart(live.spec, applied["f:spec"]) ?? live.spec };
}

/** Turns differences into changes. An object is left out if only its bookkeeping would change. */
export function changesOf(differences: readonly Difference[]): ObjectChange[] {
  const masker = new Masker(randomBytes(32));
  const changes = differences.flatMap(({ before, after, confidential, deletion }): ObjectChange[] => {
    if (after && isDigestKey(after)) return [];
    if (!after) return before ? [{ action: "delete", object: describe(before) }] : [];
    const content = visible(withoutHold(after, before), confidential, masker);
    if (!before) return [{ action: "create", object: describe(after), content }];
    const fields = changedFields(visible(deletion ? asApplied(before) : before, confidential, masker), content);
    const hasPods = deletion !== "Orphan" && at(before, "spec", "template") !== undefined;
    if (deletion)
      return [
        {
          action: "replace",
          object: describe(after),
          fields,
          loses: hasPods ? "the object and its pods" : "the object",
        },
      ];
    return fields.length > 0 ? [{ action: "update", object: describe(after), fields }] : [];
  });
  return changes.sort(
    (left, right) => compareText(left.action, right.action) || compareText(left.object, right.object),
  );
}

/** Warns of changed Secret values. Masking would hide that a chart generates a new password on each render. */
export function secretWarnings(differences: readonly Difference[]): string[] {
  return differences.flatMap(({ before, after }) => {
    if (!before || !after || !isKind(after, kinds.Secret)) return [];
    const isChanged = ([key, value]: [string, Json]): boolean => (at(after, "data", key) ?? value) !== value;
    const keys = entries(objectAt(before, "data"))
      .filter(isChanged)
      .map(([key]) => key);
    return keys.length > 0 ? [`${describe(after)}: the value of ${firstFew(keys).join(", ")} would change`] : [];
  });
}
