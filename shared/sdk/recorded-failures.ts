// A controller that may not write its subjects' status stores its failure in an annotation instead.

import * as z from "zod";
import { ownAnnotation } from "../core/objects/bookkeeping.ts";
import { isKind, type Manifest } from "../core/objects/object.ts";
import { type Readiness, worstOf } from "../core/objects/readiness.ts";
import { jsonAnnotation } from "../core/objects/records.ts";
import { RECORD } from "../core/objects/well-known.ts";
import { type JsonObject, stringify } from "../core/values/json.ts";
import { shorten } from "../core/values/text.ts";
import type { Failure } from "./contract.ts";
import type { Module } from "./module.ts";

const recordSchema = z.object({
  state: z.enum(["progressing", "failed"]),
  reason: z.string().max(256),
  message: z.string().max(2048),
});

const annotationNameOf = (controller: string): string => ownAnnotation(`${RECORD}.failure`, controller);

/** A merge patch for the subject's annotations, which records the failure or removes the record. */
export function failureAnnotation(controller: string, failure: Failure | undefined): JsonObject {
  const record = failure && {
    state: failure.terminal || failure.stalled ? "failed" : "progressing",
    reason: shorten(failure.reason, 256),
    message: shorten(`${controller}: ${failure.message}`, 1024),
  };
  return { [annotationNameOf(controller)]: record ? stringify(record) : null };
}

/** The worst failure that any controller of these modules has recorded on the object. */
export function recordedFailure(object: Manifest, modules: readonly Module[]): Readiness | undefined {
  const found = modules
    .flatMap(({ controllers }) => controllers)
    .filter(({ recordsFailure, for: { resource } }) => recordsFailure && isKind(object, resource))
    .flatMap(({ name }) => jsonAnnotation(recordSchema, object, annotationNameOf(name)) ?? []);
  return found.length > 0 ? worstOf(found) : undefined;
}
