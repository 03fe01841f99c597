import type { Module } from "../sdk/module.ts";
import { readinessRegistry } from "../sdk/readiness.ts";
import { brokerCells } from "./brokercells/module.ts";
import { configConnector } from "./config-connector/module.ts";
import { configs } from "./configs/module.ts";
import { fleetModule } from "./fleet/module.ts";
import { gates } from "./gates/module.ts";
import { releases } from "./releases/module.ts";
import { reloads } from "./reloads/module.ts";
import { restarts } from "./restarts/module.ts";
import { sizing } from "./sizing/module.ts";
import { sources } from "./sources/module.ts";
import { stacks } from "./stacks/module.ts";

/** The modules whose kinds a FleetRollout can carry to other clusters. */
const carried: readonly Module[] = [stacks, configConnector, restarts, configs, brokerCells, sizing, releases, gates];

export const modules: readonly Module[] = [...carried, reloads, sources, fleetModule(carried)];

/** Whether an object is ready, for commands. Passes and the forwarder get the same registry from the engine. */
export const readinessOf = readinessRegistry(modules);
