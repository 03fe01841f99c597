import * as z from "zod";
import { modules } from "../shared/controllers/index.ts";
import { parse } from "../shared/core/validation.ts";
import { systemClock } from "../shared/runtime/clock.ts";
import { type FleetSource, followFleet } from "../shared/runtime/fleet-source.ts";
import { jsonLog } from "../shared/runtime/log.ts";

export const log = jsonLog();

const { WAKELINE_FLEET } = parse(z.object({ WAKELINE_FLEET: z.string().min(1) }), { ...process.env }, "environment");

export const fleet: FleetSource = followFleet(WAKELINE_FLEET, modules, systemClock, log);
