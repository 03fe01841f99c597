import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { connectPubSub } from "../../shared/adapters/pubsub/publisher.ts";
import { modules } from "../../shared/controllers/index.ts";
import { TRIGGERS, triggerSubscription, triggersOf } from "../../shared/controllers/restarts/triggers.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { parseJson } from "../../shared/core/values/json.ts";
import { parse } from "../../shared/core/values/validation.ts";
import { readFleet } from "../../shared/engine/fleet-file/source.ts";
import { systemClock, within } from "../../shared/sdk/clock.ts";
import { guardThisProcess, localEnvironment } from "./environment.ts";
import { writePrivate } from "./kubeconfig.ts";

// Publishes outside events in the emulator, such as the notifications that Secret Manager sends to a topic.

const FILE = "events.json";
const ALREADY_EXISTS = 6;

const endpointsSchema = z.object({
  address: z.string(),
  project: z.string(),
  functions: z.record(z.string(), z.string()),
});

/** Lets another process publish. The file is private, since the functions' addresses hold their token. */
export async function saveEndpoints(dir: string, endpoints: z.infer<typeof endpointsSchema>): Promise<void> {
  await writePrivate(join(dir, FILE), JSON.stringify(endpoints));
}

function unlessExists(error: { code?: number }): void {
  if (error.code !== ALREADY_EXISTS) throw error;
}

const topicId = (topic: string): string => topic.slice(topic.lastIndexOf("/") + 1);

export type OutsideEvent = { topic: string; data: string; attributes: Record<string, string> };

/** Subscribes the fleet file's triggers to the topic, as Terraform would, and publishes. Returns the message's id. */
export async function publishEvent(dir: string, { topic, data, attributes }: OutsideEvent): Promise<string> {
  const saved = await readFile(join(dir, FILE), "utf8").catch(() => {
    throw new InputError(`${dir} is not the folder of a running emulator: start wakeline dev, or give --dir`);
  });
  const { address, project, functions } = parse(endpointsSchema, parseJson(saved), FILE);
  const fleetFile = join(dir, "fleet.yaml");
  const triggers = triggersOf(readFleet(fleetFile, modules)).filter(
    (trigger) => topicId(trigger.topic) === topicId(topic),
  );
  if (triggers.length === 0) throw new InputError(`${fleetFile} has no entry in ${TRIGGERS} for the topic ${topic}`);
  guardThisProcess();
  const pubsub = await connectPubSub(localEnvironment({}, { address, project }));
  const late = (): Error => new InputError(`the emulator of ${dir} does not answer: is wakeline dev running?`);
  const publish = async (): Promise<string> => {
    await pubsub.createTopic(topicId(topic)).catch(unlessExists);
    for (const { name, filter } of triggers) {
      const options = {
        filter,
        pushConfig: { pushEndpoint: functions.restart },
        retryPolicy: { minimumBackoff: { seconds: 1 } },
      };
      await pubsub.createSubscription(topicId(topic), triggerSubscription(name), options).catch(unlessExists);
    }
    return pubsub.topic(topicId(topic)).publishMessage({ data: Buffer.from(data), attributes });
  };
  return within(systemClock, 10_000, publish(), late).finally(() => pubsub.close());
}
