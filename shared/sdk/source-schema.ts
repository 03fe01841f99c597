import * as z from "zod";
import { bundleRefSchema } from "../core/objects/bundle.ts";
import { objectNameSchema } from "../core/objects/object.ts";
import { selectorSchema } from "../core/objects/selector.ts";
import { isObject, type JsonObject } from "../core/values/json.ts";

/** Any map, kept as it is. */
export const openObjectSchema = z.record(z.string(), z.unknown()).refine(isObject) as z.ZodType<JsonObject>;

const packageSchema = (kind: string) =>
  z
    .strictObject({
      name: objectNameSchema.optional().describe(`The name of one ${kind}.`),
      selector: selectorSchema.optional().describe(`Every ${kind} with these labels, in order of name.`),
    })
    .refine(({ name, selector }) => (name === undefined) !== (selector === undefined), "needs either name or selector")
    .optional()
    .describe(`${kind}s of this namespace. Every key is multi-document YAML, perhaps gzipped.`);

/** The forms of a source entry that users write. `allForms` adds those that only a rollout sets. */
export const writtenForms = z.strictObject({
  configMap: packageSchema("ConfigMap"),
  secret: packageSchema("Secret"),
  source: z
    .strictObject({ name: objectNameSchema.max(63).describe("Its name.") })
    .optional()
    .describe("What a source of this namespace has fetched from a registry or from Git."),
  objects: z.array(openObjectSchema).optional().describe("Objects written in place."),
});

export const allForms = writtenForms.extend({
  bundle: bundleRefSchema.optional().describe("Set by a rollout: the files that it has stored here."),
  root: z.string().max(1024).optional().describe("Set by a rollout: the folder of the bundle where paths begin."),
});
export type SourceEntry = z.infer<typeof allForms>;

const hasOneForm = ({ configMap, secret, source, objects, bundle }: SourceEntry): boolean =>
  [configMap, secret, source, objects, bundle].filter(Boolean).length === 1;

export const listOf = <T extends z.ZodType<SourceEntry>>(forms: T) =>
  z
    .array(forms.refine(hasOneForm, "needs exactly one of configMap, secret, source and objects"))
    .min(1)
    .max(256)
    .describe("Where the objects come from, in order.");

export const sourcesSchema = listOf(writtenForms);
