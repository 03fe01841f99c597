import * as z from "zod";
import { dnsLabelSchema } from "../core/objects/object.ts";

/** An entry of the fleet file's `inboundWebhooks`. It is served at `/hooks/<name>`. */
export const inboundWebhookSchema = z.strictObject({
  name: dnsLabelSchema.describe("A DNS label. The webhook is served at `/hooks/<name>`."),
  type: z.enum(["github", "gitlab", "gitea", "generic"]).describe("The sender's format."),
  secretFile: z.string().min(1).describe("A file with the secret that the sender has."),
  repositories: z
    .array(z.string().regex(/^[\w.:-]+(\/[^\s/]+)*$/, "must be host/path, with no scheme"))
    .min(1)
    .optional()
    .describe("Each `host/path` whose every push is sent here, with all beneath it. Their sources poll only hourly."),
  triggers: z
    .array(dnsLabelSchema)
    .optional()
    .describe("Under `serve all`, the restart triggers that its sender may fire, at `/hooks/<name>/<trigger>`."),
});

export type InboundWebhook = z.infer<typeof inboundWebhookSchema>;
