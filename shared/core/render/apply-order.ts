import { type GroupKind, sameKind } from "../objects/object.ts";
import { kinds } from "../objects/resources.ts";

/** What other objects need in place: kinds, namespaces, identities, rights and configuration. */
const FOUNDATIONS: GroupKind[][] = [
  [kinds.CustomResourceDefinition],
  [kinds.Namespace],
  [kinds.ServiceAccount, kinds.ClusterRole, kinds.Role],
  [kinds.ClusterRoleBinding, kinds.RoleBinding],
  [kinds.ConfigMap, kinds.Secret],
];

/** Applied last. A webhook that is applied before its own Deployment and Service could refuse them, and never start. */
const WEBHOOKS = [kinds.MutatingWebhookConfiguration, kinds.ValidatingWebhookConfiguration];

const STEPS: GroupKind[][] = [...FOUNDATIONS, [], [kinds.HorizontalPodAutoscaler], [kinds.Service], WEBHOOKS];

function stepOf(type: GroupKind): number {
  const step = STEPS.findIndex((members) => members.some((member) => sameKind(member, type)));
  return step < 0 ? FOUNDATIONS.length : step;
}

export function isFoundation(type: GroupKind): boolean {
  return stepOf(type) < FOUNDATIONS.length;
}

/** Groups items in the order in which to apply them. Those of one group do not depend on each other. */
export function inApplyOrder<T>(items: readonly T[], typeOf: (item: T) => GroupKind): T[][] {
  const steps = STEPS.map((): T[] => []);
  for (const item of items) steps[stepOf(typeOf(item))]?.push(item);
  return steps.filter((step) => step.length > 0);
}
