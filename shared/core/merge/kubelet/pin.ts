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

// A kubelet fills in defaults between its layers, so it can read their merge differently from the layers themselves.

type Difference = { path: string[]; wanted: Json; got: Json | undefined };

/** The thresholds count as one value: a file that names one of them loses the others. */
function differences(wanted: JsonObject, got: JsonObject, parent: string[] = []): Difference[] {
  return entries(wanted).flatMap(([field, value]) => {
    const [path, other] = [[...parent, field], at(got, field)];
    if (isObject(value) && field !== "evictionHard") return differences(value, objectAt(other), path);
    return equal(value, other) ? [] : [{ path, wanted: value, got: other }];
  });
}

/** Once a file is loaded, `mergeDefaultEvictionSettings` has done all that it does. */
const differencesFrom = (wanted: JsonObject, document: JsonObject): Difference[] =>
  differences({ ...wanted, mergeDefaultEvictionSettings: undefined }, loaded(document));

/** The fewest fields with which a kubelet that is given only `document` runs with `wanted`. */
export function pinLayer(wanted: JsonObject, document: JsonObject): Layer {
  const lacksDefault = Object.keys(DEFAULT_THRESHOLDS).some((signal) => !at(wanted, "evictionHard", signal));
  let patch: JsonObject =
    lacksDefault && document.mergeDefaultEvictionSettings ? { mergeDefaultEvictionSettings: false } : {};
  for (const { path, wanted: value } of differencesFrom(wanted, mergePatch(document, patch))) {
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

/** Where a kubelet that is given only `document` would not run with `wanted`. */
export function differenceWarnings(wanted: JsonObject, document: JsonObject): string[] {
  const pinned = loaded(mergePatch(document, pinLayer(wanted, document).patch));
  return differencesFrom(wanted, document).map((difference) => {
    const { path, wanted: value, got = null } = difference;
    const what = isObject(value)
      ? describeThresholds(difference)
      : `uses ${stringify(got)}, and one given the layers ${stringify(value)}`;
    const remedy = equal(at(pinned, ...path), value)
      ? "--pin or spec.pin makes them equal"
      : "no file can say that, so keep the flag";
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

/** Only in the base does a relative path count from the file's folder. `later` is all the other layers. */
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
