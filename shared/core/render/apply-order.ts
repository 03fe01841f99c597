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

const STAGES: GroupKind[][] = [...FOUNDATIONS, [], [kinds.HorizontalPodAutoscaler], [kinds.Service]];

function stageOf(type: GroupKind): number {
  const stage = STAGES.findIndex((members) => members.some((member) => sameKind(member, type)));
  return stage < 0 ? FOUNDATIONS.length : stage;
}

export function isFoundation(type: GroupKind): boolean {
  return stageOf(type) < FOUNDATIONS.length;
}

/** Groups items in the order in which to apply them. Those of one stage do not depend on each other. */
export function inStages<T>(items: readonly T[], typeOf: (item: T) => GroupKind): T[][] {
  const stages = STAGES.map((): T[] => []);
  for (const item of items) stages[stageOf(typeOf(item))]?.push(item);
  return stages.filter((stage) => stage.length > 0);
}
