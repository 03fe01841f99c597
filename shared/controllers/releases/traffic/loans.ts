import * as z from "zod";
import { type FieldRecord, fieldRecordsOf, fieldSteps, setAt, unionOf } from "../../../core/objects/field-sets.ts";
import { isKind, isOneOf, type Live, type Manifest, patched } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at, type Json, type JsonObject, listAt, stringify } from "../../../core/values/json.ts";
import { LOAN, RELEASES_MANAGER, ROUTE_KINDS, TEMPLATE_HASH } from "../names.ts";
import { areSameRules, type Changes, changesSchema, previewSchema, withoutSplits, withSplits } from "./rules.ts";

// A loan is a release's temporary change to a route's `rules` or a Service's `selector`. The same write records the
// loan in an annotation, so after any crash the object itself says what to undo.

const borrowing = {
  release: z.string(),
  /** The `resourceVersion` that was overwritten. It makes a repair differ from the earlier write that it repeats. */
  version: z.string(),
};

/** The field managers that had the field before we wrote it. */
const owners = z.array(z.string());

const serviceLoanSchema = z.object({ ...borrowing, revision: z.string().optional(), owners });

/** One Service that a release splits in a route. Without a share, its back ends are as their owner wrote them. */
const entrySchema = z.object({
  ...borrowing,
  service: z.string(),
  share: z.int().min(0).max(100).optional(),
  preview: previewSchema.optional(),
});
export type Entry = z.infer<typeof entrySchema>;

/** A route's loan has a list of entries, because several workloads may be released through one route at once. */
const routeLoanSchema = z.object({ entries: z.array(entrySchema), changes: changesSchema, owners });

const NO_CHANGES: Changes = { weights: {}, copies: [], services: [] };

export const serviceLoanOf = (service: Manifest): z.infer<typeof serviceLoanSchema> | undefined =>
  jsonAnnotation(serviceLoanSchema, service, LOAN);

const routeLoanOf = (route: Manifest): z.infer<typeof routeLoanSchema> | undefined =>
  jsonAnnotation(routeLoanSchema, route, LOAN);

export const entriesOf = (route: Manifest): Entry[] => routeLoanOf(route)?.entries ?? [];
export const rulesOf = (route: Manifest): Json[] => listAt(route, "spec", "rules");
export const ownersRules = (route: Manifest): Json[] =>
  withoutSplits(rulesOf(route), routeLoanOf(route)?.changes ?? NO_CHANGES);

const fieldOf = (object: Manifest): string[] =>
  fieldSteps("spec", isKind(object, kinds.Service) ? "selector" : "rules");

const ownerName = ({ manager, isApply }: FieldRecord): string => `${manager}/${isApply ? "Apply" : "Update"}`;

function ownersOf(live: Live): string[] {
  const present = fieldRecordsOf(live)
    .filter(({ manager, fields }) => manager !== RELEASES_MANAGER && at(fields, ...fieldOf(live)) !== undefined)
    .map(ownerName);
  return present.length > 0 ? present : (jsonAnnotation(z.object({ owners }), live, LOAN)?.owners ?? []);
}

/** A merge patch that makes a Service select only one revision's pods. With no revision, it restores the selector. */
export function pinPatch(service: Live, release: string, revision: string | undefined): JsonObject {
  const loan = { release, version: service.metadata.resourceVersion, revision, owners: ownersOf(service) };
  return {
    metadata: { annotations: { [LOAN]: stringify(loan) } },
    spec: at(service, "spec", "selector") && { selector: { [TEMPLATE_HASH]: revision ?? null } },
  };
}

/** A merge patch that sets a route's rules to `source`, split by the shares of `entries`. */
export function splitPatch(route: Live, entries: Entry[], source = ownersRules(route)): JsonObject {
  const splits = entries.flatMap(({ share, ...entry }) => (share === undefined ? [] : [{ ...entry, share }]));
  const { rules, changes } = withSplits(source, splits, route.metadata.namespace);
  return {
    metadata: { annotations: { [LOAN]: stringify({ entries, changes, owners: ownersOf(route) }) } },
    spec: areSameRules(rules, rulesOf(route)) ? undefined : { rules },
  };
}

/**
 * A merge patch that ends a loan once the field has its owner's value again. The owner also gets the field back in
 * `managedFields`, or its next server-side apply of a change would conflict with us.
 */
export function returnPatch(live: Live): JsonObject {
  const [records, earlier] = [fieldRecordsOf(live), ownersOf(live)];
  const others = records.filter(({ manager }) => manager !== RELEASES_MANAGER);
  const managedFields = others.map((record) =>
    earlier.includes(ownerName(record)) && !record.stored.subresource
      ? { ...record.stored, fieldsV1: unionOf([record.fields, setAt(fieldOf(live))]) }
      : record.stored,
  );
  return { metadata: { annotations: { [LOAN]: null }, managedFields: others.length > 0 ? managedFields : undefined } };
}

/** What to apply instead of `wanted` while a release borrows one of its fields. `wanted` decides all but the share. */
export function keepingLoan(wanted: Manifest, live: Live): Manifest {
  const revision = isKind(live, kinds.Service) && serviceLoanOf(live)?.revision;
  if (revision && at(wanted, "spec", "selector"))
    return patched(wanted, { spec: { selector: { [TEMPLATE_HASH]: revision } } });
  if (!isOneOf(live, ROUTE_KINDS) || !routeLoanOf(live) || rulesOf(wanted).length === 0) return wanted;
  // Reuse the live rules if they are right. Rules that differ only by the server's defaults would count as drift.
  const standing = {
    metadata: { annotations: { [LOAN]: live.metadata.annotations?.[LOAN] } },
    spec: { rules: rulesOf(live) },
  };
  const patch = splitPatch(live, entriesOf(live), rulesOf(wanted));
  return patched(wanted, patch.spec ? patch : standing);
}
