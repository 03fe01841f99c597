import * as z from "zod";
import type { Labels, Manifest } from "../core/objects/object.ts";
import type { JsonObject } from "../core/values/json.ts";
import { type Checked, check, type FieldError } from "../core/values/validation.ts";

export type Column = {
  name: string;
  type: "string" | "integer" | "boolean" | "date";
  jsonPath: string;
  priority?: number;
};

export const READY_COLUMNS: readonly Column[] = [
  { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
];

export type RuleContext = { object: Manifest; oldObject?: Manifest; settings: JsonObject };

/** A custom kind's schemas: the one source of its CRD, its validation and its types. */
export interface Definition<Spec = unknown, Status = unknown> {
  description: string;
  /** Served beside the kind's own version, with the same schema and no conversion. */
  otherVersions?: readonly string[];
  shortNames?: readonly string[];
  categories?: readonly string[];
  /** Columns for `kubectl get`. An Age column is added automatically. */
  columns?: readonly Column[];
  /** For the CRD's own metadata. */
  annotations?: Labels;
  spec: z.ZodType<Spec>;
  status: z.ZodType<Status>;
  /** Checks that the schema cannot express. They run at admission, in `render`, and before every reconcile. */
  rules?(spec: Spec, context: RuleContext): FieldError[];
}

const anything = z.unknown().optional();
const topLevelSchema = z.strictObject({
  apiVersion: anything,
  kind: anything,
  metadata: anything,
  spec: anything,
  status: anything,
});

/** The parsed spec, or everything that is wrong with the object. */
export function validate<Spec>(definition: Definition<Spec>, context: RuleContext): Checked<Spec> {
  const spec = check(definition.spec, context.object.spec ?? undefined, ["spec"]);
  const errors = [
    ...(check(topLevelSchema, context.object).errors ?? []),
    ...(spec.errors ?? definition.rules?.(spec.value, context) ?? []),
  ];
  return errors.length > 0 ? { errors } : spec;
}
