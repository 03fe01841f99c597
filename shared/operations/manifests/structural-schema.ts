import { RE2JS } from "@bufbuild/re2";
import * as z from "zod";
import { entries, isObject, type Json, type JsonObject, listAt, objectAt, textAt } from "../../core/values/json.ts";

const KEPT = ["description", "enum", "pattern", "minLength", "maxLength", "minItems", "maxItems", "required"];

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };

/** Drops the safe-integer bounds that zod adds to every integer. */
const bound = (value: Json | undefined): Json | undefined =>
  Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER ? value : undefined;

/** The API server compiles patterns with Go's RE2, which lacks features such as lookaround. */
function compilesInGo(pattern: Json): boolean {
  try {
    RE2JS.compile(String(pattern));
    return true;
  } catch {
    return false;
  }
}

function structural(schema: JsonObject): JsonObject {
  const isKept = ([key, value]: [string, Json]): boolean =>
    KEPT.includes(key) && (key !== "pattern" || compilesInGo(value));
  const kept = Object.fromEntries(entries(schema).filter(isKept));
  const choices = [...listAt(schema, "anyOf"), ...listAt(schema, "oneOf")].map((choice) => textAt(choice, "type"));
  if (choices.toSorted().join() === "integer,string") return { ...kept, "x-kubernetes-int-or-string": true };
  const type = textAt(schema, "type");
  if (type === undefined) return { description: schema.description, ...OPEN };
  if (type === "array") return { type, ...kept, items: structural(objectAt(schema, "items")) };
  if (type !== "object") {
    const only = schema.const === undefined ? {} : { enum: [schema.const] };
    const lowest =
      schema.exclusiveMinimum === undefined
        ? { minimum: bound(schema.minimum) }
        : { minimum: schema.exclusiveMinimum, exclusiveMinimum: true };
    return { type, ...kept, ...only, ...lowest, maximum: bound(schema.maximum) };
  }
  const rest = isObject(schema.additionalProperties) ? structural(schema.additionalProperties) : undefined;
  const isOpen = rest !== undefined && "x-kubernetes-preserve-unknown-fields" in rest && rest.type === undefined;
  const fields = entries(objectAt(schema, "properties")).map(([name, field]) => [name, structural(objectAt(field))]);
  const properties = fields.length > 0 ? { properties: Object.fromEntries(fields) } : {};
  // A CRD cannot have both named fields and a schema for the others.
  const isMixed = rest !== undefined && fields.length > 0;
  return { type, ...kept, ...properties, ...(isOpen || isMixed ? OPEN : { additionalProperties: rest }) };
}

/** Drops a pattern that has flags. JSON Schema loses them, so the API server would refuse valid values. */
function withoutFlaggedPattern({
  zodSchema,
  jsonSchema,
}: {
  zodSchema: z.core.$ZodType;
  jsonSchema: { pattern?: string };
}): void {
  const isFlagged = ({ _zod: { def } }: z.core.$ZodCheck<never>): boolean =>
    "pattern" in def && def.pattern instanceof RegExp && /[ims]/.test(def.pattern.flags);
  if (zodSchema._zod.def.checks?.some(isFlagged)) delete jsonSchema.pattern;
}

/**
 * Converts a schema to the subset of OpenAPI that a CRD allows. Refinements and unions are left to admission and the
 * controller. Defaults are left out too, because a default that is stored in objects can never be changed.
 */
export function structuralSchema(schema: z.ZodType): JsonObject {
  return structural(
    z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override: withoutFlaggedPattern }) as JsonObject,
  );
}
