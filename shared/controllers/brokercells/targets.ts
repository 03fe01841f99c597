import { isTrue, type Live, objectAt, textAt } from "../../sdk/public.ts";
import type { Message } from "./targets-wire.ts";

const QUEUE_NAME_LIMIT = 255;

const state = (ready: boolean): number => Number(ready);

function queue(prefix: string, { metadata: { namespace, name, uid } }: Live, ready: boolean): Message {
  const queueName = `${`${prefix}_${namespace}_${name}`.slice(0, QUEUE_NAME_LIMIT - uid.length - 1)}_${uid}`;
  return { topic: queueName, subscription: queueName, state: state(ready) };
}

function target(trigger: Live): Message {
  const { uid, name, namespace } = trigger.metadata;
  const attributes = Object.entries(objectAt(trigger, "spec", "filter", "attributes"));
  return {
    id: uid,
    name,
    namespace,
    broker: textAt(trigger, "spec", "broker"),
    address: textAt(trigger, "status", "subscriberUri"),
    filter_attributes: attributes.map(([key, value]) => ({ key, value: String(value) })),
    retry_queue: queue("cre-tgr", trigger, false),
    state: state(isTrue(trigger.status, "Ready")),
  };
}

function broker(live: Live, triggers: Live[]): Message {
  const { uid, name, namespace } = live.metadata;
  return {
    id: uid,
    name,
    namespace,
    address: textAt(live, "status", "address", "url"),
    decouple_queue: queue(
      "cre-bkr",
      live,
      isTrue(live.status, "TopicReady") && isTrue(live.status, "SubscriptionReady"),
    ),
    targets: triggers.map((trigger) => ({ key: trigger.metadata.name, value: target(trigger) })),
    state: state(isTrue(live.status, "Ready")),
  };
}

/** The `TargetsConfig` message, by which the data plane routes events. */
export function routingTable(brokers: Live[], triggers: Live[]): Message {
  const byBroker = new Map<string, Live[]>();
  for (const trigger of triggers) {
    const name = trigger.metadata.labels?.["eventing.knative.dev/broker"];
    if (name === undefined || name !== textAt(trigger, "spec", "broker")) continue;
    const key = `${trigger.metadata.namespace}/${name}`;
    if (!byBroker.get(key)?.push(trigger)) byBroker.set(key, [trigger]);
  }
  const entry = (live: Live): Message => {
    const key = `${live.metadata.namespace}/${live.metadata.name}`;
    return { key, value: broker(live, byBroker.get(key) ?? []) };
  };
  return { brokers: brokers.map(entry) };
}
