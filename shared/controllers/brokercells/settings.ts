import * as z from "zod";

const port = z.int().min(1).max(65_535);

export const settingsSchema = z.strictObject({
  ingressImage: z.string().min(1).describe("The image of ingress."),
  fanoutImage: z.string().min(1).describe("The image of fanout."),
  retryImage: z.string().min(1).describe("The image of retry."),
  serviceAccount: z.string().min(1).default("broker").describe("The pods' account."),
  ingressPort: port.default(8080).describe("The port on which ingress takes events."),
  metricsPort: port.default(9090).describe("The port of the pods' metrics."),
  systemNamespace: z.string().min(1).default("cloud-run-events").describe("The namespace of Knative's own settings."),
  clusterDomain: z
    .string()
    .min(1)
    .default("cluster.local")
    .describe("The cluster's DNS domain, for the addresses of Brokers."),
});

export type Settings = z.infer<typeof settingsSchema>;
