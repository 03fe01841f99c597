import * as z from "zod";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { dnsLabelSchema } from "../../core/objects/object.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";

const gate = z.boolean().default(false);

export const settingsSchema = z.strictObject({
  skipNamespaces: z.array(dnsLabelSchema).default(["kube-system", SYSTEM_NAMESPACE]),
  onlyNamespaces: z.array(dnsLabelSchema).min(1).optional(),
  recommendAll: z.boolean().default(false),
  featureGates: z.strictObject({ InPlace: gate, CPUStartupBoost: gate, PerVPAConfig: gate }).prefault({}),
});
export type Settings = z.infer<typeof settingsSchema>;

export const readSettings = (settings: JsonObject): Settings => parse(settingsSchema, settings, "modules.sizing");

/** The namespaces whose pods reach the webhook. */
export function sizedNamespaces(settings: JsonObject): { skip: readonly string[]; only?: readonly string[] } {
  const { skipNamespaces, onlyNamespaces } = readSettings(settings);
  return { skip: skipNamespaces, only: onlyNamespaces };
}
