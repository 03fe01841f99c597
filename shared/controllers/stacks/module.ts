import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { type Key, type Live, sameKind } from "../../core/objects/object.ts";
import { clusterResource, kinds, namespacedResource } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { at, listAt, textAt } from "../../core/values/json.ts";
import type { Module, Permission, Watch } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { healthOf } from "./health.ts";
import { ADD_ON_KINDS, ORDINARY_KINDS, STACK } from "./kinds.ts";
import { ownerOf, STACK_LABEL } from "./ownership.ts";

export const ACCESS_REVIEW = clusterResource("authorization.k8s.io/v1", "SubjectAccessReview");
export const WATCHABLE_KINDS = [...ORDINARY_KINDS, ...ADD_ON_KINDS];

/** Secret or large, and with no status that matters. */
const CONTENT_UNSEEN = [kinds.Secret, kinds.ConfigMap, kinds.CustomResourceDefinition];

const stackOf = (child: Live): Key[] => [ownerOf(child) ?? []].flat();

function childWatches(stack: Live): Watch[] {
  return listAt(stack, "status", "watched").flatMap((item): Watch[] => {
    const [apiVersion, kind, plural] = ["apiVersion", "kind", "plural"].map((field) => textAt(item, field));
    if (!apiVersion || !kind || !plural) return [];
    const resource = (at(item, "namespaced") ? namespacedResource : clusterResource)(apiVersion, kind, plural);
    const watch = { resource, selector: hasLabel(STACK_LABEL), concerns: stackOf };
    if (CONTENT_UNSEEN.some((type) => sameKind(type, resource))) return [{ ...watch, metadataOnly: true }];
    return [{ ...watch, reads: (child: Live) => [withoutStatus(child), healthOf(child)] }];
  });
}

function impersonation(account: string): Permission {
  const [namespace, name = ""] = account.split("/");
  return { resources: [kinds.ServiceAccount], verbs: ["impersonate"], namespace, names: [name] };
}

export const stacks: Module = {
  name: "stacks",
  subjects: [{ resource: STACK, reporting: conditionReporting, interests: sourceInterests, watches: childWatches }],
  watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, metadataOnly: true })),
  mayWatch: WATCHABLE_KINDS,
  permissions: (member) => [
    { resources: ORDINARY_KINDS, verbs: ["get", "create", "patch", "delete"] },
    // Sources by selector, and autoscalers that are not the Stack's own.
    { resources: [kinds.ConfigMap, kinds.Secret, kinds.HorizontalPodAutoscaler], verbs: ["list"] },
    // To learn whether the forwarder may watch a kind.
    { resources: [ACCESS_REVIEW], verbs: ["create"] },
    ...member.stackAccounts.map(impersonation),
  ],
  definitions: async () => [(await import("./schema.ts")).stack],
  controllers: async () => [(await import("./controller.ts")).stackController],
};
