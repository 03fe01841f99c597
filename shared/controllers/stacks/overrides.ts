import jsonPatch from "fast-json-patch";
import { mergePatch } from "../../core/merge/merge-patch.ts";
import { autoscalerOf, withMinimum } from "../../core/objects/autoscaled.ts";
import { containersOf, excessRequest, mapContainers, withEnv, withResources } from "../../core/objects/containers.ts";
import { toManifest } from "../../core/objects/documents.ts";
import { describe, isKind, keyOf, type Manifest, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { InputError } from "../../core/values/errors.ts";
import { changedFields } from "../../core/values/field-changes.ts";
import { at, equal, type Json, type JsonObject, objectAt, type Path } from "../../core/values/json.ts";
import { withFlag } from "./container-flags.ts";
import type { ContainerOverride, Override } from "./schema.ts";

/** An override, with the words that name it in messages. */
export type Layer = { override: Override; place: string };

/** A field that an override changed, and that no later one changed again. `index` is the object's position. */
export type Attribution = { index: number; path: Path; place: string };

const SCALABLE = [kinds.Deployment, kinds.StatefulSet, kinds.ReplicaSet, kinds.CloneSet];

function matches(object: Manifest, { selector = {}, ...wanted }: Override["target"]): boolean {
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

function runOperations(object: Json, operations: Override["jsonPatch"] = [], place: string): Json {
  return operations.reduce((document, operation, index) => {
    try {
      const step = structuredClone(operation) as jsonPatch.Operation;
      return jsonPatch.applyOperation(structuredClone(document), step, true).newDocument;
    } catch (error) {
      // The library's message goes on to print the whole object, which may be a Secret.
      const cause = error instanceof Error ? error.message.split("\n")[0] : "it cannot be applied";
      throw new InputError(`${place}: jsonPatch[${index}] (${operation.op} ${operation.path}): ${cause}`);
    }
  }, object);
}

function overrideObject(object: Manifest, { override, place }: Layer): Manifest {
  const where = `${place}: ${describe(object)}`;
  const changed = mapContainers(object, (container) =>
    (override.containers ?? []).reduce(overrideContainer, container),
  );
  const result = toManifest(
    runOperations(mergePatch(changed, override.patch ?? {}), override.jsonPatch, where),
    () => where,
  );
  if (equal(keyOf(result), keyOf(object))) return result;
  throw new InputError(`${where}: a patch may not change an object's kind, namespace or name`);
}

function scale(objects: Manifest[], targets: Manifest[], replicas: number, place: string): Map<Manifest, Manifest> {
  const workloads = targets.filter(
    (object) => SCALABLE.some((type) => isKind(object, type)) || at(object, "spec", "replicas") !== undefined,
  );
  if (workloads.length === 0) throw new InputError(`${place}: none of the objects that it matches has replicas`);
  const scaled = new Map<Manifest, Manifest>();
  for (const workload of workloads) {
    scaled.set(workload, patched(workload, { spec: { replicas } }));
    const autoscaler = autoscalerOf(workload, objects);
    if (autoscaler && replicas < 1)
      throw new InputError(`${place}: replicas must be at least 1, since ${describe(workload)} is autoscaled`);
    if (autoscaler) scaled.set(autoscaler, withMinimum(autoscaler, replicas));
  }
  return scaled;
}

function applyLayer(objects: Manifest[], layer: Layer): Manifest[] {
  const { override, place } = layer;
  const targets = objects.filter((object) => matches(object, override.target));
  if (targets.length === 0) throw new InputError(`${place}: its target matches no object`);
  const present = targets.flatMap(containersOf).map(({ name }) => name);
  const absent = override.containers?.find(({ name }) => !present.includes(name));
  if (absent) throw new InputError(`${place}: none of the objects that it matches has a container ${absent.name}`);
  const scaled = override.replicas === undefined ? undefined : scale(objects, targets, override.replicas, place);
  return objects.map((object) => {
    const sized = scaled?.get(object) ?? object;
    return targets.includes(object) ? overrideObject(sized, layer) : sized;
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
): { objects: Manifest[]; attributions: Attribution[] } {
  let objects = original;
  let attributions: Attribution[] = [];
  for (const layer of layers) {
    const next = applyLayer(objects, layer);
    const made = next.flatMap((object, index) =>
      changedFields(objects[index], object).map(({ path }) => ({ index, path, place: layer.place })),
    );
    const stands = (earlier: Attribution): boolean =>
      !made.some(({ index, path }) => index === earlier.index && isWithin(earlier.path, path));
    attributions = [...attributions.filter(stands), ...made];
    objects = next;
  }
  // Checked on the result, so that one override may raise a request and a later one the limit.
  objects.forEach((object, position) => {
    const last = attributions.findLast(({ index, path }) => index === position && path.includes("resources"));
    if (last) checkRequests(object, last.place);
  });
  return { objects, attributions };
}
