import jsonPatch from "fast-json-patch";
import { mergePatch } from "../../../core/merge/merge-patch.ts";
import { autoscalerOf, isScalable, withMinimum } from "../../../core/objects/autoscaled.ts";
import {
  containersOf,
  excessRequest,
  mapContainers,
  withEnv,
  withResources,
} from "../../../core/objects/containers.ts";
import { toManifest } from "../../../core/objects/documents.ts";
import { describe, isKind, keyOf, type Manifest, patched } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { selects } from "../../../core/objects/selector.ts";
import { Allowance } from "../../../core/values/allowance.ts";
import { InputError, messageOf } from "../../../core/values/errors.ts";
import { changedFields } from "../../../core/values/field-changes.ts";
import { equal, type Json, type JsonObject, objectAt, type Path } from "../../../core/values/json.ts";
import { firstFew } from "../../../core/values/text.ts";
import type { ContainerOverride, Override } from "../schema.ts";
import { withFlag } from "./container-flags.ts";

/** An override, with the words that name it in messages. */
export type Layer = { override: Override & { replicas?: number }; place: string };

/** A field that an override changed, and that no later one changed again. `index` is the object's position. */
export type Attribution = { index: number; path: Path; place: string };

export function isTargeted(object: Manifest, { selector = {}, ...wanted }: Override["target"]): boolean {
  const key = keyOf(object);
  const fields = ["group", "kind", "namespace", "name"] as const;
  return (
    fields.every((field) => wanted[field] === undefined || wanted[field] === (key[field] ?? "")) &&
    selects(selector, object.metadata.labels)
  );
}

function overrideContainer(container: JsonObject, change: ContainerOverride): JsonObject {
  if (container.name !== change.name) return container;
  const sized = withResources({ ...container, image: change.image ?? container.image }, change.resources ?? {});
  return Object.entries(change.flags ?? {}).reduce(
    (result, [name, value]) => withFlag(result, name, value),
    withEnv(sized, change.env ?? {}),
  );
}

function runOperations(object: Json, operations: Override["jsonPatch"], place: string, allowance: Allowance): Json {
  if (!operations) return object;
  return operations.reduce((document, operation, index) => {
    const where = (): string => `${place}: jsonPatch[${index}] (${operation.op} ${operation.path})`;
    try {
      // Each copy can double the object's size, so check it against the size limit before it is made.
      if (operation.op === "copy")
        allowance.spendOn(jsonPatch.getValueByPointer(document, operation.from ?? ""), where);
      const step = structuredClone(operation) as jsonPatch.Operation;
      return jsonPatch.applyOperation(document, step, true).newDocument;
    } catch (error) {
      if (error instanceof InputError) throw error;
      // Keep only the first line. The library's message goes on to print the whole object, which may be a Secret.
      throw new InputError(`${where()}: ${messageOf(error).split("\n")[0]}`);
    }
  }, structuredClone(object));
}

function overrideObject(object: Manifest, { override, place }: Layer, allowance: Allowance): Manifest {
  const where = `${place}: ${describe(object)}`;
  const { containers = [], patch = {}, jsonPatch: operations } = override;
  allowance.spendOn([containers, patch, operations ?? []] as Json, () => where);
  const changed = mapContainers(object, (container) => containers.reduce(overrideContainer, container));
  const result = toManifest(runOperations(mergePatch(changed, patch), operations, where, allowance), () => where);
  if (equal(keyOf(result), keyOf(object))) return result;
  throw new InputError(`${where}: a patch may not change an object's kind, namespace or name`);
}

function scale(objects: Manifest[], targets: Manifest[], replicas: number, place: string): Map<Manifest, Manifest> {
  const workloads = targets.filter(isScalable);
  const autoscalers = objects.filter((object) => isKind(object, kinds.HorizontalPodAutoscaler));
  if (workloads.length === 0) throw new InputError(`${place}: none of the objects that it matches has replicas`);
  const scaled = new Map<Manifest, Manifest>();
  for (const workload of workloads) {
    scaled.set(workload, patched(workload, { spec: { replicas } }));
    const autoscaler = autoscalerOf(workload, autoscalers);
    if (autoscaler && replicas < 1)
      throw new InputError(`${place}: replicas must be at least 1, since ${describe(workload)} is autoscaled`);
    if (autoscaler) scaled.set(autoscaler, withMinimum(autoscaler, replicas));
  }
  return scaled;
}

function applyLayer(objects: Manifest[], layer: Layer, allowance: Allowance): Manifest[] {
  const { override, place } = layer;
  const targets = objects.filter((object) => isTargeted(object, override.target));
  if (targets.length === 0) {
    const ofKind = objects.filter(({ kind }) => kind === override.target?.kind).map((object) => keyOf(object).name);
    const hint = ofKind.length > 0 ? `; those of its kind are ${firstFew(ofKind).join(", ")}` : "";
    throw new InputError(`${place}: its target matches no object${hint}`);
  }
  const present = targets.flatMap(containersOf).map(({ name }) => name);
  const absent = override.containers?.find(({ name }) => !present.includes(name));
  if (absent) throw new InputError(`${place}: none of the objects that it matches has a container ${absent.name}`);
  const scaled = override.replicas === undefined ? undefined : scale(objects, targets, override.replicas, place);
  const targeted = new Set(targets);
  return objects.map((object) => {
    const sized = scaled?.get(object) ?? object;
    return targeted.has(object) ? overrideObject(sized, layer, allowance) : sized;
  });
}

function checkRequests(object: Manifest, place: string): void {
  for (const container of containersOf(object)) {
    for (const resource of Object.keys(objectAt(container, "resources", "requests"))) {
      const { request, limit } = excessRequest(container, resource) ?? {};
      if (!request) continue;
      const cause = `${resource} limit ${limit} is less than ${resource} request ${request}`;
      throw new InputError(`${place}: ${describe(object)}, container ${container.name}: ${cause}`);
    }
  }
}

const isWithin = (inner: Path, outer: Path): boolean => outer.every((step, index) => step === inner[index]);

/** Applies the overrides in order. The result has the same objects in the same order. */
export function applyOverrides(
  original: Manifest[],
  layers: readonly Layer[],
  allowance = new Allowance(),
): { objects: Manifest[]; attributions: Attribution[] } {
  let objects = original;
  const byObject = original.map((): Attribution[] => []);
  for (const layer of layers) {
    const next = applyLayer(objects, layer, allowance);
    next.forEach((object, index) => {
      const made = changedFields(objects[index], object).map(({ path }) => ({ index, path, place: layer.place }));
      const stands = (earlier: Attribution): boolean => !made.some(({ path }) => isWithin(earlier.path, path));
      if (made.length > 0) byObject[index] = [...(byObject[index] ?? []).filter(stands), ...made];
    });
    objects = next;
  }
  // Checked on the result, so that one override may raise a request and a later one the limit.
  objects.forEach((object, index) => {
    const last = byObject[index]?.findLast(({ path }) => path.includes("resources"));
    if (last) checkRequests(object, last.place);
  });
  return { objects, attributions: byObject.flat() };
}
