// Calls a user's function, and parses what it returns.

import * as z from "zod";
import {
  apiVersionOf,
  describe,
  idOf,
  isKind,
  type Live,
  type Manifest,
  manifestSchema,
} from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { type Json, type JsonObject, stringify } from "../../core/values/json.ts";
import { check, formatFieldErrors } from "../../core/values/validation.ts";
import { PassFailure } from "../failures.ts";
import { asChild, type Family } from "./family.ts";

export type Answer = { children: Manifest[]; status: JsonObject; waitingFor?: string; wakeAt?: Date };

const MOST_CHILDREN = 1000;

/** A bug in the user's code. It is retried, because deploying a fix changes no object and so triggers no reconcile. */
const faultOfCode = (reason: string, message: string): PassFailure =>
  new PassFailure({ reason, message, stalled: true });

const invalid = (message: string): PassFailure => faultOfCode("InvalidOutput", `reconcile returned ${message}`);

const answerSchema = z.strictObject({
  children: z.array(manifestSchema).max(MOST_CHILDREN).optional(),
  status: z.record(z.string(), z.unknown()).optional(),
  waitingFor: z.string().min(1).optional(),
  wakeAt: z.iso.datetime("must be a Date").optional(),
});

/** The default namespace for children: the parent's namespace, or the parent itself if it is a Namespace. */
function homeOf(parent: Live): string | undefined {
  return isKind(parent, kinds.Namespace) ? parent.metadata.name : parent.metadata.namespace;
}

function placed(object: Manifest, { parent, kinds: declared }: Family): Manifest {
  const { apiVersion, kind, metadata } = object;
  const names = (resource: Resource): string => `${apiVersionOf(resource)} ${resource.kind}`;
  const resource = declared.find((candidate) => names(candidate) === `${apiVersion} ${kind}`);
  if (!metadata.name) throw invalid(`a ${kind} without metadata.name`);
  if (!resource) {
    const known = declared.map(names).join(", ") || "none";
    throw invalid(`${describe(object)}, but ${apiVersion} ${kind} is not declared in \`children\`, which has ${known}`);
  }
  if (/^\.\.?$|[/%]/.test(metadata.name))
    throw invalid(`a ${kind} named ${JSON.stringify(metadata.name)}, which no object can be`);
  const namespace = resource.namespaced ? metadata.namespace || homeOf(parent) : undefined;
  if (resource.namespaced && !namespace) throw invalid(`${describe(object)} without a namespace`);
  if (parent.metadata.namespace && namespace !== parent.metadata.namespace)
    throw invalid(`${describe(object)}, but a child must be in its parent's namespace, ${parent.metadata.namespace}`);
  return { ...object, metadata: { ...metadata, namespace } };
}

function call(reconcile: () => unknown): unknown {
  try {
    return reconcile();
  } catch (error) {
    if (error instanceof PassFailure || error instanceof InputError) throw error;
    throw faultOfCode("ControllerError", `reconcile threw: ${messageOf(error)}`);
  }
}

function asJson(returned: unknown): Json {
  if (returned instanceof Promise) {
    // An unhandled rejection would crash the instance, along with the reconciles of all other objects.
    returned.catch(() => {});
    throw invalid("a promise: it must be a pure function, and `defineModule` is for one that waits");
  }
  if (typeof returned !== "object" || returned === null) throw invalid(`${String(returned)}, and not an object`);
  if ("wakeAt" in returned && returned.wakeAt instanceof Date && Number.isNaN(returned.wakeAt.getTime()))
    throw invalid("an invalid Date as wakeAt");
  try {
    return JSON.parse(stringify(returned as Json));
  } catch {
    throw invalid("something that cannot be written as JSON, such as a circle of references");
  }
}

/** Calls `reconcile` and validates its result. Any error throws, so that no part of an invalid result is applied. */
export function ask(reconcile: () => unknown, family: Family, statusSchema: z.ZodType<JsonObject>): Answer {
  const json = asJson(call(reconcile));
  const { value, errors } = check(answerSchema, json);
  if (errors) throw invalid(`a wrong result: ${formatFieldErrors(errors)}`);
  // Treating a forgotten list as an empty one would delete every child.
  if (!value.children && family.kinds.length > 0) throw invalid("no `children`: return [] if none is wanted");
  const status = check(statusSchema, (value.status ?? {}) as JsonObject, ["status"]);
  if (status.errors) throw invalid(`a wrong status: ${formatFieldErrors(status.errors)}`);

  // Use the raw children: the schema covers only the fields that all objects share, and strips the others.
  const given = (json as { children?: Manifest[] }).children ?? [];
  const children = given.map((object) => asChild(placed(object, family), family));
  const seen = new Set<string>();
  for (const child of children) {
    if (seen.has(idOf(child))) throw invalid(`${describe(child)} twice`);
    seen.add(idOf(child));
  }
  const wakeAt = value.wakeAt === undefined ? undefined : new Date(value.wakeAt);
  return { children, status: status.value, waitingFor: value.waitingFor, wakeAt };
}
