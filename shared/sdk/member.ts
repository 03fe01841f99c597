import * as z from "zod";
import { dnsLabelSchema } from "../core/objects/object.ts";
import { guessPlural, kinds } from "../core/objects/resources.ts";
import type { JsonObject } from "../core/values/json.ts";
import { timeZoneSchema } from "../core/values/schedule.ts";
import { scalarTextSchema } from "../core/values/validation.ts";
import { prometheusSchema } from "./prometheus-settings.ts";

// A cluster's entry in the fleet file.

/**
 * How a member reaches the hub's API server. By default, `join` takes the address and the CA from the hub's context.
 */
const dialOutSchema = z.strictObject({
  server: z
    .url({ protocol: /^https$/ })
    .optional()
    .describe("The hub's API server, as the member reaches it. Default: that of the hub's context."),
  certificateAuthorityData: z
    .base64()
    .optional()
    .describe("The authority of its certificate. Default: that of the hub's context."),
  proxyUrl: z
    .url({ protocol: /^(https?|socks5)$/ })
    .optional()
    .describe("An HTTP or SOCKS5 proxy that the member must use."),
});

const connectionSchema = z
  .strictObject({
    kubeconfig: z.string().min(1).optional().describe("A kubeconfig, relative to the fleet file or folder."),
    context: z.string().min(1).optional().describe("Its context."),
    server: z
      .url({ protocol: /^https$/ })
      .optional()
      .describe("In place of a kubeconfig: an address, reached with the function's Google credentials."),
    certificateAuthorityData: z.base64().optional().describe("The authority of that server's certificate."),
    dialOut: dialOutSchema
      .optional()
      .describe("In place of both: the cluster dials the hub, and nothing connects to it."),
  })
  .refine(({ kubeconfig, server, dialOut }) => [kubeconfig, server, dialOut].filter(Boolean).length === 1, {
    message: "needs either kubeconfig or server, or dialOut: {} alone",
  });

export type Connection = z.infer<typeof connectionSchema>;

const settingsSchema = z.custom<JsonObject | null>(
  (value) => typeof value === "object" && !Array.isArray(value),
  "must be a map",
);

/** Where wakeline is deployed. Only `wakeline manifests` and `wakeline doctor` read it. */
const cloudSchema = z.strictObject({
  project: z.string().min(1).optional().describe("The Google Cloud project of the topics."),
  region: z.string().min(1).optional().describe("The region of the functions."),
  admitUrl: z
    .url({ protocol: /^https$/ })
    .optional()
    .describe("The address of admit."),
  admitCertificateAuthority: z.string().min(1).optional().describe("The authority of its certificate, in PEM."),
  functionAccounts: z.array(z.string().min(1)).optional().describe("The Google accounts of reconcile and restart."),
  admitAccount: z.string().min(1).optional().describe("The Google account of admit."),
  receiveAccount: z.string().min(1).optional().describe("The Google account of receive."),
  identityProvider: z
    .string()
    .startsWith("projects/")
    .optional()
    .describe("The provider through which a forwarder outside GKE gets its Google identity."),
});

/** `<plural>.<group>`. A kind's name may stand for its plural, where that is regular. */
export const addedKindsSchema = z
  .array(
    z
      .string()
      .regex(
        /^[A-Za-z][A-Za-z0-9]*(\.[a-z0-9-]+)+$/,
        "must be <plural>.<group>, such as httproutes.gateway.networking.k8s.io",
      )
      .refine((name) => !name.endsWith(`.${kinds.Role.group}`), "roles and their bindings need an account")
      .transform((name) => name.replace(/^[A-Z]\w*/, guessPlural)),
  )
  .max(200);

export const memberSchema = z.strictObject({
  name: dnsLabelSchema.describe("A DNS label. Its topic and subscription are `wakeline-<name>`."),
  labels: z.record(z.string(), scalarTextSchema).default({}).describe("For cluster selectors."),
  vars: z.record(z.string(), scalarTextSchema).default({}).describe("Values for the placeholders of stacks."),
  timeZone: timeZoneSchema.optional().describe("An IANA zone. Local in a schedule or window means this one."),
  hub: z.boolean().default(false).describe("Whether it holds the rollouts and restarts that span clusters."),
  paused: z.boolean().default(false).describe("Stops all writes but the notice in each status."),
  modules: z
    .record(
      z.string(),
      settingsSchema.transform((settings) => settings ?? {}),
    )
    .default({})
    .describe("The modules that are on, each with its settings."),
  stackAccounts: z
    .array(z.string().regex(/^[a-z0-9-]+\/[a-z0-9.-]+$/, "must be <namespace>/<name>"))
    .default([])
    .describe("The `namespace/name` of each service account that stacks may act as."),
  stackAccountRoles: z
    .record(z.string(), z.string().regex(/^[^/%]+$/, "must be a ClusterRole's name"))
    .optional()
    .describe("For some of those accounts, a ClusterRole that join binds it to."),
  stackKinds: addedKindsSchema
    .optional()
    .describe("More kinds that its stacks may write with no account, each as `<plural>.<group>`."),
  isolateProjectModules: z
    .boolean()
    .optional()
    .describe("Each module of a project acts with its own rights alone. The emulator sets it."),
  connection: connectionSchema.optional().describe("How the cluster is reached."),
  admitConnection: connectionSchema
    .optional()
    .describe("A connection for admit alone, as the read-only account wakeline-admit. Default: connection."),
  cloud: cloudSchema.optional().describe("Where wakeline is deployed, for join and manifests. Terraform fills it in."),
  prometheus: prometheusSchema.optional().describe("Its metrics, for gates and the recommender."),
  requestsPerSecond: z
    .number()
    .positive()
    .default(200)
    .describe("The limit for each function instance, with a burst of one second's worth."),
  admissionSecrets: z
    .array(z.string().regex(/^[\w-]{22,128}$/, "must be 22 to 128 letters, digits, '-' or '_'"))
    .max(2)
    .default([])
    .describe("One or two secrets for its webhook URL."),
});

/** One cluster of the fleet. */
export type Member = z.infer<typeof memberSchema>;

export const hasModule = (member: Member, name: string): boolean => Object.hasOwn(member.modules, name);

/**
 * Whether the member accepts no connections. It then runs all of wakeline itself, and fetches its work from the hub.
 */
export const dialsOut = (member: Member): boolean => member.connection?.dialOut !== undefined;
