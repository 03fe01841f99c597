import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { WEBHOOK_KINDS } from "../../../shared/controllers/stacks/names.ts";
import type { Key } from "../../../shared/core/objects/object.ts";
import { at, type Json, listAt, objectAt } from "../../../shared/core/values/json.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { accepted } from "../../../shared/sdk/failures.ts";
import { itself, runLoop } from "./control-loop.ts";

/**
 * A match condition that is never true. The list is merged by name, so the webhook's owner does not see it as drift.
 */
const NEVER = { name: "emulator.wakeline.dev/no-pods", expression: "false" };

function withoutCalls(webhook: Json): Json {
  const conditions = listAt(webhook, "matchConditions");
  const needsPod = at(webhook, "clientConfig", "service") && !conditions.some((one) => at(one, "name") === NEVER.name);
  return needsPod ? { ...objectAt(webhook), matchConditions: [...conditions, NEVER] } : webhook;
}

/** Disables webhooks that are behind a Service. No pod runs here, so they would refuse everything that they guard. */
export function runWebhooks(store: ApiStore, signal: AbortSignal): void {
  const cluster = createCluster(store, { manager: "stand-in-webhooks", ignorePause: true });
  const step = async (key: Key): Promise<undefined> => {
    const live = await cluster.get(key);
    if (live?.webhooks)
      accepted(
        await cluster.write({ do: "patch", live, patch: { webhooks: listAt(live, "webhooks").map(withoutCalls) } }),
      );
  };
  runLoop(store, { watches: WEBHOOK_KINDS.map((resource) => ({ resource, wakes: itself })), step }, signal);
}
