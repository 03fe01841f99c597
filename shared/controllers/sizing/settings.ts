import * as z from "zod";
import { dnsLabelSchema } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";

const gate = z.boolean().default(false);

export const settingsSchema = z.strictObject({
  skipNamespaces: z
    .array(dnsLabelSchema)
    .default(["kube-system", SYSTEM_NAMESPACE])
    .describe("Pods here are never sized."),
  onlyNamespaces: z.array(dnsLabelSchema).min(1).optional().describe("If given, only pods here are sized."),
  recommendAll: z
    .boolean()
    .default(false)
    .describe("The recommender serves every autoscaler, not only those that name it."),
  featureGates: z
    .strictObject({
      InPlace: gate.describe("Allows the mode InPlace."),
      CPUStartupBoost: gate.describe(
        "Allows startupBoost to be stored. It is validated as upstream does, and not acted on.",
      ),
      PerVPAConfig: gate.describe("Allows evictAfterOOMSeconds and the recommender's tuning fields."),
    })
    .prefault({})
    .describe("Features that are off by default."),
});
export type Settings = z.infer<typeof settingsSchema>;

export const readSettings = (settings: JsonObject): Settings => parse(settingsSchema, settings, "modules.sizing");

/** The namespaces whose pods reach the webhook. */
export function sizedNamespaces(settings: JsonObject): { skip: readonly string[]; only?: readonly string[] } {
  const { skipNamespaces, onlyNamespaces } = readSettings(settings);
  return { skip: skipNamespaces, only: onlyNamespaces };
}
