import * as z from "zod";
import { LAST_APPLIED } from "../../core/objects/marks.ts";
import { apiVersionOf, type Live, sameKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { parseJson, without } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { ApiError } from "../../sdk/failures.ts";

// Paths and bodies of the Kubernetes API.

export function acceptMetadata(list: boolean): Record<string, string> {
  return { accept: `application/json;as=PartialObjectMetadata${list ? "List" : ""};g=meta.k8s.io;v=v1` };
}

/** Escaping keeps a name one segment, but `.` and `..` would still move within the path. */
export function segment(name: string): string {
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

const identitySchema = z.object({
  metadata: z.object({ name: z.string(), uid: z.string().optional(), resourceVersion: z.string().optional() }),
});

/** Gives back the type that lists and metadata-only replies leave out. */
export function toLive(value: unknown, resource: Resource): Live {
  // A review is an answer, not a stored object, and has no name.
  const schema = resource.group === "authorization.k8s.io" ? z.object({ metadata: z.object({}) }) : identitySchema;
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

export const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().default(""), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullish(),
});

export const statusSchema = z.object({
  code: z.number().optional(),
  message: z.string(),
  details: z.object({ causes: z.array(z.object({ field: z.string().optional() })).optional() }).optional(),
});

/** An error body is a Status, or plain text from an overloaded server or a proxy. */
export function readError(code: number, text: string): { code: number; message: string; fields: string[] } {
  const status = statusSchema.safeParse(parseJson(text)).data;
  const fields = (status?.details?.causes ?? []).flatMap(({ field }) => field ?? []);
  return { code, message: shorten(status?.message ?? `status ${code}: ${text.trim().slice(0, 200)}`), fields };
}
