import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { dnsLabelSchema, type Live, sameKind } from "../../core/objects/object.ts";
import { clusterResource, namespacedResource } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { check } from "../../core/values/validation.ts";
import { defineController } from "../controller.ts";
import { type Column, type Definition, READY_COLUMNS } from "../definition.ts";
import { setFinalizer } from "../metadata-writes.ts";
import type { Module } from "../module.ts";
import { conditionReporting } from "../reporting.ts";
import {
  type Declaration,
  declarationFields,
  inputRefs,
  moduleFor,
  type Observed,
  observed,
  refuseWrong,
  type Wanted,
} from "./declaration.ts";
import { CHILDREN_FINALIZER, finalize } from "./keeping.ts";
import { purePass, type Seen } from "./pure-pass.ts";

export type KindOptions<Spec, Status, InputName extends string> = Declaration<
  { object: Live; spec: Spec },
  InputName
> & {
  /** `example.com/v1`: a domain of yours, and a version. */
  apiVersion: string;
  kind: string;
  /** By default guessed from the kind. */
  plural?: string;
  /** The module's name in the fleet file. By default the plural. */
  name?: string;
  scope?: "Namespaced" | "Cluster";
  description?: string;
  /** For `kubectl get`, after Ready and Reason. */
  columns?: readonly Column[];
  spec: z.ZodType<Spec>;
  /** Your own fields. `conditions` and `observedGeneration` are added. */
  status?: z.ZodType<Status> & { shape: z.ZodRawShape };
  reconcile(observed: Observed<InputName> & { spec: Spec; status: Partial<Status> }): Wanted & {
    status?: NoInfer<Status>;
    /** Keeps the object from being Ready, and says why. */
    waitingFor?: string;
  };
};

const optionsSchema = z.strictObject({
  ...declarationFields,
  apiVersion: z.string().regex(/^[^/]+\/[^/]+$/, "must be a group and a version, such as example.com/v1"),
  kind: z.string(),
  plural: z.string().optional(),
  name: dnsLabelSchema.optional(),
  scope: z.enum(["Namespaced", "Cluster"]).optional(),
  description: z.string().optional(),
  columns: z
    .array(
      z.strictObject({
        name: z.string().min(1),
        type: z.enum(["string", "integer", "boolean", "date"]),
        jsonPath: z.string().startsWith("."),
        priority: z.int().optional(),
      }),
    )
    .optional(),
  spec: z.instanceof(z.ZodType, { error: "must be a zod schema" }),
  status: z.instanceof(z.ZodObject, { error: "must be a z.object()" }).optional(),
});

/** The stored status fields that match the schema. An earlier version of the controller may have written others. */
function ownFields(shape: z.ZodRawShape, stored: JsonObject): JsonObject {
  const fields = Object.entries(shape).map(([name, schema]) => [name, z.safeParse(schema, stored[name]).data]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** A kind of your own, and its controller as a pure function. */
export function defineKind<Spec, Status = Record<string, never>, InputName extends string = never>(
  options: KindOptions<Spec, Status, InputName>,
): Module {
  const place = `defineKind(${options?.kind ?? ""})`;
  refuseWrong(optionsSchema, options, place);
  const { apiVersion, kind, plural, scope, children = [], columns = [] } = options;
  const resource = (scope === "Cluster" ? clusterResource : namespacedResource)(apiVersion, kind, plural);
  const { name = resource.plural, description = `A ${kind}.` } = options;
  const shape = options.status?.shape ?? {};
  const reserved = Object.keys(shape).find((field) => field in conditionFields);
  if (reserved)
    throw new InputError(`${place}: status.${reserved}: this name is taken, since wakeline writes the field`);
  if (children.some((child) => sameKind(child, resource)))
    throw new InputError(`${place}: children: a ${kind} cannot have children of its own kind, which might never end`);

  const definition: Definition<Spec> = {
    description,
    columns: [...READY_COLUMNS, ...columns],
    spec: options.spec,
    // Every field is optional, because a failure can be reported before `reconcile` has ever returned a status.
    status: z.object(shape).partial().extend(conditionFields),
  };
  const statusSchema = z.strictObject(shape) as z.ZodType<JsonObject>;
  const run = defineController(
    { ...definition, status: z.unknown() },
    {
      async reconcile({ live: stored, spec }, pass) {
        const needsHold = children.length > 0 && !pass.isRehearsal;
        const live = needsHold ? await setFinalizer(pass.cluster, stored, CHILDREN_FINALIZER, true) : stored;
        const decide = (seen: Seen): unknown =>
          options.reconcile({
            ...observed(live, seen),
            spec: specOf(live) as Spec,
            status: ownFields(shape, seen.status) as Partial<Status>,
          });
        const inputs = inputRefs(options, live, { object: live, spec });
        return purePass(
          { family: { controller: name, parent: live, kinds: children }, inputs, statusSchema, decide },
          pass,
        );
      },
      finalize: (live, { cluster }) => finalize(cluster, { controller: name, parent: live, kinds: children }),
    },
  );
  /** Parse a fresh copy for each call, since the user's function may mutate its arguments. */
  const specOf = (live: Live): Spec | undefined => check(options.spec, structuredClone(live.spec) ?? undefined).value;
  const inputsOf = (live: Live): ReturnType<typeof inputRefs> => {
    const spec = options.inputs && specOf(live);
    return spec === undefined ? {} : inputRefs(options, live, { object: live, spec });
  };
  // A namespaced subject has all its children in its namespace, so deleting the namespace leaves nothing behind.
  const finalizer = resource.namespaced ? { name: CHILDREN_FINALIZER, letGo: async () => [] } : undefined;
  return {
    ...moduleFor(options, { name, for: { resource }, finalizer, load: async () => run, inputsOf }, place),
    kinds: [{ resource, reporting: conditionReporting, load: async () => definition }],
  };
}
