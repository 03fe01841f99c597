import { randomBytes } from "node:crypto";
import type { Difference } from "../../adapters/memory/overlay-store.ts";
import { describe, isKind, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { changedFields, type FieldChange } from "../../core/values/field-changes.ts";
import { at, compareText, entries, type Json, objectAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { intentOf } from "../../sdk/applied.ts";
import { Masker } from "./masking.ts";

/** What would happen to one object, with secret values masked. Text in it is shown through `unmarked`. */
export type ObjectChange = { object: string } & (
  | { action: "delete" }
  | { action: "create"; content: Json }
  | { action: "update"; fields: FieldChange[] }
);

function visible(live: Live, confidential: boolean, masker: Masker): Json {
  const { apiVersion, kind, metadata, ...content } = intentOf(live);
  const masked = confidential ? objectAt(masker.all(content)) : content;
  return masker.secrets({ apiVersion, kind, metadata, ...masked });
}

/** Leaves out the objects of which nothing that a person wrote would change. */
export function changesOf(differences: readonly Difference[]): ObjectChange[] {
  const masker = new Masker(randomBytes(32));
  const changes = differences.flatMap(({ before, after, confidential }): ObjectChange[] => {
    if (!after) return before ? [{ action: "delete", object: describe(before) }] : [];
    const content = visible(after, confidential, masker);
    if (!before) return [{ action: "create", object: describe(after), content }];
    const fields = changedFields(visible(before, confidential, masker), content);
    return fields.length > 0 ? [{ action: "update", object: describe(after), fields }] : [];
  });
  return changes.sort(
    (left, right) => compareText(left.action, right.action) || compareText(left.object, right.object),
  );
}

/** A chart that makes up a password does so again each time it is rendered, and the mask would hide that. */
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
