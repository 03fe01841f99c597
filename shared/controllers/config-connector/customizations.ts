import { keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { type Json, listAt, objectAt, textAt } from "../../core/values/json.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { Outcome, Pass } from "../../sdk/contract.ts";
import { type Definition, validate } from "../../sdk/definition.ts";
import { accepted, failureOf } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { echoMark, hubNotices } from "../fleet/confirmation.ts";
import { stampOf } from "../fleet/names.ts";
import { type Customize, nameList, repeated } from "./customize.ts";
import { DOMAIN } from "./names.ts";
import { mutatingCustomization, validatingCustomization, type WebhookSpec } from "./schema.ts";

const DEFAULT_TIMEOUT_SECONDS = 10;

/** The customizations that one pass reaches. Each reports on its own status, and none can fail the pass. */
export class Customizations {
  private readonly verdicts = new Map<Live, string | undefined>();

  constructor(
    private readonly pass: Pass,
    private readonly namespace?: string,
  ) {}

  async apply<Spec>(definition: Definition<Spec>, customize: Customize<Spec>, to: Manifest[]): Promise<Manifest[]> {
    let objects = to;
    for (const { live, spec } of await this.valid(definition)) {
      const result = customize(objects, live.metadata.name, spec);
      objects = result.objects;
      this.verdicts.set(live, result.error);
    }
    return objects;
  }

  /** Config Connector's own pods create the webhook configurations, so these are edited where they live. */
  async setWebhookTimeouts(): Promise<void> {
    for (const { live, spec } of await this.valid(validatingCustomization))
      await this.setTimeouts(live, spec, kinds.ValidatingWebhookConfiguration);
    for (const { live, spec } of await this.valid(mutatingCustomization))
      await this.setTimeouts(live, spec, kinds.MutatingWebhookConfiguration);
  }

  /** Saves each verdict. Returns the notices for the hub, about those that a FleetRollout wrote. */
  async report(): Promise<Outcome["notify"]> {
    const { cluster, fleet } = this.pass;
    const notices: Outcome["notify"] = [];
    for (const [read, error] of this.verdicts) {
      const status = { healthy: error === undefined, errors: error === undefined ? null : [error] };
      const reported = accepted(
        await cluster.write({ do: "patch", live: read, patch: { status }, subresource: "status" }),
      );
      let live = reported.live ?? read;
      if (stampOf(live)) live = await annotate(cluster, live, echoMark(live, status.healthy));
      if (live !== read) notices.push(...hubNotices(live, fleet.members));
    }
    return notices;
  }

  private async valid<Spec>(definition: Definition<Spec>): Promise<{ live: Live; spec: Spec }[]> {
    const found = await this.pass.inputs.list({ ...definition.resource, namespace: this.namespace });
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
      if (present.length > 0) accepted(await this.pass.cluster.write({ do: "patch", live, patch }));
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
  // The server turns a cleared timeout into the default, so clearing that again would be a write in every pass.
  const isClear = timeoutSeconds === undefined && objectAt(webhook).timeoutSeconds === DEFAULT_TIMEOUT_SECONDS;
  return isClear ? webhook : { ...objectAt(webhook), timeoutSeconds };
}
