// A dry run may fail because something is missing that this same change adds, such as a CRD. Such a refusal is
// "expected", and does not stop the change.
import { formatKind, type GroupKind, isKind, isOneOf, keyOf, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at, listAt, textAt } from "../../../core/values/json.ts";
import type { Refusal, RefusalCause } from "../../../sdk/contract.ts";
import { WEBHOOK_KINDS } from "../names.ts";
import type { StackChild } from "../plan/children.ts";
import type { Authority } from "../privilege.ts";

/** Tests for whether a refusal is expected, given the objects that the change writes. */
export type ExpectedRefusals = {
  /** The object's CRD or Namespace is part of the change, so the server cannot judge the object yet. */
  awaitsFoundation: (object: Manifest) => boolean;
  expectedRefusals: (object: Manifest, refusal: Refusal) => boolean;
  /** The changed webhooks, policies or quotas that may have caused the refusal, and so must be written first. */
  remediesFor: (refusal: Refusal) => StackChild[];
};

const BINDINGS = [kinds.RoleBinding, kinds.ClusterRoleBinding];

const REMEDIES: Partial<Record<RefusalCause, GroupKind[]>> = {
  policy: [kinds.ValidatingAdmissionPolicy, kinds.ValidatingAdmissionPolicyBinding],
  quota: [kinds.ResourceQuota, kinds.LimitRange],
};

export const hasWebhook = (object: Manifest, name: string | undefined): boolean =>
  isOneOf(object, WEBHOOK_KINDS) && listAt(object, "webhooks").some((webhook) => at(webhook, "name") === name);

export function expectedRefusalsOf(
  children: readonly StackChild[],
  { namespace, account }: Authority,
): ExpectedRefusals {
  const all = children.map(({ object }) => object);
  const pending = children.filter(({ isPending }) => isPending);
  const ofKinds = (...types: GroupKind[]): Manifest[] =>
    pending.map(({ object }) => object).filter((object) => isOneOf(object, types));
  const newNamespaces = new Set(
    pending.flatMap(({ object, live }) => (!live && isKind(object, kinds.Namespace) ? object.metadata.name : [])),
  );
  const changedKinds = new Set(
    ofKinds(kinds.CustomResourceDefinition).map(
      (crd) => `${textAt(crd, "spec", "names", "kind")}.${textAt(crd, "spec", "group")}`,
    ),
  );
  const hasPendingRole = (binding: Manifest): boolean =>
    ofKinds(kinds.Role, kinds.ClusterRole).some(
      ({ kind, metadata }) =>
        kind === textAt(binding, "roleRef", "kind") && metadata.name === textAt(binding, "roleRef", "name"),
    );
  const isForAccount = (binding: Manifest): boolean =>
    listAt(binding, "subjects").some((subject) =>
      at(subject, "kind") === "ServiceAccount"
        ? at(subject, "name") === account && (at(subject, "namespace") ?? binding.metadata.namespace) === namespace
        : textAt(subject, "name")?.startsWith("system:"),
    );
  const gainsRights = (): boolean =>
    ofKinds(...BINDINGS).some(isForAccount) ||
    all.some((object) => isOneOf(object, BINDINGS) && isForAccount(object) && hasPendingRole(object));
  const servesWebhook = ({ by, message }: Refusal): boolean =>
    all.some((object) => {
      const { name, namespace: home } = object.metadata;
      return hasWebhook(object, by) || (isKind(object, kinds.Service) && message.includes(`//${name}.${home}.svc`));
    });

  const remediesFor = ({ cause, by }: Refusal): StackChild[] =>
    pending.filter(({ object, live }) =>
      cause === "webhook" ? hasWebhook(live ?? object, by) : isOneOf(object, REMEDIES[cause] ?? []),
    );

  const awaitsFoundation = (object: Manifest): boolean =>
    newNamespaces.has(object.metadata.namespace ?? "") || changedKinds.has(formatKind(keyOf(object)));
  const expectedRefusals = (object: Manifest, refusal: Refusal): boolean => {
    if (awaitsFoundation(object)) return true;
    const lacksRole = isOneOf(object, BINDINGS) && hasPendingRole(object);
    switch (refusal.cause) {
      case "no-dry-run":
        return true;
      case "rights":
        return lacksRole || gainsRights();
      case "missing":
        return (
          lacksRole ||
          (isKind(object, kinds.Pod) &&
            ofKinds(kinds.ServiceAccount, kinds.PriorityClass, kinds.RuntimeClass).length > 0)
        );
      case "webhook-down":
        return servesWebhook(refusal);
      case "allocated":
        return pending.some((other) => other.object !== object && other.live && isKind(other.object, kinds.Service));
      default:
        return remediesFor(refusal).length > 0;
    }
  };
  return { awaitsFoundation, expectedRefusals, remediesFor };
}

/**
 * Whether the refusal is final: the server would give it again. Others may be transient, as when a webhook is starting.
 */
export const isVerdict = ({ cause }: Refusal): boolean =>
  ["invalid", "policy", "webhook", "rights", "quota", "allocated"].includes(cause);
