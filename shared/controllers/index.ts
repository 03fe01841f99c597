import type { Module } from "../runtime/module.ts";
import { brokerCells } from "./brokercells/module.ts";

export const modules: readonly Module[] = [brokerCells];
