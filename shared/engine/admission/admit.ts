import { isKind } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { equal, type JsonObject } from "../../core/values/json.ts";
import type { AdmissionContext, Review, Verdict } from "../../sdk/contract.ts";
import { validate } from "../../sdk/definition.ts";
import type { Member } from "../../sdk/member.ts";
import type { Module, Webhook } from "../../sdk/module.ts";
import { coversNamespace } from "../../sdk/namespaces.ts";

export type Admission = { member: Member; modules: readonly Module[] } & Pick<AdmissionContext, "reads" | "isLive">;

/**
 * Only spec changes are validated. An invalid spec that was stored while the webhook was down must not block other
 * updates, such as storing a requeue time or removing a finalizer.
 */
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
export async function admit(review: Review, { member, modules, reads, isLive }: Admission): Promise<Verdict> {
  const warnings: string[] = [];
  let { object } = review;
  for (const module of modules) {
    const settings = member.modules[module.name] ?? {};
    // A paused cluster skips the mutating webhooks, but an invalid spec is still refused.
    const webhooks = member.paused
      ? []
      : (module.webhooks ?? []).filter((webhook) => applies(webhook, review, settings));
    for (const webhook of webhooks) {
      const verdict = await (await webhook.load())({ ...review, object }, { reads, settings, member, isLive });
      warnings.push(...(verdict.warnings ?? []));
      if (verdict.errors?.length) return { errors: verdict.errors, warnings };
      if (!isPaused(review.object)) object = verdict.object ?? object;
    }
    const kind = changesSpec(review) ? module.kinds?.find(({ resource }) => isKind(object, resource)) : undefined;
    const definition = await kind?.load();
    const { errors } = definition ? validate(definition, { object, oldObject: review.oldObject, settings }) : {};
    if (errors) return { errors, warnings };
  }
  return { object: object === review.object ? undefined : object, warnings };
}
