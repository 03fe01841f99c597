import * as z from "zod";
import { modules } from "../shared/controllers/index.ts";
import { parse } from "../shared/core/values/validation.ts";
import { fleetMaxAgeMs } from "../shared/engine/fleet-file/max-age.ts";
import { type FollowedFleet, followFleet } from "../shared/engine/fleet-file/source.ts";
import { jsonLog } from "../shared/engine/log.ts";
import { systemClock } from "../shared/sdk/clock.ts";

export const log = jsonLog();

const { WAKELINE_FLEET } = parse(z.object({ WAKELINE_FLEET: z.string().min(1) }), { ...process.env }, "environment");

export const fleet: FollowedFleet = followFleet(WAKELINE_FLEET, modules, systemClock, log, {
  maxAgeMs: fleetMaxAgeMs(process.env),
});
