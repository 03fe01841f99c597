import * as z from "zod";
import { type GateSpec, gateSpecSchema } from "../../core/metrics/gate.ts";
import { conditionFields, type Definition, READY_COLUMNS } from "../../sdk/public.ts";

const statusSchema = z.object(conditionFields);

export const gate: Definition<GateSpec, z.infer<typeof statusSchema>> = {
  description: "Metrics that must be within bounds before a release's batch or a rollout's wave goes on.",
  categories: ["wakeline"],
  columns: [
    { name: "Count", type: "integer", jsonPath: ".spec.count" },
    { name: "Interval", type: "string", jsonPath: ".spec.interval" },
    ...READY_COLUMNS,
  ],
  spec: gateSpecSchema,
  status: statusSchema,
};
