import type { HttpFunction } from "@google-cloud/functions-framework";
import { createConnector } from "../shared/adapters/kube/connect.ts";
import { connectPubSub, createPublisher } from "../shared/adapters/pubsub/publisher.ts";
import { modules } from "../shared/controllers/index.ts";
import { parseRegistryEvent } from "../shared/controllers/sources/events/artifact-registry.ts";
import { LIST_TIMEOUT_MS, wakeSources } from "../shared/controllers/sources/events/waking.ts";
import { InputError, messageOf } from "../shared/core/values/errors.ts";
import { fleet, log } from "./setup.ts";

const open = createConnector(modules, LIST_TIMEOUT_MS);
const publish = createPublisher(() => connectPubSub(process.env));

/** Handles Artifact Registry's push events. Only an internal failure is nacked, since a nack slows all other events. */
export const gcr: HttpFunction = async (request, response) => {
  try {
    const push = parseRegistryEvent(request.body);
    const clusters = await wakeSources(push, { fleet: fleet(), open, publish });
    const severity = clusters.some(({ error }) => error) ? "WARNING" : "INFO";
    log(severity, "registry event", { repository: push.repositories[0], clusters });
    response.status(204).end();
  } catch (error) {
    const isDropped = error instanceof InputError;
    log(isDropped ? "WARNING" : "ERROR", `registry event ${isDropped ? "dropped" : "failed"}`, {
      error: messageOf(error),
    });
    response.status(isDropped ? 204 : 503).end();
  }
};
