import { matchesAnnotation, withoutBookkeeping } from "../core/objects/bookkeeping.ts";
import { describe, isKind, type Manifest } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { APPLIED } from "../core/objects/well-known.ts";
import { InputError } from "../core/values/errors.ts";
import { at, digest, entries, type Json, objectAt, without } from "../core/values/json.ts";

const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

/**
 * Moves `stringData` into `data`. The API server tracks field ownership only for `data`, so a key that was removed from
 * `stringData` would stay in the Secret.
 */
function withPlainData(secret: Manifest): Manifest {
  const encoded = entries(objectAt(secret, "stringData")).map(([key, value]) => {
    // YAML has already parsed an unquoted `012345` or `no` as another type, so the original text is lost.
    if (value !== null && typeof value !== "string")
      throw new InputError(`${describe(secret)}: stringData.${key}: must be a string; quote it`);
    return [key, Buffer.from(value ?? "").toString("base64")];
  });
  if (encoded.length === 0) return secret;
  return { ...secret, stringData: undefined, data: { ...objectAt(secret, "data"), ...Object.fromEntries(encoded) } };
}

/** What a manifest asks for: without status, and without what `kubectl get -o yaml` adds. */
export function intentOf(object: Manifest): Manifest {
  const annotations = withoutBookkeeping(object.metadata.annotations);
  const metadata = {
    ...without<Json | undefined>(object.metadata, ...SERVER_METADATA),
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  const intent = { ...object, metadata, status: undefined };
  return isKind(object, kinds.Secret) ? withPlainData(intent) : intent;
}

/** A digest of a workload's pod template as written in its source, before any default or patch. */
export function templateDigest(object: Manifest): string | undefined {
  const template = at(object, "spec", "template");
  return template ? digest(template, 10) : undefined;
}

/** The `templateDigest` of the last apply. The applied annotation stores it as `<object digest>.<template digest>`. */
export function appliedTemplateOf(live: Manifest): string | undefined {
  const digests = Object.entries(live.metadata.annotations ?? {}).filter(([name]) => matchesAnnotation(name, APPLIED));
  return digests.map(([, applied]) => applied.split(".")[1]).find(Boolean);
}
