import type { HttpFunction } from "@google-cloud/functions-framework";
import { modules } from "../shared/controllers/index.ts";
import { systemClock } from "../shared/runtime/clock.ts";
import { createAdmitConnector } from "../shared/runtime/kube/connect.ts";
import { createAdmitHandler, REVIEW_BUDGET_MS } from "../shared/runtime/webhook/handler.ts";
import { fleet, log } from "./setup.ts";

/** Public, since an API server calls anonymously: the secret in the path says who calls. */
export const admit: HttpFunction = createAdmitHandler({
  modules,
  fleet,
  log,
  connect: createAdmitConnector(modules, REVIEW_BUDGET_MS),
  clock: systemClock,
});
