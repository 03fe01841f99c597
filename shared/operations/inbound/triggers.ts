import { createHash } from "node:crypto";
import { placeRequest, submit } from "../../controllers/restarts/request.ts";
import { parseTriggerPush, TRIGGERS, triggerSubscription, triggersOf } from "../../controllers/restarts/triggers.ts";
import type { Call } from "../../controllers/sources/events/senders.ts";
import { InputError } from "../../core/values/errors.ts";
import { parseJson, textAt } from "../../core/values/json.ts";
import type { FleetFile } from "../../engine/fleet-file/parse.ts";
import type { Log } from "../../engine/log.ts";
import type { Cluster } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Answer } from "./receiver.ts";

/** Headers that identify an event, and stay the same when it is redelivered. */
const ID_HEADERS = ["idempotency-key", "webhook-id", "ce-id", "x-github-delivery", "x-gitea-delivery"];

function eventIdOf({ header, body }: Call): string {
  const id = textAt(parseJson(body.toString()), "message", "messageId") ?? ID_HEADERS.map(header).find(Boolean);
  // Two events with no id and no body would count as one, and the second would be lost.
  if (id === undefined && body.length === 0) throw new InputError("the request needs an Idempotency-Key, or a body");
  return createHash("sha256")
    .update(id ?? body)
    .digest("hex");
}

export type Firing = { fleet: FleetFile; open: (member: Member) => Cluster; now: Date; log: Log };

/** Fires a restart trigger from a webhook call, as the `restart` function does from a Pub/Sub message. */
export async function fireTrigger(name: string, call: Call, { fleet, open, now, log }: Firing): Promise<Answer> {
  const triggers = triggersOf(fleet).filter((trigger) => trigger.name === name);
  const push = { subscription: triggerSubscription(name), message: { messageId: eventIdOf(call) } };
  const asked = triggers.length > 0 && parseTriggerPush(push, triggers);
  if (!asked) throw new InputError(`the fleet file has no ${name} in ${TRIGGERS}`);
  const { home, object } = placeRequest(asked, fleet, now);
  const { result, error } = await submit(home, object, open);
  const isDone = result === "created" || result === "exists";
  log(isDone ? "INFO" : "ERROR", "restart requested", {
    name: object.metadata.name,
    cluster: home.name,
    result,
    error,
  });
  return { status: isDone ? 200 : 503, body: { name: object.metadata.name, result } };
}
