import * as z from "zod";
import { entries, isObject, type Json, type JsonObject, listAt, objectAt, textAt } from "../../core/values/json.ts";

const KEPT = ["description", "enum", "pattern", "minLength", "maxLength", "minItems", "maxItems", "required"];

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };

/** zod states the bounds of a safe integer on every integer. */
const bound = (value: Json | undefined): Json | undefined =>
  Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER ? value : undefined;

function structural(schema: JsonObject): JsonObject {
  const kept = Object.fromEntries(entries(schema).filter(([key]) => KEPT.includes(key)));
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
  return { type, ...kept, ...properties, ...(isOpen ? OPEN : { additionalProperties: rest }) };
}

/**
 * The subset of OpenAPI that a CRD may hold. What it cannot say (refinements, unions) is left to admission and to the
 * controller. Defaults stay out too: stored defaults could never be changed.
 */
export function structuralSchema(schema: z.ZodType): JsonObject {
  return structural(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as JsonObject);
}
