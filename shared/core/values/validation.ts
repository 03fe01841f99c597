import * as z from "zod";
import { InputError } from "./errors.ts";
import { at, formatPath, isObject, type Json, type Path } from "./json.ts";

/** `text` replaces the usual `path: message`, where an upstream controller's wording must be kept. */
export type FieldError = { path: Path; message: string; text?: string };
export type Checked<T> = { value: T; errors?: undefined } | { value?: undefined; errors: FieldError[] };

export function formatFieldError({ path, message, text }: FieldError): string {
  return text ?? (path.length > 0 ? `${formatPath(path)}: ${message}` : message);
}

export function formatFieldErrors(errors: FieldError[]): string {
  return errors.map(formatFieldError).join("; ");
}

const pathOf = (issue: z.core.$ZodIssue): Path =>
  issue.path.map((step) => (typeof step === "number" ? step : String(step)));

/** Words an issue as the API server would. Only an enum's value is quoted, since others may be secret. */
function explain(issue: z.core.$ZodIssue, root: Json | undefined): FieldError[] {
  const path = pathOf(issue);
  const value = at(root, ...path);
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ path: [...path, key], message: "unknown field" }));
  }
  if (value === undefined && issue.code !== "custom") return [{ path, message: "Required value" }];
  if (issue.code === "invalid_value") {
    const supported = issue.values.map((choice) => JSON.stringify(choice)).join(", ");
    const shown = typeof value === "string" ? JSON.stringify(value) : typeof value === "object" ? "…" : String(value);
    return [{ path, message: `Unsupported value: ${shown}: supported values: ${supported}` }];
  }
  const cause = issue.code === "invalid_key" ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return [{ path, message: `Invalid value: ${cause.replace(/^Invalid input: /, "")}` }];
}

/** Drops the `null` members that `schema` refuses, as the API server does: `labels:` with no value means none. */
export function pruneNulls<T extends Json | undefined>(schema: z.ZodType, value: T): T {
  const paths = (schema.safeParse(value).error?.issues ?? []).map(pathOf).filter((path) => at(value, ...path) === null);
  if (paths.length === 0) return value;
  const pruned = structuredClone(value);
  for (const path of paths) {
    const parent = at(pruned, ...path.slice(0, -1));
    if (isObject(parent)) delete parent[String(path.at(-1))];
  }
  return pruned;
}

export function check<T>(schema: z.ZodType<T>, input: Json | undefined, prefix: Path = []): Checked<T> {
  const first = schema.safeParse(input);
  if (first.success) return { value: first.data };
  const pruned = pruneNulls(schema, input);
  const result = schema.safeParse(pruned);
  if (result.success) return { value: result.data };
  const errors = result.error.issues.flatMap((issue) => explain(issue, pruned));
  return { errors: errors.map((error) => ({ ...error, path: [...prefix, ...error.path] })) };
}

/** Like `check`, but throws an `InputError` that starts with `place`. */
export function parse<T>(schema: z.ZodType<T>, input: Json | undefined, place: string): T {
  const result = check(schema, input);
  if (result.errors) throw new InputError(`${place}: ${formatFieldErrors(result.errors)}`);
  return result.value;
}

/** A scalar, converted to a string. People write `replicas: 3` and `debug: true` without quotes. */
export const scalarTextSchema = z
  .union([z.string(), z.number(), z.boolean()], "must be a string, number or boolean")
  .transform(String);
