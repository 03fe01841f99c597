import { isPaused } from "../core/marks.ts";
import { isKind } from "../core/object.ts";
import { selects } from "../core/selector.ts";
import type { AdmissionContext, Review, Verdict } from "./contract.ts";
import { findDefinition, validate } from "./definition.ts";
import type { Member } from "./fleet.ts";
import { declaredResources, type Module, type Webhook } from "./module.ts";

export type Admission = { member: Member; modules: readonly Module[]; reads: AdmissionContext["reads"] };

/** The same test as the API server makes with the generated webhook configuration. */
function applies(
  webhook: Webhook,
  { operation, object, oldObject }: Review,
  settings: AdmissionContext["settings"],
): boolean {
  const { resources, operations, objectSelector = {} } = webhook;
  return (
    operations.includes(operation) &&
    resources.some((resource) => isKind(object, resource)) &&
    [object, oldObject].some((version) => version && selects(objectSelector, version.metadata.labels)) &&
    !webhook.skipNamespaces?.(settings).includes(object.metadata.namespace ?? "")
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
    const definition = mayDefine(module, object) ? await findDefinition(module, object) : undefined;
    const { errors } = definition ? validate(definition, { object, oldObject: review.oldObject, settings }) : {};
    if (errors) return { errors, warnings };
  }
  return { object: object === review.object ? undefined : object, warnings };
}

/** Spares loading a module's schemas for a Pod. */
function mayDefine(module: Module, object: Review["object"]): boolean {
  return object.apiVersion.includes(".") && declaredResources([module]).some((resource) => isKind(object, resource));
}
