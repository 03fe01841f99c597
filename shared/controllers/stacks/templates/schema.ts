import * as z from "zod";
import { objectNameSchema } from "../../../core/objects/object.ts";
import { selectorSchema } from "../../../core/objects/selector.ts";
import { scalarTextSchema } from "../../../core/values/validation.ts";
import { allForms, listOf, openObjectSchema, writtenForms } from "../../../sdk/source-schema.ts";

// The fields by which an entry of `spec.sources` asks for Helm or Kustomize.

/** The limit on charts and overlays in a Stack, because one annotation lists the outputs of all of them. */
const MOST_RENDERED = 32;

const path = z.string().max(1024);

const valuesSourceSchema = z.strictObject({
  kind: z.enum(["ConfigMap", "Secret"]).describe("Its kind."),
  name: objectNameSchema.describe("Its name, in the Stack's namespace or among the objects of the entries before."),
  valuesKey: z.string().min(1).max(253).optional().describe("The key to read. Default values.yaml."),
  targetPath: z
    .string()
    .min(1)
    .max(250)
    .optional()
    .describe("Set this one value, such as db.password, to the key's text."),
  literal: z
    .boolean()
    .optional()
    .describe("With targetPath: the text stays text, even if it reads as a number or a list."),
  optional: z.boolean().optional().describe("It is no error if the object or its key does not exist."),
});
export type ValuesSource = z.infer<typeof valuesSourceSchema>;

const valueFields = {
  valuesFiles: z.array(path).max(32).optional().describe("Files of the Source, in order, over the chart's own values."),
  valuesFrom: z
    .array(valuesSourceSchema)
    .max(32)
    .optional()
    .describe("ConfigMaps and Secrets, in order, over the files."),
  values: openObjectSchema
    .optional()
    .describe("Values, over all but those with a targetPath. A null removes a default."),
};

const overridesOf = <T extends z.ZodRawShape>(fields: T) =>
  z
    .array(
      z.strictObject({
        clusterSelector: selectorSchema
          .optional()
          .describe("The clusters where it holds, by their labels in the fleet file."),
        ...fields,
      }),
    )
    .max(256)
    .optional()
    .describe("More of the same for some clusters, in order. The last wins.");

const helmSchema = z.strictObject({
  path: path.optional().describe("The chart's folder, from the Source's path."),
  releaseName: objectNameSchema.max(53).optional().describe("The release's name. Default: the Stack's."),
  ...valueFields,
  overrides: overridesOf(valueFields),
  skipSchemaValidation: z
    .boolean()
    .optional()
    .describe("Do not check the values against the chart's values.schema.json."),
});
export type HelmSpec = z.infer<typeof helmSchema>;

const matching = (what: string) => z.string().max(1024).optional().describe(`As Kustomize matches ${what}.`);

const patchSchema = z.strictObject({
  patch: z.string().min(1).describe("A strategic merge patch or a JSON patch, as YAML."),
  target: z
    .strictObject({
      group: matching("the API group"),
      version: matching("the version"),
      kind: matching("the kind"),
      namespace: matching("the namespace"),
      name: matching("the name"),
      labelSelector: matching("labels"),
      annotationSelector: matching("annotations"),
    })
    .optional()
    .describe("The objects. Default: the one that the patch names."),
});

const imageSchema = z.strictObject({
  name: z.string().min(1).describe("The image, without its tag."),
  newName: z.string().optional().describe("Its new name."),
  newTag: scalarTextSchema.optional().describe("Its new tag."),
  digest: z.string().optional().describe("Its new digest."),
});

const overlayFields = {
  path: path
    .optional()
    .describe("The overlay's folder, from the Source's path. Without a kustomization, all manifests in it."),
  namespace: z.string().max(253).optional().describe("Moves every object to this namespace."),
  namePrefix: z.string().max(200).optional().describe("Goes before every name."),
  nameSuffix: z.string().max(200).optional().describe("Goes after every name."),
  components: z.array(path).max(64).optional().describe("Folders of components, from the overlay's."),
  images: z.array(imageSchema).max(256).optional().describe("Images to replace."),
  patches: z.array(patchSchema).max(256).optional().describe("Patches, after the overlay's own."),
};

const kustomizeSchema = z.strictObject({ ...overlayFields, overrides: overridesOf(overlayFields) });
export type KustomizeSpec = z.infer<typeof kustomizeSchema>;

const programs = {
  helm: helmSchema.optional().describe("The source holds a chart, which is rendered for each cluster."),
  kustomize: kustomizeSchema.optional().describe("The source holds an overlay, which is built for each cluster."),
};

const stackForms = allForms.extend(programs);
export type StackEntry = z.infer<typeof stackForms>;

export const isRendered = ({ helm, kustomize }: StackEntry): boolean => Boolean(helm ?? kustomize);

const entriesOf = <T extends z.ZodType<StackEntry>>(forms: T) =>
  listOf(
    forms
      .refine(({ helm, kustomize }) => !helm || !kustomize, "takes helm or kustomize, not both")
      .refine((entry) => !isRendered(entry) || entry.source || entry.bundle, "helm and kustomize need source"),
  ).refine(
    (all) => all.filter(isRendered).length <= MOST_RENDERED,
    `is limited to ${MOST_RENDERED} charts and overlays`,
  );

export const writtenEntriesSchema = entriesOf(writtenForms.extend(programs));
export const stackEntriesSchema = entriesOf(stackForms);

export const decryptionSchema = z.strictObject({
  secret: objectNameSchema
    .optional()
    .describe("A Secret in the Stack's namespace, with keys *.agekey or sops.gcp-kms."),
  ignoreMac: z.boolean().optional().describe("Accept a file whose unencrypted fields were edited without sops."),
});
