import * as z from "zod";
import { dnsLabelSchema } from "../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
import { scalarTextSchema } from "../core/values/validation.ts";

const urlSchema = z.url({ protocol: /^https?$/, error: "must be an http or https URL", abort: true }).refine((text) => {
  const { username, password, search, hash } = new URL(text);
  return !(username || password || search || hash);
}, "must have no user, password, query or fragment");

const ALL = "*";

const namespaceOrAll = z
  .string()
  .refine((text) => text === ALL || dnsLabelSchema.safeParse(text).success, `must be a namespace or "${ALL}"`);

/** A cluster's Prometheus, as the fleet file gives it. */
export const prometheusSchema = z
  .strictObject({
    url: urlSchema.describe("The address before /api/v1. The functions need a route to it."),
    tokenFile: z.string().min(1).optional().describe("A file with a bearer token."),
    username: scalarTextSchema.optional().describe("Send the token as this user's password, by Basic authentication."),
    aws: z
      .strictObject({
        region: z.string().min(1).describe("The service's region."),
        accessKeyId: z.string().min(1).describe("The id of the access key."),
      })
      .optional()
      .describe("Sign requests for Amazon's service, with the token as the secret key."),
    tenant: scalarTextSchema
      .pipe(z.string().regex(/^[\w!.*'()|:-]+$/, "must be a tenant's id"))
      .optional()
      .describe("Sent as X-Scope-OrgID and THANOS-TENANT."),
    googleCredentials: z
      .boolean()
      .optional()
      .describe("In place of a token: send the function's Google token, for Managed Prometheus. Needs https."),
    labels: z
      .record(z.string().regex(/^[a-zA-Z_]\w*$/, "must be a label's name"), scalarTextSchema)
      .optional()
      .describe("Added to every selector of every query, where several clusters share a Prometheus."),
    gateAccess: z
      .record(namespaceOrAll, z.array(namespaceOrAll))
      .optional()
      .describe(
        'By a gate\'s namespace, the other namespaces whose series it may read. The key "*" is every gate. The value "*" is every series, also those with no namespace.',
      ),
  })
  .refine((given) => !(given.tokenFile && given.googleCredentials), "takes tokenFile or googleCredentials, not both")
  .refine((given) => !(given.username && given.aws), "takes username or aws, not both")
  .refine((given) => given.tokenFile || !(given.username || given.aws), "username and aws need a tokenFile")
  .refine((given) => !given.googleCredentials || /^https:/i.test(given.url), "googleCredentials needs an https url");

export type PrometheusSettings = z.infer<typeof prometheusSchema>;

/** The namespaces whose series a gate in `namespace` may read. `undefined` means all, even series with no namespace. */
export function readableNamespaces(settings: PrometheusSettings | undefined, namespace: string): string[] | undefined {
  const grants = Object.entries(settings?.gateAccess ?? {}).filter(([holder]) => [namespace, ALL].includes(holder));
  const readable = new Set([namespace, ...grants.flatMap(([, granted]) => granted)]);
  return namespace === SYSTEM_NAMESPACE || readable.has(ALL) ? undefined : [...readable];
}
