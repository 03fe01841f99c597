// The declaration of a controller that is a pure function, and the module that is built from it.

import * as z from "zod";
import {
  dnsLabelSchema,
  formatKind,
  isKind,
  keyFor,
  type Live,
  type Manifest,
  objectNameSchema,
  sameKind,
} from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import { type Controller, type Module, type Permission, VERBS } from "../module.ts";
import { childWatch } from "./family.ts";
import type { PureTask, Seen } from "./pure-pass.ts";

/** An object that a controller reads and does not own. A change of it wakes the controller. */
export type Input<From> = {
  kind: Resource;
  /** Gives the object's name, or `undefined` if this subject does not need the input. */
  name: (from: From) => string | undefined;
  /** By default, the namespace of the object being reconciled. */
  namespace?: string;
};

export type Observed<InputName extends string = never> = {
  object: Live;
  name: string;
  /** Empty for a cluster-scoped kind. */
  namespace: string;
  /** The children that exist, as the cluster has them. */
  children: Live[];
  child(kind: Resource, name: string): Live | undefined;
  inputs: Record<InputName, Live | undefined>;
  now: Date;
};

export type Wanted = {
  /** The complete list. An existing child that is left out is deleted, unless it is protected from pruning. */
  children?: Manifest[];
  /** When to be called again, if nothing changes before. */
  wakeAt?: Date;
};

export type Declaration<From, InputName extends string> = {
  /** The kinds that `reconcile` may return. */
  children?: readonly Resource[];
  inputs?: Record<InputName, Input<From>>;
  /** Rights beyond reading the inputs and writing the children, such as `bind` on the role that a child's binding names. */
  permissions?: readonly Permission[] | Module["permissions"];
};

export const resourceSchema = z.strictObject(
  {
    group: z.string(),
    version: z.string().min(1),
    kind: z.string().min(1),
    plural: dnsLabelSchema,
    namespaced: z.boolean(),
  },
  "must be a kind, such as kinds.Service or namespacedResource(apiVersion, kind)",
);

export const functionSchema = z.custom((value) => typeof value === "function", "must be a function");

const permissionSchema = z.strictObject({
  resources: z.array(z.object({ group: z.string(), plural: z.string().min(1) })),
  subresource: z.string().min(1).optional(),
  verbs: z.array(z.enum(VERBS)).min(1),
  namespace: dnsLabelSchema.optional(),
  names: z.array(z.string().min(1)).optional(),
});

export const declarationFields = {
  permissions: z
    .union(
      [z.array(permissionSchema), functionSchema],
      "must be a list of { resources, verbs }, or a function that gives one",
    )
    .optional(),
  children: z.array(resourceSchema).optional(),
  inputs: z
    .record(
      z.string(),
      z.strictObject({ kind: resourceSchema, name: functionSchema, namespace: dnsLabelSchema.optional() }),
    )
    .optional(),
  reconcile: functionSchema,
};

/** Validates a declaration at run time, because a project's TypeScript is loaded without type checking. */
export function refuseWrong(schema: z.ZodType, declaration: unknown, place: string): void {
  const { error } = schema.safeParse(declaration);
  if (!error) return;
  const faults = error.issues.map(({ path, message }) => ({
    path: path.map((step) => (typeof step === "number" ? step : String(step))),
    message,
  }));
  throw new InputError(`${place}: ${formatFieldErrors(faults)}`);
}

export function inputRefs<From>({ inputs }: Declaration<From, string>, subject: Live, from: From): PureTask["inputs"] {
  const refOf = ({
    kind,
    name: nameOf,
    namespace = subject.metadata.namespace,
  }: Input<From>): PureTask["inputs"][string] => {
    // The name comes from whoever wrote the subject. Validate it, since it becomes part of an API path.
    const name = objectNameSchema.safeParse(nameOf(from)).data;
    return name === undefined
      ? undefined
      : { ...keyFor(kind, kind.namespaced ? namespace : undefined, name), version: kind.version };
  };
  return Object.fromEntries(Object.entries(inputs ?? {}).map(([name, input]) => [name, refOf(input)]));
}

export function observed(subject: Live, { children, inputs, now }: Seen): Observed<string> {
  const { name, namespace = "" } = subject.metadata;
  const child = (kind: Resource, wanted: string): Live | undefined =>
    children.find((live) => isKind(live, kind) && live.metadata.name === wanted);
  return { object: structuredClone(subject), name, namespace, children, child, inputs, now };
}

function refuseImpossible<From>(
  { children = [], inputs = {} }: Declaration<From, string>,
  subject: Resource,
  place: string,
): void {
  const refuse = (fault: string): never => {
    throw new InputError(`${place}: ${fault}`);
  };
  children.forEach((kind, index) => {
    if (subject.namespaced && !kind.namespaced)
      refuse(
        `children[${index}]: a ${kind.kind} has no namespace, so Kubernetes does not let a ${subject.kind} own one`,
      );
    if (children.findIndex((other) => sameKind(other, kind)) < index)
      refuse(`children: ${formatKind(kind)} is listed twice`);
  });
  for (const [name, { kind, namespace }] of Object.entries(inputs))
    if (kind.namespaced && !subject.namespaced && !namespace)
      refuse(`inputs.${name}: needs a namespace, since a ${subject.kind} has none`);
}

type Parts = Pick<Controller, "name" | "for" | "load" | "finalizer" | "recordsFailure"> & {
  inputsOf: (subject: Live) => PureTask["inputs"];
};

/** Builds the module for a declaration, with the watches and rights that it needs. */
export function moduleFor<From>(
  declaration: Declaration<From, string>,
  { inputsOf, ...controller }: Parts,
  place: string,
): Module {
  const { children = [], permissions = [] } = declaration;
  const inputs = Object.values(declaration.inputs ?? {});
  const { name, for: subjects } = controller;
  refuseImpossible(declaration, subjects.resource, place);
  const watches = [
    ...children.map((resource) => childWatch(resource, name, subjects.resource)),
    ...inputs.map(({ kind: resource, namespace }) => ({ resource, namespace, metadataOnly: true })),
  ];
  return {
    name,
    controllers: [
      { ...controller, watches, interests: (subject) => Object.values(inputsOf(subject)).flatMap((ref) => ref ?? []) },
    ],
    permissions: (member) => [
      ...(typeof permissions === "function" ? permissions(member) : permissions),
      { resources: children, verbs: ["get", "list", "create", "patch", "delete"] },
      // Needed to find the children whose replica count an autoscaler controls.
      { resources: children.length > 0 ? [kinds.HorizontalPodAutoscaler] : [], verbs: ["list"] },
      ...inputs.map(({ kind, namespace }) => ({ resources: [kind], namespace, verbs: ["get"] as const })),
    ],
  };
}
