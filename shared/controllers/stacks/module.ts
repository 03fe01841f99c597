import { kinds } from "../../core/objects/resources.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { textAt } from "../../core/values/json.ts";
import type { Member } from "../../sdk/member.ts";
import type { Module, Permission } from "../../sdk/module.ts";
import { type Announcer, failureNews } from "../../sdk/news.ts";
import { diagnosedReporting } from "../../sdk/reporting.ts";
import { stackInterests, stackPolling } from "./interests.ts";
import { ACCESS_REVIEW, ORDINARY_KINDS, owningStack, STACK, STACK_FINALIZER, WATCHABLE_KINDS } from "./names.ts";
import { settingsSchema } from "./settings.ts";

/** CEL that matches a Stack which the CRD's schema can validate alone: simple sources, and only plain-valued fields. */
const IS_PLAIN = [
  "size(object.metadata.name) <= 63",
  "object.spec.all(field, field in ['sources', 'adopt', 'deletionPolicy', 'serviceAccountName'])",
  "object.spec.sources.all(source, size(source) == 1 && source.all(form, form == 'objects' || (size(source[form]) == 1 && has(source[form].name))))",
].join(" && ");

function impersonation(account: string): Permission {
  const [namespace, name = ""] = account.split("/");
  return { resources: [kinds.ServiceAccount], verbs: ["impersonate"], namespace, names: [name] };
}

const listedKinds = ({ stackKinds = [] }: Member): Permission["resources"] =>
  stackKinds.map((name) => ({ plural: name.slice(0, name.indexOf(".")), group: name.slice(name.indexOf(".") + 1) }));

const announcer: Announcer = {
  news: (stack, readiness) =>
    readiness.state === "ready"
      ? [{ event: "Completed", revision: textAt(stack, "status", "applied"), isRoutine: true }]
      : failureNews(readiness),
  reach: (stack) => ({ namespaces: [textAt(stack, "spec", "targetNamespace") ?? []].flat() }),
};

export const stacks: Module = {
  name: "stacks",
  // A FleetRollout delivers everything through Stacks.
  comesWith: ["fleet"],
  kinds: [
    {
      resource: STACK,
      roles: { read: "edit", write: "edit" },
      reporting: diagnosedReporting,
      announcer,
      load: async () => (await import("./schema.ts")).stack,
      schemaSuffices: IS_PLAIN,
    },
  ],
  controllers: [
    {
      name: "stack",
      for: { resource: STACK },
      watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, metadataOnly: true })),
      interests: stackInterests,
      polls: stackPolling,
      orders: (stack) => (stampOf(stack)?.isRollback ? stampOf(stack)?.revision : undefined),
      finalizer: {
        name: STACK_FINALIZER,
        letGo: async (stack) => (await import("./apply/deletion.ts")).objectsElsewhere(stack),
      },
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).stackController,
    },
  ],
  partOf: owningStack,
  settings: settingsSchema,
  usesAddedRoles: true,
  permissions: (member) => [
    { resources: WATCHABLE_KINDS, verbs: ["list", "watch"], holder: "forwarder" },
    { resources: ORDINARY_KINDS, verbs: ["get", "list", "create", "patch", "delete"] },
    { resources: listedKinds(member), verbs: ["list", "watch"], holder: "forwarder" },
    { resources: listedKinds(member), verbs: ["get", "list", "create", "patch", "delete"] },
    // To learn which kinds the cluster has added to its `edit` role.
    { resources: [kinds.ClusterRole], verbs: ["list"] },
    // To say why a workload is not ready, and whether a claim waits for its first pod.
    { resources: [kinds.Pod], verbs: ["list"] },
    { resources: [kinds.StorageClass], verbs: ["get"] },
    // To learn whether the forwarder may watch a kind.
    { resources: [ACCESS_REVIEW], verbs: ["create"] },
    ...member.stackAccounts.map(impersonation),
  ],
};
