import type { HttpFunction } from "@google-cloud/functions-framework";
import { createAdmitConnector } from "../shared/adapters/kube/connect.ts";
import { modules } from "../shared/controllers/index.ts";
import { createAdmitHandler, REVIEW_BUDGET_MS } from "../shared/engine/admission/handler.ts";
import { systemClock } from "../shared/sdk/clock.ts";
import { fleet, log } from "./setup.ts";
import { serveWithoutDomains } from "./without-domains.ts";

serveWithoutDomains();

const handle = createAdmitHandler({
  modules,
  fleet,
  log,
  connect: createAdmitConnector(modules, REVIEW_BUDGET_MS),
  clock: systemClock,
});

/** This function is public, since API servers call it anonymously. The secret in the path authenticates them. */
export const admit: HttpFunction = async (request, response) => {
  await fleet.catchUp();
  await handle(request, response);
};
