import { apiVersionOf, isKind, type Manifest } from "../objects/object.ts";
import { kinds, type Resource } from "../objects/resources.ts";
import { at, listAt, textAt } from "../values/json.ts";

/** What a chart may ask about a cluster. `version` is as in `v1.34.3`. */
export type Capabilities = { version: string; resources: Resource[] };

/** As a chart writes it: `apps/v1/Deployment`. */
export const apiNameOf = (resource: Resource): string => `${apiVersionOf(resource)}/${resource.kind}`;

function resourcesOfCrd({ spec }: Manifest): Resource[] {
  const [group = "", kind = "", plural = ""] = [["group"], ["names", "kind"], ["names", "plural"]].map((path) =>
    textAt(spec, ...path),
  );
  const namespaced = textAt(spec, "scope") !== "Cluster";
  return listAt(spec, "versions").flatMap((item) =>
    at(item, "served") ? { group, version: textAt(item, "name") ?? "", kind, plural, namespaced } : [],
  );
}

/** The capabilities that the cluster will have once the CRDs among `objects` are applied. */
export function withKindsOf(objects: readonly Manifest[], { version, resources }: Capabilities): Capabilities {
  const added = objects.filter((object) => isKind(object, kinds.CustomResourceDefinition)).flatMap(resourcesOfCrd);
  const known = new Set(resources.map(apiNameOf));
  const fresh = new Map(added.filter((one) => !known.has(apiNameOf(one))).map((one) => [apiNameOf(one), one]));
  return { version, resources: [...resources, ...fresh.values()] };
}
