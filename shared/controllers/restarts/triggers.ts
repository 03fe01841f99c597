import * as z from "zod";
import { derivedName } from "../../core/objects/names.ts";
import { dnsLabelSchema } from "../../core/objects/object.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { InputError } from "../../core/values/errors.ts";
import { digest } from "../../core/values/json.ts";
import { durationMs, parseDurationMs } from "../../core/values/time.ts";
import { REQUEST_TTL } from "./names.ts";
import { type RestartRequest, reachErrors, restartSpecSchema, spreadFields } from "./schema.ts";

// A trigger makes a Restart for each message of a Pub/Sub topic.

export const TRIGGERS = "restartTriggers";

/**
 * How long a cluster is waited for. An event does not recur, so this is as long as Pub/Sub would redeliver the message.
 */
const REDELIVERY_TIME = "72h";

const SUBSCRIPTION_PREFIX = "wakeline.trigger.";

/** The name of a trigger's subscription. Its dots keep it from clashing with any cluster's subscription. */
export const triggerSubscription = (name: string): string => SUBSCRIPTION_PREFIX + name;

export const triggerSchema = z
  .strictObject({
    name: dnsLabelSchema.describe("A DNS label. Its subscription is `wakeline.trigger.<name>`."),
    topic: z
      .string()
      .regex(
        /^(projects\/[^/]+\/topics\/)?[A-Za-z][-\w.~+%]{2,254}$/,
        "must be a topic's id, or projects/PROJECT/topics/ID",
      )
      .describe("The Pub/Sub topic whose every message causes a run."),
    filter: z.string().max(256).optional().describe("A Pub/Sub filter. A changed filter needs a new name."),
    clusterSelector: selectorSchema.describe("The clusters to restart in."),
    namespace: dnsLabelSchema.describe("The namespace of each cluster's Restart."),
    restart: restartSpecSchema.describe("The spec of each Restart."),
    waves: spreadFields.waves,
  })
  .superRefine(({ restart, namespace }, context) => {
    for (const { path, message } of reachErrors(restart, namespace, ["restart"]))
      context.addIssue({ code: "custom", path: [...path], message });
    if ((parseDurationMs(restart.ttlAfterFinished ?? REQUEST_TTL) ?? 0) >= durationMs(REQUEST_TTL)) return;
    const message = `must be at least ${REQUEST_TTL}: the Restart is what keeps a redelivered message from restarting again`;
    context.addIssue({ code: "custom", path: ["restart", "ttlAfterFinished"], message });
  })
  .describe("Which events restart what.");

export type Trigger = z.infer<typeof triggerSchema>;

export const triggersOf = (fleet: { lists?: Record<string, unknown[]> }): Trigger[] =>
  (fleet.lists?.[TRIGGERS] ?? []) as Trigger[];

/**
 * Only the fields that Pub/Sub sets are read. The publisher controls the data and attributes, so they decide nothing.
 */
const pushSchema = z.object({
  subscription: z.string().max(1024),
  message: z.object({ messageId: z.string().min(1).max(256), publishTime: z.string().max(64).optional() }),
});

/**
 * What a push request asks for. `undefined` if the body is no push. Every delivery of a message gives the same name.
 */
export function parseTriggerPush(body: unknown, triggers: Trigger[]): RestartRequest | undefined {
  const push = pushSchema.safeParse(body).data;
  if (!push) return undefined;
  const subscription = push.subscription.slice(push.subscription.lastIndexOf("/") + 1);
  const trigger = triggers.find(({ name }) => triggerSubscription(name) === subscription);
  if (!trigger) throw new InputError(`the fleet file has no entry in ${TRIGGERS} for the subscription ${subscription}`);
  const { name, namespace, clusterSelector, restart, waves } = trigger;
  const run = {
    name: derivedName(name, digest(push.message, 12)),
    cause: `trigger ${name}`,
    keepsWindows: true,
  } as const;
  return {
    ...run,
    namespace,
    clusterSelector,
    restart,
    waves,
    startingDeadline: REDELIVERY_TIME,
    waitsOutFreezes: true,
  };
}
