import { containersOf, podSpecOf } from "../../core/objects/containers.ts";
import { isPaused } from "../../core/objects/marks.ts";
import { formatKey, isKind, keyFor, keyOf, type Manifest, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isRollingWorkload } from "../../core/objects/workload.ts";
import { digest, type Json, listAt, objectAt, textAt, without } from "../../core/values/json.ts";
import { intentOf } from "../../sdk/applied.ts";
import type { Child } from "../../sdk/children.ts";
import { isAppliedOnce } from "./names.ts";

/** On a pod template. It changes with the Stack's ConfigMaps and Secrets that the pods use, and so rolls them. */
const CONFIG_DIGEST = "wakeline.dev/config-digest";

/** The ConfigMaps and Secrets that a workload's pods mount or take variables from. */
export function configKeys(workload: Manifest): string[] {
  const volumes = listAt(podSpecOf(workload), "volumes");
  const containers = containersOf(workload);
  const users = [
    ...volumes,
    ...volumes.flatMap((volume) => listAt(volume, "projected", "sources")),
    ...containers.flatMap((container) => listAt(container, "envFrom")),
    ...containers.flatMap((container) => listAt(container, "env")).map((item) => objectAt(item, "valueFrom")),
  ];
  const keys = Object.entries({ configMap: kinds.ConfigMap, secret: kinds.Secret }).flatMap(([word, type]) => {
    const nameIn = (user: Json): string | undefined =>
      [word, `${word}Ref`, `${word}KeyRef`]
        .map((field) => textAt(user, field, "name") ?? textAt(user, field, "secretName"))
        .find(Boolean);
    const names = users.flatMap((user) => nameIn(user) ?? []);
    return names.map((name) => formatKey(keyFor(type, workload.metadata.namespace, name)));
  });
  return [...new Set(keys)].sort();
}

/**
 * What pods get from a ConfigMap or Secret, less what the Stack ignores. A paused one keeps its live content, and its
 * workloads roll when the pause ends and it is written.
 */
function contentOf({ object, live, leave = [] }: Child): Json {
  const config = intentOf(live && (isPaused(live) || isAppliedOnce(object)) ? live : object);
  return ["data", "binaryData"].map((field) => {
    const ignored = leave.filter(([first]) => first === field).map(([, key = "*"]) => key);
    return ignored.includes("*") ? {} : without(objectAt(config, field), ...ignored);
  });
}

export function withConfigDigests<T extends Child>(children: readonly T[]): T[] {
  const configs = children.filter(({ object }) => isKind(object, kinds.ConfigMap) || isKind(object, kinds.Secret));
  const contents = new Map(configs.map((child) => [formatKey(keyOf(child.object)), digest(contentOf(child))]));
  return children.map((child) => {
    const used = isRollingWorkload(child.object) ? configKeys(child.object).filter((key) => contents.has(key)) : [];
    if (used.length === 0) return child;
    const annotations = { [CONFIG_DIGEST]: digest(used.map((key) => contents.get(key) ?? null)) };
    return { ...child, object: patched(child.object, { spec: { template: { metadata: { annotations } } } }) };
  });
}
