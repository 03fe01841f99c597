import * as z from "zod";

const port = z.int().min(1).max(65_535);

export const settingsSchema = z.strictObject({
  ingressImage: z.string().min(1),
  fanoutImage: z.string().min(1),
  retryImage: z.string().min(1),
  serviceAccount: z.string().min(1).default("broker"),
  ingressPort: port.default(8080),
  metricsPort: port.default(9090),
  systemNamespace: z.string().min(1).default("cloud-run-events"),
  clusterDomain: z.string().min(1).default("cluster.local"),
});

export type Settings = z.infer<typeof settingsSchema>;
