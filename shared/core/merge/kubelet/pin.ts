import {
  at,
  entries,
  equal,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  stringify,
  textAt,
} from "../../values/json.ts";
import type { Layer } from "../layers.ts";
import { mergePatch } from "../merge-patch.ts";
import { DEFAULT_THRESHOLDS, loaded, nested } from "./defaults.ts";

// A kubelet fills in defaults between its layers, so the merged file can behave differently from the layers. Pinning
// writes the affected values into the merged file, so that the two behave alike.

type Difference = { path: string[]; wanted: Json; got: Json | undefined };

/** `evictionHard` is compared as one value, because a file that sets one threshold loses the defaults of the others. */
function differences(wanted: JsonObject, got: JsonObject, parent: string[] = []): Difference[] {
  return entries(wanted).flatMap(([field, value]) => {
    const [path, other] = [[...parent, field], at(got, field)];
    if (isObject(value) && field !== "evictionHard") return differences(value, objectAt(other), path);
    return equal(value, other) ? [] : [{ path, wanted: value, got: other }];
  });
}

/** Ignores `mergeDefaultEvictionSettings`, which has no further effect once the file is loaded. */
const differencesFrom = (wanted: JsonObject, document: JsonObject): Difference[] =>
  differences({ ...wanted, mergeDefaultEvictionSettings: undefined }, loaded(document));

/** Which defaults are written out. `all` includes those that open access, and is only for recognising a stored result. */
export type Pinning = "none" | "safe" | "all";

const ANONYMOUS = ["authentication", "anonymous", "enabled"];

/**
 * Whether pinning this value would open access. A kubelet with no base file lets anyone in by default, but the merged
 * file should do so only if a layer asks for it.
 */
function opensAccess({ path, wanted: value }: Difference, wanted: JsonObject, document: JsonObject): boolean {
  switch (path.join(".")) {
    case ANONYMOUS.join("."):
      return value === true;
    case "authorization.mode":
      return value === "AlwaysAllow";
    case "readOnlyPort":
      return value !== 0;
    // If anonymous access ends, leave token authentication on, since those callers now need it.
    case "authentication.webhook.enabled":
      return at(wanted, ...ANONYMOUS) === true && at(document, ...ANONYMOUS) !== true;
    default:
      return false;
  }
}

/** The fewest fields to add to `document` so that a kubelet given only that file runs with `wanted`. */
export function pinLayer(wanted: JsonObject, document: JsonObject, pinning: Pinning = "safe"): Layer {
  const lacksDefault = Object.keys(DEFAULT_THRESHOLDS).some((signal) => !at(wanted, "evictionHard", signal));
  let patch: JsonObject =
    lacksDefault && document.mergeDefaultEvictionSettings ? { mergeDefaultEvictionSettings: false } : {};
  for (const difference of differencesFrom(wanted, mergePatch(document, patch))) {
    if (pinning !== "all" && opensAccess(difference, wanted, document)) continue;
    const { path, wanted: value } = difference;
    const missing = entries(objectAt(value)).filter(([key]) => at(document, ...path, key) === undefined);
    const more = mergePatch(patch, nested(path, isObject(value) ? Object.fromEntries(missing) : value));
    if (equal(at(loaded(mergePatch(document, more)), ...path), value)) patch = more;
  }
  return { name: "(pinned)", patch };
}

function describeThresholds({ wanted, got }: Difference): string {
  const only = (left: Json | undefined, right: Json | undefined): string =>
    Object.keys(objectAt(left))
      .filter((signal) => at(right, signal) === undefined)
      .join(", ");
  return only(wanted, got)
    ? `loses the default thresholds for ${only(wanted, got)}, which the layers keep`
    : `gets the default thresholds for ${only(got, wanted)}, which the layers turn off`;
}

/** Warns of each field in which a kubelet given only `document` would differ from `wanted`. */
export function differenceWarnings(wanted: JsonObject, document: JsonObject): string[] {
  const pinned = loaded(mergePatch(document, pinLayer(wanted, document).patch));
  return differencesFrom(wanted, document).map((difference) => {
    const { path, wanted: value, got = null } = difference;
    const what = isObject(value)
      ? describeThresholds(difference)
      : `uses ${stringify(got)}, and one given the layers ${stringify(value)}`;
    const unsaid = opensAccess(difference, wanted, document)
      ? "the open access of a kubelet with no base file is never pinned"
      : "no file can say that, so keep the flag";
    const remedy = equal(at(pinned, ...path), value) ? "pinning makes them equal" : unsaid;
    return `${path.join(".")}: a kubelet given this result as its file ${what}; ${remedy}`;
  });
}

const PATH_FIELDS = [
  "authentication.x509.clientCAFile",
  "resolvConf",
  "staticPodPath",
  "tlsCertFile",
  "tlsPrivateKeyFile",
];

/**
 * Warns of relative paths in `later`, the layers after the base. The kubelet resolves those against its working folder,
 * but in the merged file it would resolve them against the file's folder.
 */
export function relativePathWarnings(document: JsonObject, later: Layer[]): string[] {
  return PATH_FIELDS.flatMap((field) => {
    const path = field.split(".");
    const isRelative = /^(?![A-Za-z]:)[^/\\]/.test(textAt(document, ...path) ?? "");
    const layer = isRelative && later.findLast(({ patch }) => at(patch, ...path) !== undefined);
    return layer
      ? `${field}: the relative path from ${layer.name} counts from the kubelet's working folder, and in a file from that file's; no file can say that, so make it absolute`
      : [];
  });
}
