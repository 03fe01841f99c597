import type { HttpFunction } from "@google-cloud/functions-framework";
import { createConnector } from "../shared/adapters/kube/connect.ts";
import { modules } from "../shared/controllers/index.ts";
import { parseSchedulerCall, pickClusters, placeRequest, submit } from "../shared/controllers/restarts/request.ts";
import { parseTriggerPush, triggersOf } from "../shared/controllers/restarts/triggers.ts";
import { InputError } from "../shared/core/values/errors.ts";
import { createCluster } from "../shared/engine/write/executor.ts";
import { fleet, log } from "./setup.ts";

const connect = createConnector(modules);

/**
 * Called by Cloud Scheduler and by the triggers' subscriptions. They retry on any status but 2xx. That is harmless,
 * because a retry creates a Restart of the same name.
 */
export const restart: HttpFunction = async (request, response) => {
  const current = fleet({ fresh: true });
  const isPush = typeof request.body?.subscription === "string";
  try {
    const event = parseTriggerPush(request.body, triggersOf(current));
    const asked =
      event ??
      parseSchedulerCall(
        {
          body: request.rawBody ?? new Uint8Array(),
          jobName: request.get("x-cloudscheduler-jobname"),
          scheduleTime: request.get("x-cloudscheduler-scheduletime"),
        },
        new Date(),
      );
    const { home, object } = placeRequest(asked, current, new Date());
    const answer = await submit(home, object, (member) =>
      createCluster(connect(member), { manager: "wakeline-restart" }),
    );
    const clusters = pickClusters(current.members, asked.clusterSelector).map(({ name }) => ({
      cluster: name,
      ...answer,
    }));
    // If the cluster is paused, have an event or a multi-cluster request retried. A schedule will fire again anyway.
    const failed = answer.result === "failed" || (answer.result === "paused" && (event || clusters.length > 1));
    log(failed ? "ERROR" : "INFO", "restart requested", { name: object.metadata.name, clusters });
    response.status(failed ? 503 : 200).json({ name: object.metadata.name, clusters });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    log("ERROR", "restart request refused", { error: error.message });
    // Ack an invalid push. Otherwise Pub/Sub would redeliver it for three days, and slow the trigger's other messages.
    response.status(isPush ? 200 : 400).json({ error: error.message });
  }
};
