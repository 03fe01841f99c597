// While a workload is released in batches, its old pods must keep the old configuration, even if they restart. So its
// template names an immutable copy of each ConfigMap and Secret. An abort returns to the previous copies.

import { fieldRecordsOf } from "../../../core/objects/field-sets.ts";
import { type Manifest, patched } from "../../../core/objects/object.ts";
import { at, entries, type JsonObject, objectAt } from "../../../core/values/json.ts";
import type { Child } from "../../../sdk/children.ts";
import { COPY_OF, copyName, isAppliedOnce, ownerLabelsOf, STACKS_MANAGER } from "../names.ts";
import { isTransient } from "../render/hooks.ts";

const CONTENT_FIELDS = ["data", "stringData", "binaryData"];

const keysOf = (config: Manifest): string[] => CONTENT_FIELDS.flatMap((field) => Object.keys(objectAt(config, field)));

/** An object can be copied only if the Stack decides all of its content. A copy would miss what others write. */
export function isCopyable({ object, leave = [] }: Child): boolean {
  const isShared = leave.some(([field = ""]) => CONTENT_FIELDS.includes(field));
  return keysOf(object).length > 0 && !isShared && !isAppliedOnce(object) && !isTransient(object);
}

/** Whether someone else, such as an injector of certificates, has added a key. */
export function isFilledByOthers({ object, live }: Child): boolean {
  const own = new Set([".", ...keysOf(object).map((key) => `f:${key}`)]);
  return (live ? fieldRecordsOf(live) : []).some(
    ({ manager, fields }) =>
      !manager.startsWith(STACKS_MANAGER) &&
      CONTENT_FIELDS.some((field) => Object.keys(objectAt(fields, `f:${field}`)).some((step) => !own.has(step))),
  );
}

/** The copy has none of the original's labels and annotations, so that other controllers do not act on it too. */
export function copyOf(config: Manifest, [data, binaryData]: JsonObject[], digest: string): Manifest {
  const { apiVersion, kind, metadata } = config;
  const { name = "", namespace } = metadata;
  const filled = (content: JsonObject = {}): JsonObject | undefined =>
    entries(content).length > 0 ? content : undefined;
  const ownership = { labels: ownerLabelsOf(config), annotations: { [COPY_OF]: name } };
  return patched(
    { apiVersion, kind, metadata: { name: copyName(name, digest), namespace, ...ownership } },
    { type: at(config, "type"), immutable: true, data: filled(data), binaryData: filled(binaryData) },
  );
}
