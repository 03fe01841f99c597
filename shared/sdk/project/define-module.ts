import * as z from "zod";
import { dnsLabelSchema } from "../../core/objects/object.ts";
import type { Module } from "../module.ts";
import { braked } from "./braked.ts";
import { functionSchema, refuseWrong, resourceSchema } from "./declaration.ts";

/** The part of a `Module` that projects may rely on. */
export type ModuleOptions = Pick<
  Module,
  "name" | "kinds" | "controllers" | "permissions" | "webhooks" | "settings" | "localSettings"
>;

const watchSchema = z.object({ resource: resourceSchema });

export const moduleSchema = z.object(
  {
    name: dnsLabelSchema,
    kinds: z.array(z.object({ resource: resourceSchema, reporting: z.object({}), load: functionSchema })).optional(),
    controllers: z.array(
      z.object({
        name: dnsLabelSchema,
        for: watchSchema,
        watches: z.array(watchSchema).optional(),
        load: functionSchema,
      }),
    ),
    permissions: functionSchema,
    webhooks: z
      .array(z.object({ name: dnsLabelSchema, resources: z.array(resourceSchema), load: functionSchema }))
      .optional(),
  },
  "must be a module, as defineKind, followKind or defineModule return it",
);

/** A module with the full contract: its controllers read and write for themselves. */
export function defineModule(options: ModuleOptions): Module {
  refuseWrong(moduleSchema, options, `defineModule(${options?.name ?? ""})`);
  const controllers = options.controllers.map((controller) => ({
    ...controller,
    load: async () => braked(controller.name, await controller.load()),
  }));
  return { ...options, controllers };
}

/** What a `wakeline.config.ts` exports by default. */
export type Config = { modules: readonly Module[] };

export const defineConfig = (config: Config): Config => config;
