import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { labelNameErrors } from "../../core/objects/names.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { VARIABLE_NAME } from "../../core/render/placeholders.ts";
import { quantitySchema } from "../../core/values/quantity.ts";
import { type FieldError, scalarTextSchema } from "../../core/values/validation.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { openObjectSchema, sourcesSchema } from "../../sdk/source-schema.ts";

const BUILT_IN_VARIABLES = ["NAMESPACE", "CLUSTER"];

const amounts = (what: string) => z.record(z.string(), quantitySchema).optional().describe(`The ${what} to change.`);

const containerSchema = z.strictObject({
  name: z.string().min(1).describe("The container or init container to change."),
  image: z.string().min(1).optional().describe("Its image."),
  resources: z
    .strictObject({ requests: amounts("requests"), limits: amounts("limits") })
    .optional()
    .describe("Other values are kept. An existing GOMEMLIMIT follows the memory request."),
  env: z.record(z.string().min(1), scalarTextSchema).optional().describe("Environment variables to set."),
  flags: z
    .record(z.string().regex(/^[^-=\s][^=\s]*$/, "must be a flag's name, without the leading dashes"), scalarTextSchema)
    .optional()
    .describe("Flags to set, by name without dashes. Each replaces its earlier value."),
});
export type ContainerOverride = z.infer<typeof containerSchema>;

const pointer = z.string().regex(/^\//, "must be a JSON pointer such as /spec/ports/0");

const operationSchema = z
  .strictObject({
    op: z.enum(["add", "remove", "replace", "move", "copy", "test"]).describe("What to do."),
    path: pointer.describe("Where."),
    from: pointer.optional().describe("For move and copy: from where."),
    value: z.unknown().optional().describe("For add, replace and test: the value."),
  })
  .refine(({ op, from }) => !["move", "copy"].includes(op) || from !== undefined, "move and copy need from");

const overrideSchema = z.strictObject({
  name: z.string().min(1).optional().describe("What errors and `wakeline render --explain` call this override."),
  clusterSelector: selectorSchema
    .optional()
    .describe("The clusters where it holds, by their labels in the fleet file."),
  target: z
    .strictObject({
      group: z.string().optional().describe('The API group; "" is the core group.'),
      kind: z.string().optional().describe("The kind."),
      namespace: z.string().optional().describe("The namespace."),
      name: z.string().optional().describe("The name."),
      selector: selectorSchema.optional().describe("The objects' labels."),
    })
    .describe("The objects to change. All that is given must match."),
  replicas: z.int32().min(0).optional().describe("The number of pods; with an autoscaler, its minimum."),
  containers: z.array(containerSchema).optional().describe("Changes to containers."),
  patch: openObjectSchema.optional().describe("A JSON merge patch (RFC 7386). It replaces a list whole."),
  jsonPatch: z.array(operationSchema).optional().describe("A JSON patch (RFC 6902), for items of lists."),
});
export type Override = z.infer<typeof overrideSchema>;

const specSchema = z.strictObject({
  sources: sourcesSchema,
  vars: z
    .record(
      z.string().regex(VARIABLE_NAME, "must be letters, digits and '_', and not start with a digit"),
      scalarTextSchema,
    )
    .optional()
    .describe("Values for ${NAME?} placeholders. The cluster's vars in the fleet file win over these."),
  overrides: z.array(overrideSchema).optional().describe("Changes to the sources' objects, in order. The last wins."),
  adopt: z.boolean().optional().describe("Take over existing objects that belong to no Stack."),
  serviceAccountName: z
    .string()
    .min(1)
    .optional()
    .describe("An account of this namespace to act as. The fleet file must list it in stackAccounts."),
  deletionPolicy: z
    .enum(["Orphan", "Delete"])
    .optional()
    .describe("What becomes of the objects when the Stack is deleted. Default Orphan."),
});
export type StackSpec = z.infer<typeof specSchema>;

const typeFields = {
  apiVersion: z.string().describe("The group and version."),
  kind: z.string().describe("The kind."),
};

const entrySchema = z.object({
  ...typeFields,
  namespace: z.string().optional().describe("The namespace."),
  name: z.string().describe("The name."),
  uid: z.string().optional().describe("The uid. Absent until the object has been written."),
  awaitsRollout: z.boolean().optional().describe("It has left the Stack, and stays until no pod may need it."),
  run: z
    .object({
      digest: z.string().describe("Identifies the content that was started."),
      state: z.enum(["Started", "Succeeded", "Failed"]).describe("How far it was seen to get."),
    })
    .optional()
    .describe("For a Job or Restart: its latest run."),
});
export type InventoryEntry = z.infer<typeof entrySchema>;

const statusSchema = z.object({
  ...conditionFields,
  inventory: z
    .array(entrySchema)
    .optional()
    .describe("The Stack's objects. Only what has been listed here is ever pruned."),
  departed: z
    .array(
      z.object({
        group: z.string().describe("The API group."),
        kind: typeFields.kind,
        namespace: entrySchema.shape.namespace,
        name: entrySchema.shape.name,
        until: z.string().describe("When it is looked for one last time."),
      }),
    )
    .optional()
    .describe("Objects that were pruned in the last minutes, in case a slow instance creates one again."),
  watched: z
    .array(
      z.object({
        ...typeFields,
        plural: z.string().describe("The kind's name in the API's paths."),
        namespaced: z.boolean().describe("Whether its objects have a namespace."),
      }),
    )
    .optional()
    .describe("The kinds whose drift is repaired at once."),
  unwatched: z
    .array(z.string())
    .optional()
    .describe("The kinds that the forwarder may not watch. Their drift is repaired at the next resync."),
  warnings: z.array(z.string()).optional().describe("What was skipped or could not be known."),
});
export type StackStatus = z.infer<typeof statusSchema>;

function variableErrors({ vars = {} }: StackSpec): FieldError[] {
  return BUILT_IN_VARIABLES.filter((variable) => Object.hasOwn(vars, variable)).map((variable) => ({
    path: ["spec", "vars", variable],
    message: "Forbidden: this variable is built in",
  }));
}

export const stack: Definition<StackSpec, StackStatus> = {
  description: "Manifests with variables and overrides, kept in force.",
  categories: ["wakeline"],
  columns: READY_COLUMNS,
  spec: specSchema,
  status: statusSchema,
  rules: (spec, { object }) => [...labelNameErrors(object), ...variableErrors(spec)],
};
