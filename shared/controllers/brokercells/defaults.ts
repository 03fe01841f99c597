import { formatQuantity, fromUnits, toUnits, tryQuantity } from "../../sdk/public.ts";
import type { CellSpec } from "./spec.ts";

export const ROLES = ["ingress", "fanout", "retry"] as const;
export type Role = (typeof ROLES)[number];

type Quantities = { cpu: string; memory: string };

/** A component with every field filled in. An empty quantity means none. */
export type Component = {
  requests: Quantities;
  limits: Quantities;
  avgMemoryUsage: string;
  avgCPUUtilization: number;
  minReplicas: number;
  maxReplicas: number;
};

const DEFAULTS: Record<Role, { cpu: string; limitFactor: number; usageFactor: number }> = {
  ingress: { cpu: "1000m", limitFactor: 2, usageFactor: 0.7 },
  fanout: { cpu: "1500m", limitFactor: 6, usageFactor: 0.5 },
  retry: { cpu: "1000m", limitFactor: 6, usageFactor: 0.5 },
};

/** In double precision, as upstream does it: another rounding would change running cells at a switch-over. */
function times(text: string, factor: number): string {
  const quantity = tryQuantity(text);
  const product = quantity && Math.trunc(Number(toUnits(quantity)) * factor);
  return quantity && Number.isFinite(product) ? formatQuantity(fromUnits(BigInt(product ?? 0), quantity.family)) : "";
}

export function componentOf(spec: CellSpec, role: Role): Component {
  const given = spec?.components?.[role] ?? {};
  const { requests = {}, limits = {} } = given.resources ?? {};
  const defaults = DEFAULTS[role];
  const memoryRequest = requests.memory ?? limits.memory ?? "500Mi";
  const memoryLimit = limits.memory ?? times(memoryRequest, defaults.limitFactor);
  return {
    requests: { cpu: requests.cpu ?? limits.cpu ?? defaults.cpu, memory: memoryRequest },
    limits: { cpu: limits.cpu ?? "", memory: memoryLimit },
    avgMemoryUsage: given.avgMemoryUsage ?? times(memoryLimit, defaults.usageFactor),
    avgCPUUtilization: given.avgCPUUtilization ?? 95,
    minReplicas: given.minReplicas ?? 1,
    maxReplicas: given.maxReplicas ?? 10,
  };
}
