import type { Module } from "../runtime/module.ts";
import { brokerCells } from "./brokercells/module.ts";
import { configConnector } from "./config-connector/module.ts";
import { configs } from "./configs/module.ts";
import { restarts } from "./restarts/module.ts";
import { sizing } from "./sizing/module.ts";
import { stacks } from "./stacks/module.ts";

export const modules: readonly Module[] = [stacks, configConnector, restarts, configs, brokerCells, sizing];
