import { isPaused } from "../../core/objects/marks.ts";
import { isKind } from "../../core/objects/object.ts";
import { type Selector, selects } from "../../core/objects/selector.ts";
import { equal, type JsonObject } from "../../core/values/json.ts";
import type { AdmissionContext, Review, Verdict } from "../../sdk/contract.ts";
import { findDefinition, validate } from "../../sdk/definition.ts";
import { declaredResources, type Module, type Webhook } from "../../sdk/module.ts";
import type { Member } from "../fleet-file/parse.ts";

export type Admission = { member: Member; modules: readonly Module[]; reads: AdmissionContext["reads"] };

/** The API server puts this label on every Namespace. */
const NAMESPACE_NAME = "kubernetes.io/metadata.name";

export function namespaceSelectorOf(webhook: Pick<Webhook, "namespaces">, settings: JsonObject): Selector {
  const { skip = [], only = [] } = webhook.namespaces?.(settings) ?? {};
  const terms = [
    { key: NAMESPACE_NAME, operator: "NotIn" as const, values: [...skip] },
    { key: NAMESPACE_NAME, operator: "In" as const, values: [...only] },
  ].filter(({ values }) => values.length > 0);
  return terms.length > 0 ? { matchExpressions: terms } : {};
}

export function coversNamespace(webhook: Webhook, settings: JsonObject, namespace = ""): boolean {
  return selects(namespaceSelectorOf(webhook, settings), { [NAMESPACE_NAME]: namespace });
}

/** A wrong spec that was stored while the webhook was down must not block a wake time or a finalizer's removal. */
function changesSpec({ object, oldObject }: Review): boolean {
  return !oldObject || !equal(object.spec, oldObject.spec);
}

/** The same test as the API server makes with the generated webhook configuration. */
function applies(webhook: Webhook, review: Review, settings: JsonObject): boolean {
  const { operation, object, oldObject } = review;
  const { resources, operations, objectSelector = {} } = webhook;
  return (
    operations.includes(operation) &&
    resources.some((resource) => isKind(object, resource)) &&
    [object, oldObject].some((version) => version && selects(objectSelector, version.metadata.labels)) &&
    coversNamespace(webhook, settings, object.metadata.namespace) &&
    (!webhook.onlySpecChanges || changesSpec(review))
  );
}

/** Runs every webhook that applies, each on the result of the one before, and then the kind's own validation. */
export async function admit(review: Review, { member, modules, reads }: Admission): Promise<Verdict> {
  const warnings: string[] = [];
  let { object } = review;
  for (const module of modules) {
    const settings = member.modules[module.name] ?? {};
    // A pause stops our changes, and a wrong spec is refused all the same.
    const webhooks = member.paused
      ? []
      : (module.webhooks ?? []).filter((webhook) => applies(webhook, review, settings));
    for (const webhook of webhooks) {
      const verdict = await (await webhook.load())({ ...review, object }, { reads, settings, member });
      warnings.push(...(verdict.warnings ?? []));
      if (verdict.errors?.length) return { errors: verdict.errors, warnings };
      if (!isPaused(review.object)) object = verdict.object ?? object;
    }
    const definition =
      changesSpec(review) && mayDefine(module, object) ? await findDefinition(module, object) : undefined;
    const { errors } = definition ? validate(definition, { object, oldObject: review.oldObject, settings }) : {};
    if (errors) return { errors, warnings };
  }
  return { object: object === review.object ? undefined : object, warnings };
}

/** Spares loading a module's schemas for a Pod. */
function mayDefine(module: Module, object: Review["object"]): boolean {
  return object.apiVersion.includes(".") && declaredResources([module]).some((resource) => isKind(object, resource));
}
