import type { HttpFunction } from "@google-cloud/functions-framework";
import { createConnector } from "../shared/adapters/kube/connect.ts";
import { connectPubSub, createPublisher } from "../shared/adapters/pubsub/publisher.ts";
import { modules } from "../shared/controllers/index.ts";
import { formatRepository } from "../shared/controllers/sources/oci/reference.ts";
import { parseRegistryEvent, wakeSources } from "../shared/controllers/sources/registry-events.ts";
import { InputError } from "../shared/core/values/errors.ts";
import { fleet, log } from "./setup.ts";

const open = createConnector(modules);
const publish = createPublisher(() => connectPubSub(process.env));

/** Takes the pushes of Artifact Registry's topic. One that cannot be read is acked, since it would be no better next time. */
export const gcr: HttpFunction = async (request, response) => {
  const { members, settings } = fleet();
  try {
    const repository = parseRegistryEvent(request.body);
    const clusters = await wakeSources(repository, {
      members,
      sourceHosts: settings?.sourceHosts ?? [],
      open,
      publish,
    });
    const failed = clusters.some(({ error }) => error !== undefined);
    const concerned = clusters.filter(({ sources, error }) => sources > 0 || error);
    log(failed ? "ERROR" : "INFO", "registry event", { repository: formatRepository(repository), clusters: concerned });
    response.status(failed ? 503 : 204).end();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    log("WARNING", "registry event dropped", { error: error.message });
    response.status(204).end();
  }
};
