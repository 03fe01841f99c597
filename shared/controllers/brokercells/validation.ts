import { compareQuantities, compareText, type FieldError, tryQuantity } from "../../sdk/public.ts";
import { type Component, componentOf, ROLES } from "./defaults.ts";
import type { CellSpec } from "./spec.ts";

type Path = FieldError["path"];
type Violation = { path: Path; value: string; detail: string };

const LABEL_VALUE_LIMIT = 63;

/** False when either side is empty or malformed. */
function exceeds(value: string, bound: string): boolean {
  const [left, right] = [tryQuantity(value), tryQuantity(bound)];
  return left !== undefined && right !== undefined && compareQuantities(left, right) > 0;
}

function* violations({ requests, limits, avgMemoryUsage, minReplicas, maxReplicas }: Component): Generator<Violation> {
  const quantities: [Path, string][] = [[["avgMemoryUsage"], avgMemoryUsage]];
  for (const resource of ["cpu", "memory"] as const) {
    const path = ["resources", "requests", resource];
    quantities.push([path, requests[resource]], [["resources", "limits", resource], limits[resource]]);
    if (exceeds(requests[resource], limits[resource])) {
      yield { path, value: requests[resource], detail: "Resource request should not exceed the resource limit" };
    }
  }
  for (const [path, value] of quantities) {
    if (value !== "" && !tryQuantity(value))
      yield { path, value, detail: "The quantity is specified in an unexpected format" };
  }
  if (exceeds(avgMemoryUsage, limits.memory)) {
    yield {
      path: ["avgMemoryUsage"],
      value: avgMemoryUsage,
      detail: "AvgMemoryUsage should not exceed the memory limit",
    };
  }
  if (minReplicas > maxReplicas) {
    yield {
      path: ["minReplicas"],
      value: String(minReplicas),
      detail: "MinReplicas value can not exceed the value of MaxReplicas",
    };
  }
}

/** Upstream's messages spell two of the fields as its Go code does. */
const upstreamPath = (path: Path): string =>
  path
    .join(".")
    .replace(/\.(avgMemoryUsage|minReplicas)$/, (field) => `.${field.charAt(1).toUpperCase()}${field.slice(2)}`);

/** In upstream's words and order. Violations that differ only in their path share an entry. */
export function cellErrors(name: string, spec: CellSpec): FieldError[] {
  const groups = new Map<string, Violation & { paths: string[] }>();
  for (const role of ROLES) {
    for (const violation of violations(componentOf(spec, role))) {
      const path = ["spec", "components", role, ...violation.path];
      const id = `${violation.value}\n${violation.detail}`;
      const group = groups.get(id) ?? { ...violation, path, paths: [] };
      groups.set(id, { ...group, paths: [...group.paths, upstreamPath(path)] });
    }
  }
  const errors: FieldError[] = [...groups.values()]
    .map(({ path, paths, value, detail }) => ({
      path,
      message: detail,
      text: `invalid value: ${value}: ${paths.sort().join(", ")}\n${detail}`,
    }))
    .sort((left, right) => compareText(left.text, right.text));
  if (name.length <= LABEL_VALUE_LIMIT) return errors;
  const message = `Invalid value: must be no more than ${LABEL_VALUE_LIMIT} characters, since it becomes a label value`;
  return [{ path: ["metadata", "name"], message }, ...errors];
}
