import * as z from "zod";
import {
  at,
  digest,
  entries,
  equal,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  numberAt,
  objectAt,
  textAt,
  without,
} from "../../../core/values/json.ts";

// Rewrites the rules of an HTTPRoute or GRPCRoute to send a share of requests to canaries, the Services of the new
// pods, and undoes that. The undo starts from the live rules and not a saved copy, so the owner's edits are kept.

export const previewSchema = z.object({ name: z.string(), value: z.string() });
export type Preview = z.infer<typeof previewSchema>;

/** `share` is the percentage of a Service's requests that goes to its canary. */
export type Split = { service: string; share: number; preview?: Preview };

/** What the undo needs to know and cannot read from the rules themselves. */
export const changesSchema = z.object({
  /** The owner's weights, by a digest of the back ends that took their place. */
  weights: z.record(z.string(), z.array(z.number().nullable())),
  /** Digests of the rules that were added for previews. */
  copies: z.array(z.string()),
  /** The Services that were split. A long name is shortened in its canary's name, and cannot be recovered from it. */
  services: z.array(z.string()),
});
export type Changes = z.infer<typeof changesSchema>;

const CANARY_SUFFIX = "-wakeline-canary";
const LONGEST_STEM = 63 - CANARY_SUFFIX.length;

/** The Gateway API's own limits. */
const MOST = { weight: 1_000_000, rules: 16, backends: 16, headers: 16, matches: 128 };

/** The name of a Service's canary. A plain `-canary` suffix would clash with Services left by other tools. */
export const canaryName = (service: string): string =>
  (service.length > LONGEST_STEM ? `${service.slice(0, LONGEST_STEM - 7)}-${digest(service, 6)}` : service) +
  CANARY_SUFFIX;

const DEFAULTS: JsonObject = { group: "", kind: "Service", weight: 1, type: "Exact", statusCode: 302, maxAge: 5 };
const DEFAULTS_WITHIN: Record<string, JsonObject> = {
  path: { type: "PathPrefix", value: "/" },
  sessionPersistence: { type: "Cookie" },
  cookieConfig: { lifetimeType: "Session" },
};

const isEmpty = (value: Json): boolean =>
  value === null || (typeof value === "object" && Object.values(value).every((item) => equal(item, {})));

/** Removes the defaults that the API server fills in, so that a source's rules can be compared with stored ones. */
function plain(value: Json, holder = ""): Json {
  if (Array.isArray(value)) return value.map((item) => plain(item));
  if (!isObject(value)) return value;
  const defaults = at(DEFAULTS_WITHIN, holder) ?? DEFAULTS;
  const members = entries(value).map(([key, item]): [string, Json] => [key, plain(item, key)]);
  return Object.fromEntries(members.filter(([key, item]) => item !== at(defaults, key) && !isEmpty(item)));
}

export const areSameRules = (left: Json[], right: Json[]): boolean => equal(plain(left), plain(right));

const backendsOf = (rule: Json): JsonObject[] => listAt(rule, "backendRefs").map((backend) => objectAt(backend));
const weightOf = (backend: Json): number => numberAt(backend, "weight") ?? 1;
const weightsKey = (backends: Json[]): string =>
  digest(
    backends.map((backend) => [at(backend, "name") ?? null, weightOf(backend)]),
    8,
  );
const copyKey = (rule: Json): string => digest(plain(rule), 8);

/** A rule without matches takes every request. */
const matchesOf = (rule: Json): Json[] => (listAt(rule, "matches").length > 0 ? listAt(rule, "matches") : [{}]);

/** The back end's name if it is a Service of the route's own namespace, and otherwise empty. */
function serviceOf(backend: Json, home: string | undefined): string {
  const { group, kind = "Service", namespace = home, name } = objectAt(backend);
  return !group && kind === "Service" && namespace === home ? String(name) : "";
}

/** The Services of the route's own namespace that get requests. */
export function servicesOf(rules: Json[], namespace: string | undefined): string[] {
  const weighted = rules.flatMap(backendsOf).filter((backend) => weightOf(backend) > 0);
  return [...new Set(weighted.map((backend) => serviceOf(backend, namespace)))].filter(Boolean);
}

export const namesService = (rules: Json[], service: string, namespace: string | undefined): boolean =>
  rules.flatMap(backendsOf).some((backend) => serviceOf(backend, namespace) === service);

type SplitOf = (backend: Json) => Split | undefined;

const isSplit = (rule: Json, splitOf: SplitOf): boolean =>
  backendsOf(rule).some((backend) => splitOf(backend) && weightOf(backend) > 0);

/** Adds the canaries last, so that existing indexes keep their meaning. Weights are relative, so all are scaled up. */
function splitBackends(backends: JsonObject[], splitOf: SplitOf): JsonObject[] {
  const factor = backends.every((backend) => weightOf(backend) * 100 <= MOST.weight) ? 100 : 1;
  const taken = (backend: Json): number =>
    Math.round((weightOf(backend) * factor * (splitOf(backend)?.share ?? 0)) / 100);
  return [
    ...backends.map((backend) => ({ ...backend, weight: weightOf(backend) * factor - taken(backend) })),
    ...backends
      .filter(splitOf)
      .map((backend) => ({ ...backend, name: canaryName(String(backend.name)), weight: taken(backend) })),
  ];
}

