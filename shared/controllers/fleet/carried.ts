import { kinds, type Resource } from "../../core/objects/resources.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Kind, Module } from "../../sdk/module.ts";

/** A kind that a rollout may hold. An input has no controller, so nothing confirms it. */
export type Carried = {
  resource: Resource;
  isInput: boolean;
  isFromProject?: true;
  load?: Kind["load"];
  settings?: JsonObject;
};

export function carriedKinds(modules: readonly Module[]): Carried[] {
  const handled = modules.flatMap(({ kinds: own = [], localSettings, isFromProject }) =>
    own.flatMap(({ resource, load, staysHome }) =>
      staysHome ? [] : [{ resource, isInput: false, isFromProject, load, settings: localSettings }],
    ),
  );
  return [
    ...[kinds.Namespace, kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, isInput: true })),
    ...handled,
  ];
}
