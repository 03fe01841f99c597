import { randomBytes } from "node:crypto";
import type { HttpFunction } from "@google-cloud/functions-framework";
import { createConnector } from "../shared/adapters/kube/connect.ts";
import { createOutside } from "../shared/adapters/outside/outside.ts";
import { pushReceiver } from "../shared/adapters/pubsub/message.ts";
import { connectPubSub, createPublisher } from "../shared/adapters/pubsub/publisher.ts";
import { PASS_BUDGET_MS } from "../shared/adapters/pubsub/subscription.ts";
import { serviceRenderer } from "../shared/adapters/render/renderer.ts";
import { modules } from "../shared/controllers/index.ts";
import { createReconciler } from "../shared/engine/pass/reconciler.ts";
import { systemClock } from "../shared/sdk/clock.ts";
import { fleet, log } from "./setup.ts";
import { serveWithoutDomains } from "./without-domains.ts";

serveWithoutDomains();

const reconciler = createReconciler({
  modules,
  fleet,
  log,
  connect: createConnector(modules),
  connectForOrders: createConnector(modules),
  outside: createOutside(process.env, () => fleet().settings),
  renderer: serviceRenderer(process.env),
  publish: createPublisher(() => connectPubSub(process.env)),
  now: systemClock.now,
  random: randomBytes,
  budgetMs: PASS_BUDGET_MS,
});
const handle = pushReceiver(
  (delivery) =>
    fleet.catchUp(delivery.resync).then(
      () => reconciler(delivery),
      // Nack if the fleet file could not be reread, since a resync must not use the old one. The error is already
      // logged.
      () => "nack",
    ),
  log,
);

/** An HTTP function, because the framework's CloudEvent form drops the subscription's name. */
export const reconcile: HttpFunction = async (request, response) => {
  response.status((await handle(request.body)) === "ack" ? 204 : 503).end();
};
