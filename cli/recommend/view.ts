import type { SizedResource } from "../../shared/controllers/sizing/recommender/estimate.ts";
import type { ContainerReport, Recommendations } from "../../shared/operations/recommend.ts";
import { table } from "../support/terminal.ts";

const RESOURCES = ["cpu", "memory"] as const;

function amount(resource: SizedResource, units: number | undefined): string {
  if (units === undefined) return "-";
  return resource === "cpu" ? `${units}m` : `${Math.sign(units) * Math.ceil(Math.abs(units) / 2 ** 20) || 0}Mi`;
}

function cells(container: ContainerReport): string[] {
  const amounts = RESOURCES.flatMap((resource) => {
    const { request, target, saved } = container[resource] ?? {};
    return [request, target, saved].map((units) => amount(resource, units));
  });
  const notes = new Set(RESOURCES.flatMap((resource) => container[resource]?.message ?? []));
  return [container.name, ...amounts, [...notes].join("; ")];
}

export function recommendationsView({ workloads, saved }: Recommendations): string {
  const header = ["WORKLOAD", "PODS", "CONTAINER", "CPU", "RECOMMENDED", "SAVED", "MEMORY", "RECOMMENDED", "SAVED", ""];
  const rows = workloads.flatMap(({ kind, name, pods, containers, error }) => {
    const lines = error ? [[...Array(7).fill("-"), `error: ${error}`]] : containers.map(cells);
    return lines.map((line) => [`${kind.toLowerCase()}/${name}`, String(pods), ...line]);
  });
  const totals = `Total to be saved: ${amount("cpu", saved.cpu)} of CPU and ${amount("memory", saved.memory)} of memory`;
  const isShort = RESOURCES.some((resource) => saved[resource] < 0);
  return `${table([header, ...rows])}\n\n${totals}${isShort ? " (a negative amount is needed in addition)" : ""}`;
}
