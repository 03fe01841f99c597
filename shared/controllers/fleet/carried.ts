import { sameKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { kindsOf, type Module } from "../../sdk/module.ts";
import { FLEET_ROLLOUT } from "./names.ts";

/** A kind that a rollout may hold. An input has no controller, so nothing confirms it. */
export type Carried = { resource: Resource; isInput: boolean };

export function carriedKinds(modules: readonly Module[]): Carried[] {
  const handled = kindsOf(modules).filter(({ resource }) => !sameKind(resource, FLEET_ROLLOUT));
  return [
    ...[kinds.Namespace, kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, isInput: true })),
    ...handled.map(({ resource }) => ({ resource, isInput: false })),
  ];
}
