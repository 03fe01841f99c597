// A server-side apply refuses a list in which two items have one key, though the API server stores such lists.

import { itemIdentity, LIST_KEYS } from "../../core/merge/apply.ts";
import { containersOf, mapContainers } from "../../core/objects/containers.ts";
import { keyOf, type Live, type Manifest } from "../../core/objects/object.ts";
import {
  at,
  entries,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  stringify,
  textAt,
} from "../../core/values/json.ts";

function repeatsIn(list: Json[], field: string): boolean {
  const keys = LIST_KEYS.get(field);
  return keys !== undefined && new Set(list.map((item) => stringify(itemIdentity(item, keys)))).size < list.length;
}

/** Search only in pod and Service specs. Elsewhere, a list with the same name may have no merge key. */
const HOLDS_KEYED_LISTS = /^(spec|template|jobTemplate|containers|initContainers)$/;

function hasRepeatedKeys(value: Json | undefined, field = "spec"): boolean {
  if (Array.isArray(value) && repeatsIn(value, field)) return true;
  if (!HOLDS_KEYED_LISTS.test(field)) return false;
  if (Array.isArray(value)) return value.some((item) => hasRepeatedKeys(item, field));
  return isObject(value) && entries(value).some(([name, item]) => hasRepeatedKeys(item, name));
}

/** Whether server-side apply would refuse the object for a repeated key. Custom kinds are not checked. */
export function needsMerge(object: Manifest): boolean {
  const isBuiltIn = /^(apps|batch|)$/.test(keyOf(object).group);
  return isBuiltIn && hasRepeatedKeys(object.spec);
}

/** Keeps only the last of each repeated environment variable, unless one refers to another, where order matters. */
function lastVariablesOnly(container: JsonObject): JsonObject {
  const env = listAt(container, "env");
  if (!repeatsIn(env, "env") || env.some((item) => textAt(item, "value")?.includes("$("))) return container;
  const isLast = (item: Json, index: number): boolean =>
    env.findLastIndex((other) => at(other, "name") === at(item, "name")) === index;
  return { ...container, env: env.filter(isLast) };
}

/** Drops repeated environment variables, unless the live workload has repeats too: that would replace its pods. */
export function withoutRepeatedVariables(object: Manifest, live: Live | undefined): Manifest {
  const repeats = (workload: Manifest): boolean =>
    containersOf(workload).some((container) => repeatsIn(listAt(container, "env"), "env"));
  return repeats(object) && !(live && repeats(live)) ? mapContainers(object, lastVariablesOnly) : object;
}
