import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { type Key, keyOf, type Live, sameKind } from "../../core/objects/object.ts";
import { clusterResource, kinds, namespacedResource } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { at, listAt, textAt } from "../../core/values/json.ts";
import type { Interest, Module, Permission } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { ACCESS_REVIEW, ORDINARY_KINDS, STACK, WATCHABLE_KINDS } from "./names.ts";
import { ownerOf, STACK_LABEL } from "./ownership.ts";

/** Secret or large, and with no status that matters. */
const CONTENT_UNSEEN = [kinds.Secret, kinds.ConfigMap, kinds.CustomResourceDefinition];

const stackOf = (child: Live): Key[] => [ownerOf(child) ?? []].flat();

function childInterests(stack: Live): Interest[] {
  return listAt(stack, "status", "watched").flatMap((item): Interest[] => {
    const [apiVersion, kind, plural] = ["apiVersion", "kind", "plural"].map((field) => textAt(item, field));
    if (!apiVersion || !kind || !plural) return [];
    const resource = (at(item, "namespaced") ? namespacedResource : clusterResource)(apiVersion, kind, plural);
    const watch = { resource, selector: hasLabel(STACK_LABEL), concerns: stackOf };
    if (CONTENT_UNSEEN.some((type) => sameKind(type, resource)))
      return [{ ...keyOf(stack), watch: { ...watch, metadataOnly: true } }];
    return [
      {
        ...keyOf(stack),
        watch: { ...watch, reads: (child, readinessOf) => [withoutStatus(child), readinessOf(child)] },
      },
    ];
  });
}

function impersonation(account: string): Permission {
  const [namespace, name = ""] = account.split("/");
  return { resources: [kinds.ServiceAccount], verbs: ["impersonate"], namespace, names: [name] };
}

export const stacks: Module = {
  name: "stacks",
  kinds: [{ resource: STACK, reporting: conditionReporting, load: async () => (await import("./schema.ts")).stack }],
  controllers: [
    {
      name: "stack",
      for: { resource: STACK },
      watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, metadataOnly: true })),
      interests: (stack) => [...sourceInterests(stack), ...childInterests(stack)],
      plainMarks: true,
      load: async () => (await import("./controller.ts")).stackController,
    },
  ],
  permissions: (member) => [
    { resources: WATCHABLE_KINDS, verbs: ["list", "watch"], holder: "forwarder" },
    { resources: ORDINARY_KINDS, verbs: ["get", "create", "patch", "delete"] },
    // Sources by selector, and autoscalers that are not the Stack's own.
    { resources: [kinds.ConfigMap, kinds.Secret, kinds.HorizontalPodAutoscaler], verbs: ["list"] },
    // To learn whether the forwarder may watch a kind.
    { resources: [ACCESS_REVIEW], verbs: ["create"] },
    ...member.stackAccounts.map(impersonation),
  ],
};
