import { randomBytes } from "node:crypto";
import type { Difference } from "../../adapters/memory/overlay-store.ts";
import { describe, type Live } from "../../core/objects/object.ts";
import { changedFields, type FieldChange } from "../../core/values/field-changes.ts";
import { compareText, type Json, objectAt } from "../../core/values/json.ts";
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
