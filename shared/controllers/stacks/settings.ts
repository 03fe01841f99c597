import * as z from "zod";
import { dnsLabelSchema } from "../../core/objects/object.ts";
import type { Member } from "../../sdk/member.ts";
import { KMS_KEY } from "./names.ts";

/** The module's entry in the fleet file. */
export const settingsSchema = z.strictObject({
  kmsKeys: z
    .array(
      z.strictObject({
        key: z
          .string()
          .regex(KMS_KEY, "must be projects/…/locations/…/keyRings/…/cryptoKeys/…")
          .describe("The key's full name."),
        namespaces: z.array(dnsLabelSchema).min(1).describe("The namespaces whose Stacks may use it."),
      }),
    )
    .max(100)
    .default([])
    .describe(
      "Keys of Cloud KMS that wakeline's own identity may use. Whoever may write a Stack in one of the namespaces can have any file decrypted that the key opens.",
    ),
});

/** The keys of Cloud KMS that wakeline's own identity may use for the Stacks of a namespace. */
export function kmsKeysFor({ modules }: Member, namespace: string): string[] {
  const { kmsKeys } = settingsSchema.parse(modules.stacks ?? {});
  return kmsKeys.flatMap(({ key, namespaces }) => (namespaces.includes(namespace) ? key : []));
}
