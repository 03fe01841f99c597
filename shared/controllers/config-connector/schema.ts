import * as z from "zod";
import { at } from "../../core/values/json.ts";
import { quantitySchema } from "../../core/values/quantity.ts";
import type { FieldError } from "../../core/values/validation.ts";
import type { Definition } from "../../sdk/definition.ts";

const statusSchema = z.object({
  healthy: z.boolean().optional().describe("Whether the last reconcile succeeded."),
  errors: z.array(z.string()).optional().describe("Why it did not."),
  phase: z.string().optional().describe("Set only while something is paused."),
});
export type Health = z.infer<typeof statusSchema>;

function define<Spec>(description: string, spec: z.ZodType<Spec>): Definition<Spec, Health> {
  const columns = [{ name: "Healthy", type: "boolean", jsonPath: ".status.healthy" }] as const;
  return { description, spec, status: statusSchema, columns };
}

const passedThrough = {
  actuationMode: z
    .enum(["Reconciling", "Paused"])
    .optional()
    .describe("Whether Config Connector acts on Google Cloud. Default Reconciling."),
  stateIntoSpec: z
    .enum(["Absent", "Merge"])
    .optional()
    .describe("Whether Config Connector copies values from Google Cloud into resources' specs."),
};

const connectorSpec = z
  .object({
    mode: z
      .enum(["cluster", "namespaced"])
      .optional()
      .describe("One manager for the cluster, or one for each namespace with a context. Default namespaced."),
    googleServiceAccount: z.string().optional().describe("Cluster mode: the account to use by Workload Identity."),
    credentialSecretName: z.string().optional().describe("Cluster mode: a Secret in cnrm-system that holds a key."),
    ...passedThrough,
  })
  .optional();
export type ConnectorSpec = z.infer<typeof connectorSpec>;

function credentialErrors(spec: ConnectorSpec): FieldError[] {
  const given = (["googleServiceAccount", "credentialSecretName"] as const).filter((field) => spec?.[field]);
  if (spec?.mode !== "cluster")
    return given.map((field) => ({ path: ["spec", field], message: "Forbidden: may be set only if mode is cluster" }));
  const message = "cluster mode needs exactly one of spec.googleServiceAccount and spec.credentialSecretName";
  return given.length === 1 ? [] : [{ path: ["spec"], message }];
}

export const connector: Definition<ConnectorSpec, Health> = {
  ...define("Installs Config Connector in this cluster.", connectorSpec),
  rules: credentialErrors,
};

const contextSpec = z.object({
  googleServiceAccount: z.string().describe("The account that this namespace's manager uses by Workload Identity."),
  requestProjectPolicy: z
    .enum(["SERVICE_ACCOUNT_PROJECT", "RESOURCE_PROJECT", "BILLING_PROJECT"])
    .optional()
    .describe("The project that requests are billed to. Default SERVICE_ACCOUNT_PROJECT."),
  billingProject: z.string().optional().describe("The project, if the policy is BILLING_PROJECT."),
  ...passedThrough,
});
export type ContextSpec = z.infer<typeof contextSpec>;

/**
 * Fields of upstream's later CRDs. They are refused, since ignoring one would start a different manager than requested.
 */
const UNSUPPORTED_IN_CONTEXT = ["managerNamespace", "version"];

export const context: Definition<ContextSpec, Health> = {
  ...define("Runs a Config Connector manager for this namespace.", contextSpec),
  rules: (_, { object }) =>
    UNSUPPORTED_IN_CONTEXT.filter((field) => at(object, "spec", field)).map((field) => ({
      path: ["spec", field],
      message: "Forbidden: wakeline does not support this field",
    })),
};

const amounts = (what: string) =>
  z.record(z.string(), quantitySchema).optional().describe(`The ${what} for cpu and memory. Others are ignored.`);

const containersSchema = z
  .array(
    z.object({
      name: z
        .enum(["manager", "webhook", "deletiondefender", "prom-to-sd", "recorder", "unmanageddetector"])
        .describe("The container."),
      resources: z
        .object({ limits: amounts("limits"), requests: amounts("requests") })
        .describe("The values to change. The package's other values are kept."),
    }),
  )
  .describe("The containers to change.");

const resourceSpec = z
  .object({
    containers: containersSchema.optional(),
    replicas: z.int().optional().describe("For cnrm-webhook-manager only: its autoscaler's minimum."),
  })
  .refine(
    ({ containers, replicas }) => containers !== undefined || replicas !== undefined,
    "needs at least one of spec.containers and spec.replicas",
  );
export type ResourceSpec = z.infer<typeof resourceSpec>;

export const controllerResource = define(
  "Changes the resources of the Config Connector workload that has this object's name.",
  resourceSpec,
);

export const namespacedCustomization = define(
  "Changes the resources of this namespace's Config Connector manager.",
  z.object({ containers: containersSchema }),
);

const reconcilerSpec = z
  .object({
    rateLimit: z
      .object({
        qps: z.int().optional().describe("Requests per second. The manager's own default is 20."),
        burst: z.int().optional().describe("Requests at once. The manager's own default is 30."),
      })
      .optional()
      .describe("The limit on the manager's requests to the API server."),
    pprof: z
      .object({
        support: z.enum(["none", "all"]).optional().describe("Whether the manager serves profiles. Default none."),
        port: z.int().optional().describe("The port to serve them on. The manager's own default is 6060."),
      })
      .optional()
      .describe("Go's profiling endpoint in the manager."),
  })
  .optional();
export type ReconcilerSpec = z.infer<typeof reconcilerSpec>;

export const namespacedReconciler: Definition<ReconcilerSpec, Health> = {
  ...define("Tunes this namespace's Config Connector manager.", reconcilerSpec),
  otherVersions: ["v1beta1"],
};

export const controllerReconciler = define("Tunes the Config Connector manager of cluster mode.", reconcilerSpec);

const WEBHOOK_NAMES = [
  "abandon-on-uninstall",
  "deny-immutable-field-updates",
  "deny-unknown-fields",
  "iam-validation",
  "resource-validation",
  "container-annotation-handler",
  "generic-defaulter",
  "iam-defaulter",
  "management-conflict-annotation-defaulter",
] as const;

const webhookSpec = z.object({
  webhooks: z
    .array(
      z.object({
        name: z.enum(WEBHOOK_NAMES).describe("The webhook's name, without its domain."),
        timeoutSeconds: z.int().min(1).max(30).optional().describe("Its timeout. Default 10."),
      }),
    )
    .describe("The webhooks to change."),
});
export type WebhookSpec = z.infer<typeof webhookSpec>;

const WEBHOOK_PURPOSE = "Sets timeouts in the Config Connector webhook configuration that has this object's name.";
export const validatingCustomization = define(WEBHOOK_PURPOSE, webhookSpec);
export const mutatingCustomization = define(WEBHOOK_PURPOSE, webhookSpec);
