import * as z from "zod";
import { InputError } from "../values/errors.ts";
import type { Labels } from "./object.ts";

const SELECTOR_LIMITS = { terms: 256, length: 16_384 };

const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const keySchema = z
  .string()
  .max(317)
  .regex(new RegExp(`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?${NAME}$`), "must be a label key");
const valueSchema = z.string().regex(new RegExp(`^(${NAME})?$`), "must be a label value of at most 63 characters");

const requirementSchema = z
  .strictObject({
    key: keySchema.describe("The label's key."),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How the label relates to the values."),
    values: z.array(valueSchema).max(SELECTOR_LIMITS.terms).optional().describe("The values, for In and NotIn."),
  })
  .refine(({ operator, values = [] }) => operator.endsWith("In") === values.length > 0, {
    path: ["values"],
    message: "In and NotIn need values; Exists and DoesNotExist take none",
  });
type Requirement = z.infer<typeof requirementSchema>;

export const selectorSchema = z.strictObject({
  matchLabels: z
    .record(keySchema, valueSchema)
    .refine(
      (labels) => Object.keys(labels).length <= SELECTOR_LIMITS.terms,
      `is limited to ${SELECTOR_LIMITS.terms} labels`,
    )
    .optional()
    .describe("Labels that must all be present with these values."),
  matchExpressions: z
    .array(requirementSchema)
    .max(SELECTOR_LIMITS.terms)
    .optional()
    .describe("Requirements that must all hold."),
});
export type Selector = z.infer<typeof selectorSchema>;

function requirements({ matchLabels = {}, matchExpressions = [] }: Selector): Requirement[] {
  const exact = Object.entries(matchLabels).map(
    ([key, value]): Requirement => ({ key, operator: "In", values: [value] }),
  );
  return [...exact, ...matchExpressions];
}

export function selectsEverything(selector: Selector): boolean {
  return requirements(selector).length === 0;
}

export function selects(selector: Selector, labels: Labels = {}): boolean {
  return requirements(selector).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === "Exists" || operator === "DoesNotExist") return (value !== undefined) === (operator === "Exists");
    return (value !== undefined && values.includes(value)) === (operator === "In");
  });
}

export function hasLabel(key: string): Selector {
  return { matchExpressions: [{ key, operator: "Exists" }] };
}

function checked(selector: unknown, shown: string): Selector {
  const result = selectorSchema.safeParse(selector);
  if (result.success) return result.data;
  throw new InputError(`invalid label selector ${shown.slice(0, 200)}: ${result.error.issues[0]?.message}`);
}

/** The API server's query syntax. It has no escaping, so text that could add a term is refused. */
export function formatSelector(selector: Selector): string {
  const term = ({ key, operator, values = [] }: Requirement): string => {
    if (operator === "Exists") return key;
    if (operator === "DoesNotExist") return `!${key}`;
    if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values.join()})`;
  };
  return requirements(checked(selector, JSON.stringify(selector)))
    .map(term)
    .join();
}

function parseTerm(term: string): Requirement {
  const [, setKey, word, list] = /^(\S+)\s+(in|notin)\s*\((.*)\)$/.exec(term) ?? [];
  if (setKey !== undefined && list !== undefined) {
    const values = list.split(",").map((value) => value.trim());
    return { key: setKey, operator: word === "in" ? "In" : "NotIn", values };
  }
  const [, key, sign, value] = /^([^!=]+)(!=|==?)(.*)$/.exec(term) ?? [];
  if (key !== undefined && value !== undefined) {
    return { key: key.trim(), operator: sign === "!=" ? "NotIn" : "In", values: [value.trim()] };
  }
  return term.startsWith("!")
    ? { key: term.slice(1).trim(), operator: "DoesNotExist" }
    : { key: term, operator: "Exists" };
}

/** Reads what `kubectl -l` takes. */
export function parseSelector(text: string): Selector {
  if (text.length > SELECTOR_LIMITS.length) {
    throw new InputError(`a label selector is limited to ${SELECTOR_LIMITS.length} characters`);
  }
  if (text.trim() === "") return {};
  const terms = text.split(/,(?![^()]*\))/).map((term) => parseTerm(term.trim()));
  return checked({ matchExpressions: terms }, JSON.stringify(text));
}
