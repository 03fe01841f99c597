import type * as z from "zod";
import { digest, parseJson } from "../values/json.ts";
import { annotationOf, type Live, type Manifest } from "./object.ts";

// A record is JSON in an annotation. It holds data that must survive a lost status, or that someone who can write the
// status must not be able to change.

/** `undefined` if the annotation is missing or damaged. */
export function jsonAnnotation<T>(schema: z.ZodType<T>, object: Manifest | undefined, name: string): T | undefined {
  const text = object && annotationOf(object, name);
  // Skip parsing if the annotation is absent. This runs for every event, and a failed parse builds a slow stack trace.
  return text === undefined ? undefined : schema.safeParse(parseJson(text)).data;
}

/**
 * Identifies the object that a record belongs to. A copy made from an export has another name or spec, so it differs.
 */
export const identityOf = ({ metadata, spec }: Live): string => digest([metadata.name, spec ?? null], 10);
