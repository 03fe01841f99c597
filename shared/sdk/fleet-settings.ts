import * as z from "zod";
import { dnsLabelSchema } from "../core/objects/object.ts";
import { hostPatternSchema, hostSchema } from "../core/values/hosts.ts";
import { windowsSchema } from "../core/values/windows.ts";
import { inboundWebhookSchema } from "./inbound-webhooks.ts";
import { authoritySchema, proxySchema } from "./network-settings.ts";
import { receiverSchema } from "./news.ts";

// The fleet file's top-level lists, which hold for every cluster. The lists of several files are joined.

const identitySchema = z.strictObject({
  repository: z
    .string()
    .refine((text) => {
      const [host, ...path] = text.split("/");
      return hostSchema.safeParse(host).success && path.every((part) => /^[a-z0-9][\w.-]*$/.test(part));
    }, "must be host/path, with no scheme, tag or wildcard")
    .describe("A `host/path`, with all repositories beneath it."),
  namespaces: z.array(dnsLabelSchema).min(1).describe("The namespaces whose sources may use the identity."),
});

export const fleetSettingsSchema = z.strictObject({
  notifications: z.array(receiverSchema).max(50).default([]).describe("Who is told what."),
  certificateAuthorities: z
    .array(authoritySchema)
    .default([])
    .describe("Private authorities of outside services. Each is one or more certificates in PEM."),
  proxies: z.array(proxySchema).default([]).describe("Proxies for outside services. The first that fits is used."),
  inboundWebhooks: z.array(inboundWebhookSchema).max(50).default([]).describe("Who announces pushes."),
  sourceHosts: z.array(hostPatternSchema).default([]).describe("The hosts from which sources may fetch."),
  sourceIdentity: z
    .array(identitySchema)
    .default([])
    .describe("Lends the function's Google account to sources that have no secret."),
  windows: windowsSchema.default([]).describe("When a cluster may begin a change."),
});

export type FleetSettings = z.infer<typeof fleetSettingsSchema>;

export const NO_FLEET_SETTINGS: FleetSettings = fleetSettingsSchema.parse({});

export function joinFleetSettings(first: FleetSettings, second: FleetSettings): FleetSettings {
  const names = Object.keys(fleetSettingsSchema.shape) as (keyof FleetSettings)[];
  return Object.fromEntries(names.map((name) => [name, [...first[name], ...second[name]]])) as FleetSettings;
}
