import { type Selector, selects } from "../core/objects/selector.ts";
import type { JsonObject } from "../core/values/json.ts";
import type { Webhook } from "./module.ts";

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

export function coversNamespace(webhook: Pick<Webhook, "namespaces">, settings: JsonObject, namespace = ""): boolean {
  return selects(namespaceSelectorOf(webhook, settings), { [NAMESPACE_NAME]: namespace });
}
