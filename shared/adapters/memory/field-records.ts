import { difference, type FieldSet, fieldRecordsOf, unionOf } from "../../core/objects/field-sets.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { at, entries, equal, isObject, type Json, type JsonObject, without } from "../../core/values/json.ts";

// Who set which field, as the API server keeps it in `metadata.managedFields`. There are no schemas here, so a list is one value.

const isEmpty = (set: FieldSet): boolean => Object.keys(set).length === 0;

/** The fields of `value` that are missing or different in `other`. */
function fieldsBeyond(value: JsonObject, other: Json | undefined): FieldSet {
  const fields = entries(value).flatMap(([field, item]): [string, FieldSet][] => {
    if (equal(item, at(other, field))) return [];
    const inner = isObject(item) ? fieldsBeyond(item, at(other, field)) : {};
    return isObject(item) && isEmpty(inner) ? [] : [[`f:${field}`, inner]];
  });
  return Object.fromEntries(fields);
}

/** The part of an object whose fields can be owned. */
function ownable(object: Manifest | undefined): JsonObject {
  const { labels, annotations, finalizers, ownerReferences } = object?.metadata ?? {};
  return {
    ...without(object, "apiVersion", "kind", "status"),
    metadata: { labels, annotations, finalizers, ownerReferences },
  };
}

export type Writer = { manager: string; time: string; applied?: Manifest };

/**
 * `after` with updated `managedFields`. An apply owns every field that it names. Any write takes the fields that it
 * changes away from their earlier owners.
 */
export function withFieldRecords(
  before: Manifest | undefined,
  after: Manifest,
  { manager, time, applied }: Writer,
): Manifest {
  const changed = fieldsBeyond(ownable(after), ownable(before));
  const lost = fieldsBeyond(ownable(before), ownable(after));
  const records = fieldRecordsOf(after);
  const own = records.find((record) => record.manager === manager && record.isApply === Boolean(applied));
  const kept = (fields: FieldSet): FieldSet => difference(fields, lost, { whole: true });
  const fields = applied ? fieldsBeyond(ownable(applied), undefined) : unionOf([kept(own?.fields ?? {}), changed]);
  const isChanged = !isEmpty(changed) || !equal(fields, own?.fields);
  const written = {
    manager,
    operation: applied ? "Apply" : "Update",
    time: isChanged ? time : own?.time,
    fieldsV1: fields,
  };
  const all = records.map((record) => (record === own ? written : { ...record.stored, fieldsV1: kept(record.fields) }));
  const managedFields = [...all, ...(own ? [] : [written])].filter(({ fieldsV1 }) => !isEmpty(fieldsV1));
  return { ...after, metadata: { ...after.metadata, managedFields } };
}
