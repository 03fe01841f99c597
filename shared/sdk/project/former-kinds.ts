// A subject records the kinds of its children in an annotation. That way its children can still be found and pruned
// after the controller stops declaring their kind.

import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { formatKind, type GroupKind, keyOf, type Live, type Manifest, sameKind } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { compareText, type JsonObject, stringify } from "../../core/values/json.ts";
import type { Failure, Reader } from "../contract.ts";
import { unlessForbidden } from "../failures.ts";
import { inParallel } from "../parallel.ts";
import { type Family, listChildren } from "./family.ts";

const kindsSchema = z
  .array(z.object({ group: z.string().regex(/^[-.a-z0-9]*$/), kind: z.string().regex(/^\w+$/) }))
  .max(100);

const annotationNameOf = (controller: string): string => ownAnnotation(`${RECORD}.kinds`, controller);

export const recordedKinds = (subject: Manifest, controller: string): GroupKind[] =>
  jsonAnnotation(kindsSchema, subject, annotationNameOf(controller)) ?? [];

/** The children of kinds that are no longer declared. `forbidden` are such kinds that we may no longer list. */
export type Former = { children: Live[]; forbidden: GroupKind[] };

export async function listFormerChildren(reader: Reader, family: Family): Promise<Former> {
  const recorded = recordedKinds(family.parent, family.controller);
  const former = recorded.filter((type) => !family.kinds.some((declared) => sameKind(declared, type)));
  const lists = await inParallel(former, (type) => unlessForbidden(listChildren(reader, family, [type])));
  return { children: lists.flatMap((list) => list ?? []), forbidden: former.filter((_, index) => !lists[index]) };
}

/** A merge patch for the subject's annotations, which records the kinds of `children` and the forbidden kinds. */
export function kindsAnnotation(family: Family, children: Manifest[], { forbidden }: Former): JsonObject {
  const types = new Map(
    [...children.map(keyOf), ...forbidden].map(({ group, kind }) => [formatKind({ group, kind }), { group, kind }]),
  );
  const sorted = [...types].sort(([left], [right]) => compareText(left, right)).map(([, type]) => type);
  return { [annotationNameOf(family.controller)]: sorted.length > 0 ? stringify(sorted) : null };
}

export function formerFailure({ forbidden }: Former): Failure | undefined {
  if (forbidden.length === 0) return undefined;
  const message = `it has children of ${forbidden.map(formatKind).join(", ")}, which wakeline has no right to prune any more. List the kind in \`children\` until they are gone`;
  return { reason: "PruneFailed", message, stalled: true };
}
