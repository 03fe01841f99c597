import * as z from "zod";
import { apiVersionOf, type Live, sameKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { LAST_APPLIED } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { parseJson, without } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { ApiError } from "../../sdk/failures.ts";

// Paths and bodies of the Kubernetes API.

export function acceptMetadata(list: boolean): Record<string, string> {
  return { accept: `application/json;as=PartialObjectMetadata${list ? "List" : ""};g=meta.k8s.io;v=v1` };
}

/** Escapes a path segment. `.` and `..` are refused, because they would change the path even after escaping. */
function segment(name: string): string {
  if (name === "" || name === "." || name === "..") throw new InputError(`${JSON.stringify(name)} is not a valid name`);
  return encodeURIComponent(name);
}

export function groupPath(group: string, version: string): string {
  return group === "" ? `/api/${segment(version)}` : `/apis/${segment(group)}/${segment(version)}`;
}

export function resourcePath(resource: Resource, namespace?: string, ...rest: (string | undefined)[]): string {
  const scope = resource.namespaced && namespace !== undefined ? ["namespaces", namespace] : [];
  const steps = [...scope, resource.plural, ...rest].filter((step) => step !== undefined);
  return `${groupPath(resource.group, resource.version)}/${steps.map(segment).join("/")}`;
}

const reviewSchema = z.object({ metadata: z.object({}) });
const identitySchema = z.object({
  metadata: z.object({ name: z.string(), uid: z.string().optional(), resourceVersion: z.string().optional() }),
});

/** Checks a reply's shape, and restores the `apiVersion` and `kind` that lists and metadata-only replies omit. */
export function toLive(value: unknown, resource: Resource): Live {
  // A review is an answer, not a stored object, and has no name.
  const schema = /^auth(orization|entication)\.k8s\.io$/.test(resource.group) ? reviewSchema : identitySchema;
  if (!schema.safeParse(value).success) throw new ApiError(502, `the server's reply is not a ${resource.kind}`);
  const live = value as Live;
  if (live.kind === undefined || live.kind === "PartialObjectMetadata") {
    live.apiVersion = apiVersionOf(resource);
    live.kind = resource.kind;
  }
  // kubectl keeps a copy of a Secret's data in this annotation.
  if (sameKind(resource, kinds.Secret) && live.metadata.annotations) {
    live.metadata.annotations = without(live.metadata.annotations, LAST_APPLIED);
  }
  return live;
}

export const pageSchema = z
  .object({
    kind: z.string().optional(),
    metadata: z.object({ resourceVersion: z.string().default(""), continue: z.string().optional() }),
    items: z.array(z.unknown()).nullish(),
  })
  // An empty list may omit `items`. Check the kind then, so that no other object is taken for an empty list.
  .refine(({ kind, items }) => items !== undefined || kind?.endsWith("List"));

export const statusSchema = z.object({
  kind: z.string().optional(),
  code: z.number().optional(),
  message: z.string(),
  details: z
    .object({ name: z.string().optional(), causes: z.array(z.object({ field: z.string().optional() })).optional() })
    .optional(),
});

/**
 * What a 404 says is missing.
 * - `object`: the API server serves the kind at this version, and has no object of that name.
 * - `path`: the API server has nothing at this path. It may serve the kind at another version.
 * - `route`: the same in Go's stock words, which the API server uses for custom resources, and some gateways use too.
 * - `undefined`: a proxy or gateway wrote it, and it says nothing about the cluster.
 */
export function whatIsMissing(text: string): "object" | "path" | "route" | undefined {
  const status = statusSchema.safeParse(parseJson(text)).data;
  if (status?.kind === "Status") return status.details?.name ? "object" : "path";
  return text.trim() === "404 page not found" ? "route" : undefined;
}

/** An error body is a Status, or plain text from an overloaded server or a proxy. */
export function readError(code: number, text: string): { code: number; message: string; fields: string[] } {
  const quoted = `status ${code}: ${text.trim().slice(0, 200)}`;
  // Report a proxy's 404 as 502, because callers take 404 to mean that the object is gone.
  if (code === 404 && !whatIsMissing(text))
    return { code: 502, message: `something other than the API server answered with ${quoted}`, fields: [] };
  const status = statusSchema.safeParse(parseJson(text)).data;
  const fields = (status?.details?.causes ?? []).flatMap(({ field }) => field ?? []);
  return { code, message: shorten(status?.message ?? quoted), fields };
}

/** The error for a read that was not answered with 200 and JSON. `step` is what was tried, as in `list Pod`. */
export function readFailure(step: string, status: number, text: string): ApiError {
  if (status === 200) return new ApiError(502, `cannot ${step}: the reply is not what the API server would send`);
  const { code, message } = readError(status, text);
  return new ApiError(code, `cannot ${step}: ${message}`);
}
