import type { Module } from "../runtime/module.ts";
import { brokerCells } from "./brokercells/module.ts";
import { configs } from "./configs/module.ts";
import { restarts } from "./restarts/module.ts";

import { sizing } from "./sizing/module.ts";

export const modules: readonly Module[] = [restarts, configs, brokerCells, sizing];
