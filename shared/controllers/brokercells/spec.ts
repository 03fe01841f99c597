import * as z from "zod";

const quantities = (what: string) =>
  z
    .object({
      cpu: z.string().optional().describe(`The CPU ${what}. An empty string means none.`),
      memory: z.string().optional().describe(`The memory ${what}. An empty string means none.`),
    })
    .optional()
    .describe(`The container's ${what}s.`);

const componentSchema = z.object({
  resources: z
    .object({ requests: quantities("request"), limits: quantities("limit") })
    .optional()
    .describe("The container's resources."),
  avgMemoryUsage: z
    .string()
    .optional()
    .describe("The autoscaler's target for memory per pod. An empty string means none."),
  avgCPUUtilization: z
    .int32()
    .optional()
    .describe("The autoscaler's target for CPU, in percent of the request. Default 95."),
  minReplicas: z.int32().optional().describe("The autoscaler's lower bound. Default 1."),
  maxReplicas: z.int32().optional().describe("The autoscaler's upper bound. Default 10."),
});

export const specSchema = z
  .object({
    components: z
      .object({
        ingress: componentSchema.optional().describe("Receives events."),
        fanout: componentSchema.optional().describe("Delivers events to Triggers."),
        retry: componentSchema.optional().describe("Redelivers events whose delivery failed."),
      })
      .optional()
      .describe("Resources and scaling of the three Deployments."),
  })
  .optional();
export type CellSpec = z.infer<typeof specSchema>;
