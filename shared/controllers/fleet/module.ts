import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { sameKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { modulesOf } from "../../engine/fleet-file/parse.ts";
import type { Module } from "../../sdk/module.ts";
import { conditionReporting, type Reporting } from "../../sdk/reporting.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { FLEET_ROLLOUT } from "./confirmation.ts";

export const FLEET_MODULE = "fleet";

/** A kind that a rollout may hold. One without `reporting` is an input: no controller answers for it. */
export type Carried = { resource: Resource; reporting?: Reporting };

const isBuiltIn = (resource: Resource): boolean => Object.values(kinds).some((type) => sameKind(type, resource));

export function carriedKinds(modules: readonly Module[]): Carried[] {
  const handled = modules
    .flatMap(({ subjects, watches }) => [...subjects, ...watches])
    .filter(({ resource, reporting }) => reporting && !isBuiltIn(resource) && !sameKind(resource, FLEET_ROLLOUT));
  return [...[kinds.Namespace, kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource })), ...handled];
}

/** `others` are the modules whose kinds a rollout may hold. */
export function fleetModule(others: readonly Module[]): Module {
  return {
    name: FLEET_MODULE,
    subjects: [{ resource: FLEET_ROLLOUT, reporting: conditionReporting, interests: sourceInterests }],
    watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({
      resource,
      namespace: SYSTEM_NAMESPACE,
      metadataOnly: true,
    })),
    permissions: (member) => [
      // No `delete`: a rollout never deletes anything in a member.
      {
        resources: carriedKinds(modulesOf(member, others)).map(({ resource }) => resource),
        verbs: ["get", "list", "create", "patch"],
      },
      // Old revisions.
      ...(member.hub ? [{ resources: [kinds.Secret], verbs: ["delete"] as const, namespace: SYSTEM_NAMESPACE }] : []),
    ],
    definitions: async () => [(await import("./schema.ts")).fleetRollout],
    controllers: async () => [(await import("./controller.ts")).rolloutController(carriedKinds(others))],
  };
}
