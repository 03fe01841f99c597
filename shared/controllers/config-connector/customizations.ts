import { keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { type Json, listAt, objectAt, textAt } from "../../core/values/json.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { Pass } from "../../sdk/contract.ts";
import { type Definition, validate } from "../../sdk/definition.ts";
import { accepted, failureOf } from "../../sdk/failures.ts";
import { answerRefresh } from "../../sdk/refresh.ts";
import { type Customize, nameList, repeated } from "./customize.ts";
import { DOMAIN, MUTATING_CUSTOMIZATION, VALIDATING_CUSTOMIZATION } from "./names.ts";
import { mutatingCustomization, validatingCustomization, type WebhookSpec } from "./schema.ts";

const DEFAULT_TIMEOUT_SECONDS = 10;

/**
 * Reports a field from upstream's later CRDs that we do not act on, since the customization is then not fully applied.
 */
function unsupportedField(customization: Live): string | undefined {
  const isAutoscaled = textAt(customization, "spec", "verticalPodAutoscalerMode") === "Enabled";
  const field = textAt(customization, "spec", "metadataHost")
    ? "metadataHost"
    : isAutoscaled && "verticalPodAutoscalerMode";
  return field ? `spec.${field} is not supported by wakeline; the other fields are applied` : undefined;
}

/** Applies the customizations in one reconcile. Each reports errors on its own status, and none fails the reconcile. */
export class Customizations {
  private readonly verdicts = new Map<Live, string | undefined>();

  constructor(
    private readonly pass: Pass,
    private readonly namespace?: string,
  ) {}

  async apply<Spec>(
    resource: Resource,
    definition: Definition<Spec>,
    customize: Customize<Spec>,
    to: Manifest[],
  ): Promise<Manifest[]> {
    let objects = to;
    for (const { live, spec } of await this.valid(resource, definition)) {
      const result = customize(objects, live.metadata.name, spec);
      objects = result.objects;
      this.verdicts.set(live, result.error ?? unsupportedField(live));
    }
    return objects;
  }

  /**
   * Patches the live webhook configurations. Config Connector's own pods create them, so they are not in the package.
   */
  async setWebhookTimeouts(): Promise<void> {
    for (const { live, spec } of await this.valid(VALIDATING_CUSTOMIZATION, validatingCustomization))
      await this.setTimeouts(live, spec, kinds.ValidatingWebhookConfiguration);
    for (const { live, spec } of await this.valid(MUTATING_CUSTOMIZATION, mutatingCustomization))
      await this.setTimeouts(live, spec, kinds.MutatingWebhookConfiguration);
  }

  /** Writes each customization's result to its status. */
  async report(): Promise<void> {
    for (const [read, error] of this.verdicts) {
      const status = { healthy: error === undefined, errors: error === undefined ? null : [error] };
      const { live = read } = accepted(
        await this.pass.cluster.write({ do: "patch", live: read, patch: { status }, subresource: "status" }),
      );
      await answerRefresh(this.pass.cluster, live);
    }
  }

  private async valid<Spec>(resource: Resource, definition: Definition<Spec>): Promise<{ live: Live; spec: Spec }[]> {
    const found = await this.pass.inputs.list({ ...resource, namespace: this.namespace });
    return found.flatMap((live) => {
      if (live.metadata.deletionTimestamp) return [];
      const spec = validate(definition, { object: live, oldObject: live, settings: this.pass.settings });
      if (!spec.errors) return [{ live, spec: spec.value }];
      this.verdicts.set(live, formatFieldErrors(spec.errors));
      return [];
    });
  }

  private async setTimeouts(customization: Live, { webhooks }: WebhookSpec, type: Resource): Promise<void> {
    const twice = repeated(webhooks.map(({ name }) => name));
    if (twice.length > 0) {
      const cause = `the following webhooks are specified multiple times in the Spec: ${nameList(twice)}`;
      this.verdicts.set(customization, `invalid webhook configuration customization: ${cause}`);
      return;
    }
    const name = `${customization.metadata.name}.${DOMAIN}`;
    const live = await this.pass.cluster.get(keyFor(type, undefined, name));
    if (!live) return;
    const timeouts = new Map(webhooks.map((entry) => [`${entry.name}.${DOMAIN}`, entry.timeoutSeconds]));
    const present = listAt(live, "webhooks");
    const patch = { webhooks: present.map((webhook) => withTimeout(webhook, timeouts)) };
    const unmatched = [...timeouts.keys()].filter((full) => !present.some((hook) => textAt(hook, "name") === full));
    try {
      if (present.length > 0)
        accepted(await this.pass.cluster.write({ do: "patch", live, patch, repairs: "webhooks" }));
      const error = `the following webhook customizations were not applied: ${nameList(unmatched)}`;
      this.verdicts.set(customization, unmatched.length > 0 ? error : undefined);
    } catch (error) {
      this.verdicts.set(customization, `error updating webhook configuration ${name}: ${failureOf(error).message}`);
    }
  }
}

function withTimeout(webhook: Json, timeouts: Map<string, number | undefined>): Json {
  const name = textAt(webhook, "name") ?? "";
  if (!timeouts.has(name)) return webhook;
  const timeoutSeconds = timeouts.get(name);
  // Do not clear a timeout that is at the default. The server would restore it, causing a write in every reconcile.
  const isClear = timeoutSeconds === undefined && objectAt(webhook).timeoutSeconds === DEFAULT_TIMEOUT_SECONDS;
  return isClear ? webhook : { ...objectAt(webhook), timeoutSeconds };
}
