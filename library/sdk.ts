// What projects write their controllers with. It is kept for good.

export * as z from "zod";
export type { Observed, Wanted } from "../shared/sdk/project/declaration.ts";
export { defineKind } from "../shared/sdk/project/define-kind.ts";
export { type Config, defineConfig, defineModule } from "../shared/sdk/project/define-module.ts";
export { followKind } from "../shared/sdk/project/follow-kind.ts";
export * from "../shared/sdk/public.ts";
