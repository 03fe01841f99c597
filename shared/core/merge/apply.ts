import { at, entries, equal, isObject, type Json, type JsonObject } from "../values/json.ts";

/** The lists that the API server merges item by item, with the fields that may identify an item. */
export const LIST_KEYS = new Map([
  ["containers", ["name"]],
  ["initContainers", ["name"]],
  ["env", ["name"]],
  ["volumes", ["name"]],
  ["imagePullSecrets", ["name"]],
  ["webhooks", ["name"]],
  ["volumeMounts", ["mountPath"]],
  ["volumeDevices", ["devicePath"]],
  ["hostAliases", ["ip"]],
  ["ports", ["containerPort", "port", "protocol"]],
  ["ownerReferences", ["uid"]],
  ["finalizers", []],
]);

export function itemIdentity(item: Json, keys: readonly string[]): Json {
  return isObject(item) ? keys.map((key) => at(item, key) ?? (key === "protocol" ? "TCP" : null)) : item;
}

function mergeList(live: Json[], previous: Json[], wanted: Json[], keys: string[]): Json[] {
  const identity = (item: Json): Json => itemIdentity(item, keys);
  const find = (list: Json[], item: Json): Json | undefined =>
    list.find((other) => equal(identity(other), identity(item)));
  const others = live.filter((item) => find(wanted, item) === undefined && find(previous, item) === undefined);
  // Items that share a key cannot be matched to live ones, so they are used as given.
  const isRepeated = (item: Json): boolean =>
    [wanted, live].some((list) => find(list.toReversed(), item) !== find(list, item));
  const merge = (item: Json): Json =>
    isRepeated(item) ? item : (mergeValue(find(live, item), find(previous, item), item) ?? item);
  return [...wanted.map(merge), ...others];
}

function mergeValue(
  live: Json | undefined,
  previous: Json | undefined,
  wanted: Json | undefined,
  field = "",
): Json | undefined {
  if (wanted === null) return undefined;
  if (wanted === undefined && previous === undefined) return live;
  const keys = LIST_KEYS.get(field);
  const list = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
  if (keys && Array.isArray(wanted ?? previous)) {
    const merged = mergeList(list(live), list(previous), list(wanted), keys);
    return wanted === undefined && merged.length === 0 ? undefined : merged;
  }
  if (!isObject(wanted ?? previous)) return wanted;
  const object = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
  const merged = applyOver(object(live), object(previous), object(wanted));
  return wanted === undefined && Object.keys(merged).length === 0 ? undefined : merged;
}

/** Server-side apply without schemas: sets `wanted`, and removes what only the `previous` apply had. */
export function applyOver(live: JsonObject, previous: JsonObject, wanted: JsonObject): JsonObject {
  const fields = new Set([...Object.keys(live), ...Object.keys(wanted)]);
  const merged = [...fields].map((field) => [
    field,
    mergeValue(at(live, field), at(previous, field), at(wanted, field), field),
  ]);
  return Object.fromEntries(entries(Object.fromEntries(merged)));
}
