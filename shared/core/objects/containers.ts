import { mergePatch } from "../merge/merge-patch.ts";
import { at, isObject, type Json, type JsonObject, listAt, objectAt, textAt } from "../values/json.ts";
import { compareQuantities, formatQuantity, parseQuantity, toUnits, tryQuantity } from "../values/quantity.ts";
import { type Manifest, patched } from "./object.ts";

// The rules for changing a container that Stack overrides and Config Connector customizations share.

export type Amounts = Record<string, string | number>;
export type ResourceChange = { requests?: Amounts; limits?: Amounts };

const CONTAINER_LISTS = ["containers", "initContainers"];

function podSpecPath({ kind }: Manifest): string[] {
  if (kind === "Pod") return ["spec"];
  return kind === "CronJob" ? ["spec", "jobTemplate", "spec", "template", "spec"] : ["spec", "template", "spec"];
}

export function podSpecOf(object: Manifest): JsonObject {
  return objectAt(object, ...podSpecPath(object));
}

/** Containers first, then init containers. */
export function containersOf(object: Manifest): JsonObject[] {
  return CONTAINER_LISTS.flatMap((list) => listAt(podSpecOf(object), list)).filter(isObject);
}

/** Visits in the order of `containersOf`. */
export function mapContainers(object: Manifest, change: (container: JsonObject) => JsonObject): Manifest {
  const spec = podSpecOf(object);
  const lists = CONTAINER_LISTS.filter((list) => listAt(spec, list).length > 0).map((list) => [
    list,
    listAt(spec, list).map((container) => (isObject(container) ? change(container) : container)),
  ]);
  if (lists.length === 0) return object;
  const nest = (inner: JsonObject, step: string): JsonObject => ({ [step]: inner });
  return patched(object, podSpecPath(object).reduceRight(nest, Object.fromEntries(lists)));
}

/** 85% of the request, which leaves room for memory that Go's runtime does not count. */
export function goMemoryLimit(request: string | number): string {
  let amount = (toUnits(parseQuantity(request)) * 17n) / 20n;
  let unit = "";
  for (const larger of ["Ki", "Mi", "Gi", "Ti"]) {
    if (amount === 0n || amount % 1024n !== 0n) break;
    [amount, unit] = [amount / 1024n, larger];
  }
  return `${amount}${unit}B`;
}

/** Sets environment variables. An existing one keeps its position, since later ones may refer to it. */
export function withEnv(container: JsonObject, values: Record<string, string>): JsonObject {
  const present = listAt(container, "env");
  const given = Object.entries(values).map(([name, value]) => ({ name, value }));
  if (given.length === 0) return container;
  const kept = present.map((item) => given.find(({ name }) => name === at(item, "name")) ?? item);
  return { ...container, env: [...kept, ...given.filter((item) => !kept.includes(item))] };
}

function canonical(amounts: Amounts = {}): Json | undefined {
  const written = Object.entries(amounts).map(([name, amount]) => [name, formatQuantity(parseQuantity(amount))]);
  return written.length > 0 ? Object.fromEntries(written) : undefined;
}

/**
 * Sets the given requests and limits, and keeps the others. An existing literal GOMEMLIMIT follows the memory request.
 */
export function withResources(container: JsonObject, change: ResourceChange): JsonObject {
  const [requests, limits] = [canonical(change.requests), canonical(change.limits)];
  if (!requests && !limits) return container;
  const sized = mergePatch(container, { resources: { requests, limits } });
  const memory = change.requests?.memory;
  const hasGoLimit = listAt(container, "env").some(
    (item) => textAt(item, "name") === "GOMEMLIMIT" && !at(item, "valueFrom"),
  );
  return memory !== undefined && hasGoLimit ? withEnv(sized, { GOMEMLIMIT: goMemoryLimit(memory) }) : sized;
}

/** The request and the limit for `resource`, if the request exceeds the limit. */
export function excessRequest(container: JsonObject, resource: string): { request: string; limit: string } | undefined {
  const [request, limit] = ["requests", "limits"].map((side) => at(container, "resources", side, resource));
  const [asked, allowed] = [tryQuantity(request), tryQuantity(limit)];
  if (!asked || !allowed || compareQuantities(asked, allowed) <= 0) return undefined;
  return { request: String(request), limit: String(limit) };
}
