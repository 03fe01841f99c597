import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";

const typeFields = {
  apiVersion: z.string().describe("The group and version."),
  kind: z.string().describe("The kind."),
};

export const entrySchema = z.object({
  ...typeFields,
  namespace: z.string().optional().describe("The namespace."),
  name: z.string().describe("The name."),
  uid: z
    .string()
    .optional()
    .describe("The uid. Absent until the object has been written, and where the status would not fit otherwise."),
  awaitsRollout: z.boolean().optional().describe("It has left the Stack, and stays until no pod may need it."),
  run: z
    .object({
      digest: z.string().describe("Identifies the content that was started."),
      state: z.enum(["Started", "Succeeded", "Failed"]).describe("How far it was seen to get."),
      ttlWithheld: z.boolean().optional().describe("The Job cannot remove itself before its end is recorded."),
    })
    .optional()
    .describe("For a Job or Restart: its latest run."),
});
export type InventoryEntry = z.infer<typeof entrySchema>;

export const stackStatusSchema = z.object({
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
        until: z.string().describe("When it is checked for one last time."),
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
        namespaces: z.array(z.string()).optional().describe("Where they are, if not all in the Stack's namespace."),
      }),
    )
    .optional()
    .describe("The kinds whose drift is repaired at once."),
  unwatched: z
    .array(z.string())
    .optional()
    .describe("The kinds that the forwarder may not watch. Their drift is repaired at the next resync."),
  overflow: z.string().optional().describe("What does not fit in inventory and departed, as gzipped JSON in base64."),
  applied: z
    .string()
    .optional()
    .describe("Identifies the content that was last applied in full, but for the values of Secrets."),
  appliedSecrets: z.string().optional().describe("Identifies the values of the Secrets in it, by a keyed digest."),
  leftByHelm: z
    .array(z.object({ ...typeFields, namespace: entrySchema.shape.namespace, name: entrySchema.shape.name }))
    .optional()
    .describe("Objects that an adopted Helm release had, and that the Stack lacks. They are never pruned."),
  readyRevision: z
    .string()
    .optional()
    .describe("The present revision of its FleetRollout, once it has been ready with it."),
  hasBrokenPods: z
    .boolean()
    .optional()
    .describe("It waits for pods that crash or cannot start, and not ones that are only slow."),
  leftBehind: z
    .array(z.string())
    .optional()
    .describe("With spec.copies: objects of earlier revisions that are still there."),
  checked: z
    .object({
      digest: z.string().describe("Identifies the change."),
      through: z.string().optional().describe("The last object that has been tried, while others have not."),
    })
    .optional()
    .describe("The dry run of the change that is under way."),
  releases: z
    .array(z.object({ namespace: z.string().describe("The namespace."), name: entrySchema.shape.name }))
    .optional()
    .describe("The releases that hold the Stack's workloads."),
  reloads: z
    .array(z.string())
    .optional()
    .describe("The namespaces in which it waits for reloads that its revision causes."),
  heldBy: z
    .string()
    .optional()
    .describe("The window that those wait for. The rollout's timeout does not run meanwhile."),
  missingGroups: z.array(z.string()).optional().describe("The API groups whose CRDs the Stack waits for."),
  warnings: z.array(z.string()).optional().describe("What was skipped or could not be known."),
});
export type StackStatus = z.infer<typeof stackStatusSchema>;

export type Departed = NonNullable<StackStatus["departed"]>;
