import { withMinimum } from "../../core/objects/autoscaled.ts";
import {
  type Amounts,
  containersOf,
  excessRequest,
  mapContainers,
  type ResourceChange,
  withResources,
} from "../../core/objects/containers.ts";
import { isKind, type Manifest, patched } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { compareText, type JsonObject } from "../../core/values/json.ts";
import { parseQuantity } from "../../core/values/quantity.ts";
import { DETECTOR, MANAGER } from "./names.ts";
import { mapManagerArgs } from "./objects.ts";
import type { ReconcilerSpec, ResourceSpec } from "./schema.ts";

/** The customized objects. If there is an `error`, the changes that were made before it are kept. */
export type Customized = { objects: Manifest[]; error?: string };
export type Customize<Spec> = (objects: Manifest[], name: string, spec: Spec) => Customized;

const WEBHOOK_MANAGER = "cnrm-webhook-manager";
const WEBHOOK_AUTOSCALER = "cnrm-webhook";
const SIZED = ["cpu", "memory"];

const WORKLOADS = new Map<string, Resource>([
  [MANAGER, kinds.StatefulSet],
  ["cnrm-deletiondefender", kinds.StatefulSet],
  [DETECTOR, kinds.StatefulSet],
  [WEBHOOK_MANAGER, kinds.Deployment],
  ["cnrm-resource-stats-recorder", kinds.Deployment],
]);

/** Sorted, so that a status does not flap. */
export const nameList = (names: readonly string[]): string => [...new Set(names)].sort(compareText).join(", ");

export const repeated = (names: readonly string[]): string[] =>
  names.filter((name, index) => names.indexOf(name) !== index);

const givenAmounts = (amounts: Amounts = {}): Amounts =>
  Object.fromEntries(
    Object.entries(amounts).filter(([name, amount]) => SIZED.includes(name) && parseQuantity(amount).nanos !== 0n),
  );

function conflictIn(sized: JsonObject, given: ResourceChange, resource: string): string | undefined {
  const { request, limit } = excessRequest(sized, resource) ?? {};
  const [gaveRequest, gaveLimit] = [given.requests?.[resource], given.limits?.[resource]];
  if (!request || !(gaveRequest || gaveLimit)) return undefined;
  if (!gaveLimit)
    return `default ${resource} limit ${limit} in the manifest is less than the ${resource} request ${request}`;
  if (!gaveRequest)
    return `${resource} limit ${limit} is less than the default ${resource} request ${request} in the manifest`;
  return `${resource} limit ${limit} is less than ${resource} request ${request}`;
}

function resize(workload: Manifest, { containers = [] }: ResourceSpec): { workload: Manifest; error?: string } {
  let error: string | undefined;
  const resized = mapContainers(workload, (container) => {
    const entry = containers.find(({ name }) => name === container.name);
    if (!entry || error) return container;
    const given = { requests: givenAmounts(entry.resources.requests), limits: givenAmounts(entry.resources.limits) };
    const sized = withResources(container, given);
    const conflict = SIZED.map((resource) => conflictIn(sized, given, resource)).find(Boolean);
    if (!conflict) return sized;
    error = `the resources customization for container "${entry.name}" is invalid: ${conflict}`;
    return container;
  });
  return { workload: resized, error };
}

function scaleWebhook(object: Manifest, replicas: number): Manifest {
  const { name } = object.metadata;
  if (isKind(object, kinds.Deployment) && name === WEBHOOK_MANAGER) return patched(object, { spec: { replicas } });
  const scales = isKind(object, kinds.HorizontalPodAutoscaler) && name === WEBHOOK_AUTOSCALER;
  return scales ? withMinimum(object, replicas) : object;
}

function customizeWorkload(
  original: Manifest[],
  name: string,
  spec: ResourceSpec,
  workload: Manifest | undefined,
): Customized {
  let objects = original;
  const failed = (cause: string): Customized => ({ objects, error: `failed to apply customization ${name}: ${cause}` });
  const listed = (spec.containers ?? []).map((container) => container.name);
  if (repeated(listed).length > 0)
    return failed(`the following containers are specified multiple times in the Spec: ${nameList(repeated(listed))}`);
  if (workload) {
    const resized = resize(workload, spec);
    objects = objects.map((object) => (object === workload ? resized.workload : object));
    if (resized.error) return failed(resized.error);
  }
  const { replicas } = spec;
  if (name === WEBHOOK_MANAGER && replicas !== undefined) {
    if (replicas < 1) return failed(`replicas must be at least 1, and is ${replicas}`);
    objects = objects.map((object) => scaleWebhook(object, replicas));
  }
  const present = workload ? containersOf(workload).map((container) => container.name) : [];
  const missing = listed.filter((container) => !present.includes(container));
  if (missing.length === 0) return { objects };
  return failed(
    `resource customization failed for the following containers because there are no matching containers in the manifest: ${nameList(missing)}`,
  );
}

const unsupported = (name: string): string => `resource customization for controller ${name} is not supported`;

const isContextManager = (object: Manifest): boolean =>
  isKind(object, kinds.StatefulSet) && (object.metadata.name ?? "").startsWith(MANAGER);

export const customizeResources: Customize<ResourceSpec> = (objects, name, spec) => {
  const type = WORKLOADS.get(name);
  if (!type) return { objects, error: unsupported(name) };
  const workload = objects.find((object) => isKind(object, type) && object.metadata.name === name);
  return customizeWorkload(objects, name, spec, workload);
};

export const customizeContextResources: Customize<ResourceSpec> = (objects, name, spec) =>
  name === MANAGER
    ? customizeWorkload(objects, name, spec, objects.find(isContextManager))
    : { objects, error: unsupported(name) };

/** `replaced` matches the existing arguments that `flags` replace. */
type Tuning = { what: string; flags: string[]; replaced: RegExp };

function tuningsOf({ rateLimit, pprof }: NonNullable<ReconcilerSpec>): Tuning[] {
  const ifPositive = (flag: string, value = 0): string[] => (value > 0 ? [`${flag}=${value}`] : []);
  const limits = [...ifPositive("--qps", rateLimit?.qps), ...ifPositive("--burst", rateLimit?.burst)];
  const profiling = [`--enable-pprof=${pprof?.support === "all"}`, ...ifPositive("--pprof-port", pprof?.port)];
  return [
    ...(rateLimit ? [{ what: "rate limit", flags: limits, replaced: /--qps|--burst/ }] : []),
    ...(pprof ? [{ what: "pprof", flags: profiling, replaced: /--enable-pprof|--pprof-port/ }] : []),
  ];
}

/** Sets the manager's flags. They are in upstream's order, so that switching from its operator restarts no manager. */
export const customizeReconciler: Customize<ReconcilerSpec> = (objects, name, spec) => {
  const tunings = tuningsOf(spec ?? {});
  const [first] = tunings;
  if (!first) return { objects };
  const failed = (cause: string): Customized => ({
    objects,
    error: `failed to apply ${first.what} customization ${name}: ${first.what} customization for ${name} ${cause}`,
  });
  if (name !== MANAGER) return failed(`is not supported. Supported controllers: ${MANAGER}`);
  if (!objects.some(isContextManager)) return failed("modified 0 instances.");
  const tune = (args: string[]): string[] =>
    tunings.reduce((rest, { flags, replaced }) => [...flags, ...rest.filter((arg) => !replaced.test(arg))], args);
  return { objects: objects.map((object) => (isContextManager(object) ? mapManagerArgs(object, tune) : object)) };
};