const headerOf = (match: Json, name: string): Json | undefined =>
  listAt(match, "headers").find((header) => textAt(header, "name")?.toLowerCase() === name);

/**
 * An owner's rule that matches only preview requests would outrank our preview rules, so it sends 100% to the canary.
 */
function splitFor(rule: Json, split: Split): Split {
  const { preview } = split;
  const isPreview = (match: Json): boolean =>
    preview !== undefined && at(headerOf(match, preview.name), "value") === preview.value;
  return matchesOf(rule).every(isPreview) ? { ...split, share: 100 } : split;
}

/**
 * The rules for previews: copies of the rules that lead to a split Service, which also match the header and lead only
 * to the canary. The header would let a copy outrank other rules for the same path and method, so those are copied too,
 * with their own back ends.
 */
function previewRules(rules: Json[], { name, value }: Preview, splitOf: SplitOf): Json[] {
  const placeOf = (match: Json): string => digest(plain(without(objectAt(match), "headers", "queryParams")));
  const places = rules
    .filter((rule) => isSplit(rule, splitOf))
    .flatMap(matchesOf)
    .map(placeOf);
  return rules.flatMap((rule) => {
    const matches = matchesOf(rule)
      .filter((match) => places.includes(placeOf(match)) && !headerOf(match, name))
      .map((match) => ({ ...objectAt(match), headers: [...listAt(match, "headers"), { type: "Exact", name, value }] }));
    const canaries = backendsOf(rule)
      .filter(splitOf)
      .map((backend) => ({ ...backend, name: canaryName(String(backend.name)) }));
    const copy = {
      ...without(objectAt(rule), "name"),
      matches,
      ...(isSplit(rule, splitOf) && { backendRefs: canaries }),
    };
    return matches.length > 0 ? [copy] : [];
  });
}

export function withSplits(
  owners: Json[],
  splits: readonly Split[],
  namespace: string | undefined,
): { rules: Json[]; changes: Changes } {
  const among =
    (some: readonly Split[]): SplitOf =>
    (backend) =>
      some.find(({ service }) => service === serviceOf(backend, namespace));
  const weights: Changes["weights"] = {};
  const rules = owners.map((rule) => {
    if (!isSplit(rule, among(splits))) return rule;
    const backendRefs = splitBackends(backendsOf(rule), among(splits.map((split) => splitFor(rule, split))));
    weights[weightsKey(backendRefs)] = backendsOf(rule).map((backend) => numberAt(backend, "weight") ?? null);
    return { ...objectAt(rule), backendRefs };
  });
  const previews = new Map(splits.flatMap(({ preview }) => (preview ? [[digest(preview), preview] as const] : [])));
  const copies = [...previews.values()]
    .flatMap((preview) => previewRules(owners, preview, among(splits.filter((one) => equal(one.preview, preview)))))
    .filter((copy) => !owners.some((rule) => copyKey(rule) === copyKey(copy)));
  return {
    rules: [...rules, ...copies],
    changes: { weights, copies: copies.map(copyKey), services: splits.map(({ service }) => service) },
  };
}

const isCanary = (backend: Json): boolean => textAt(backend, "name")?.endsWith(CANARY_SUFFIX) ?? false;

/** Restores the owner's weights. If the owner has edited the back ends, each Service gets its canary's weight added. */
function ownersBackends(backends: JsonObject[], { weights, services }: Changes): JsonObject[] {
  const recorded = weights[weightsKey(backends)];
  const canaries = backends.filter(isCanary);
  // Someone has removed the Service and left its canary. The rule must not end with no back end.
  if (canaries.length === backends.length)
    return canaries.map((canary) => ({
      ...canary,
      name: services.find((name) => canaryName(name) === canary.name) ?? canary.name,
    }));
  return backends
    .filter((backend) => !isCanary(backend))
    .map((backend, index) => {
      if (recorded) return { ...backend, weight: recorded[index] ?? undefined };
      const place = canaries.findIndex(({ name }) => name === canaryName(String(backend.name)));
      const [canary] = place < 0 ? [] : canaries.splice(place, 1);
      return canary ? { ...backend, weight: Math.min(weightOf(backend) + weightOf(canary), MOST.weight) } : backend;
    });
}

/** The rules without the release's changes. */
export function withoutSplits(rules: Json[], changes: Changes): Json[] {
  return rules.flatMap((rule) => {
    const backends = backendsOf(rule);
    if (changes.copies.includes(copyKey(rule))) return [];
    if (!backends.some(isCanary)) return [rule];
    const isEditedCopy = backends.every(isCanary) && matchesOf(rule).every((match) => at(match, "headers"));
    return isEditedCopy ? [] : [{ ...objectAt(rule), backendRefs: ownersBackends(backends, changes) }];
  });
}

/** The limit of the Gateway API that these rules exceed. */
export function excessOf(rules: Json[]): string | undefined {
  const matches = rules.flatMap(matchesOf);
  if (rules.length > MOST.rules) return `${MOST.rules} rules`;
  if (matches.length > MOST.matches) return `${MOST.matches} matches`;
  if (matches.some((match) => listAt(match, "headers").length > MOST.headers))
    return `${MOST.headers} headers in a match`;
  return rules.some((rule) => backendsOf(rule).length > MOST.backends)
    ? `${MOST.backends} back ends in a rule`
    : undefined;
}
