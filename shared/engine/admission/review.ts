import * as z from "zod";
import { jsonPatchBetween } from "../../core/merge/json-patch.ts";
import { formatKind, keyOf, type Manifest, manifestSchema } from "../../core/objects/object.ts";
import { at, formatPath, type Json, type JsonObject, stringify } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { check, type FieldError, formatFieldError } from "../../core/values/validation.ts";
import type { Review, Verdict } from "../../sdk/contract.ts";

// The AdmissionReview that the API server sends, and the one that it gets back.

const requestSchema = z.object({
  namespace: z.string().optional(),
  subResource: z.literal("").optional(),
  operation: z.enum(["CREATE", "UPDATE"]),
  dryRun: z.boolean().default(false),
  options: z.object({ fieldManager: z.string().optional() }).optional(),
  object: manifestSchema,
  oldObject: manifestSchema.optional(),
});

/** The API server may truncate a longer warning. */
const WARNING_LIMIT = 256;

/** Returns `undefined` unless the request creates or updates a whole object. */
export function readReview(request: Json | undefined): Review | undefined {
  const { value } = check(requestSchema, request);
  if (!value) return undefined;
  // Take the objects from the raw request, because parsing has stripped every field that the schema does not name.
  const whole = (field: string): Manifest => {
    const object = at(request, field) as Manifest;
    return { ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || value.namespace } };
  };
  const { operation, dryRun, options } = value;
  return {
    operation,
    dryRun,
    manager: options?.fieldManager,
    object: whole("object"),
    oldObject: value.oldObject && whole("oldObject"),
  };
}

/** Worded like the API server's own refusals, so that kubectl prints it like one. */
function invalid(object: Manifest, errors: FieldError[]): JsonObject {
  const { group, kind, name } = keyOf(object);
  const lines = errors.map(formatFieldError);
  const causes = errors.map(({ path, message }) => ({ reason: "FieldValueInvalid", field: formatPath(path), message }));
  return {
    status: "Failure",
    code: 422,
    reason: "Invalid",
    message: `${formatKind({ group, kind })} "${name}" is invalid: ${lines.length > 1 ? `[${lines.join(", ")}]` : lines[0]}`,
    details: { group, kind, name, causes },
  };
}

export type Answer = { outcome: "allowed" | "patched" | "refused"; body: JsonObject };

export function answer(uid: string, review: Review | undefined, { errors = [], object, warnings }: Verdict): Answer {
  const reply = (outcome: Answer["outcome"], fields: JsonObject = {}): Answer => {
    const shown = warnings?.length ? warnings.map((warning) => shorten(warning, WARNING_LIMIT)) : undefined;
    const response = { uid, allowed: outcome !== "refused", warnings: shown, ...fields };
    return { outcome, body: { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response } };
  };
  if (review && errors.length > 0) return reply("refused", { status: invalid(review.object, errors) });
  const patch = review && object ? jsonPatchBetween(review.object, object) : [];
  if (patch.length === 0) return reply("allowed");
  return reply("patched", { patchType: "JSONPatch", patch: Buffer.from(stringify(patch)).toString("base64") });
}
