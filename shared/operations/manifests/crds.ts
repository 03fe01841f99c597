import type { Manifest } from "../../core/objects/object.ts";
import { type Resource, WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { type JsonObject, without } from "../../core/values/json.ts";
import type { Definition } from "../../sdk/definition.ts";
import { kindsOf, type Module } from "../../sdk/module.ts";
import { structuralSchema } from "./structural-schema.ts";

/** Never reword it: it is how `join` tells a CRD of ours from upstream's. */
export const SPEC_DESCRIPTION = "What is wanted.";

export const crdName = ({ plural, group }: Resource): string => `${plural}.${group}`;

/** The kinds that the modules share with another project. */
export const upstreamKinds = (modules: readonly Module[]): Resource[] =>
  kindsOf(modules)
    .map(({ resource }) => resource)
    .filter(({ group }) => group !== WAKELINE_GROUP);

function specSchema({ spec }: Definition): JsonObject {
  return { description: SPEC_DESCRIPTION, ...without(structuralSchema(spec), "description") };
}

function crdFor(resource: Resource, definition: Definition): Manifest {
  const { group, version, kind, plural, namespaced } = resource;
  const { description, otherVersions = [], columns = [], shortNames, categories } = definition;
  const openAPIV3Schema = {
    type: "object",
    description,
    required: definition.spec.safeParse(undefined).success ? undefined : ["spec"],
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: specSchema(definition),
      status: { description: "What was last observed.", ...structuralSchema(definition.status) },
    },
  };
  const versions = [version, ...otherVersions].map((name) => ({
    name,
    served: true,
    storage: name === version,
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" }],
    schema: { openAPIV3Schema },
  }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdName(resource), annotations: definition.annotations },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: {
        kind,
        plural,
        singular: kind.toLowerCase(),
        shortNames: shortNames?.slice(),
        categories: categories?.slice(),
      },
      conversion: { strategy: "None" },
      versions,
    },
  };
}

export async function crdsFor(modules: readonly Module[]): Promise<Manifest[]> {
  return Promise.all(kindsOf(modules).map(async ({ resource, load }) => crdFor(resource, await load())));
}
