import { isOneOf, type Manifest } from "../../../core/objects/object.ts";
import { kinds, type Resource } from "../../../core/objects/resources.ts";
import type { ModuleKinds } from "../../../sdk/contract.ts";

const INPUT_KINDS = [kinds.Namespace, kinds.ConfigMap, kinds.Secret];

/** An input is a Namespace, ConfigMap or Secret. It has no controller, so it is ready as soon as it is written. */
export const isInput = (object: Manifest): boolean => isOneOf(object, INPUT_KINDS);

/** The kinds that a rollout's own `sources` may hold. */
export function carriedKinds(modules: readonly ModuleKinds[]): Resource[] {
  const handled = modules.flatMap(({ kinds: own = [] }) => own.filter(({ staysHome }) => !staysHome));
  return [...INPUT_KINDS, ...handled.map(({ resource }) => resource)];
}
