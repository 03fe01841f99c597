import * as z from "zod";
import { scalarTextSchema } from "../core/values/validation.ts";

const urlSchema = z.url({ protocol: /^https?$/, error: "must be an http or https URL", abort: true }).refine((text) => {
  const { username, password, search, hash } = new URL(text);
  return !(username || password || search || hash);
}, "must have no user, password, query or fragment");

/** A cluster's Prometheus, as the fleet file gives it. */
export const prometheusSchema = z
  .strictObject({
    url: urlSchema,
    tokenFile: z.string().min(1).optional(),
    googleCredentials: z.boolean().optional(),
    labels: z.record(z.string().regex(/^[a-zA-Z_]\w*$/, "must be a label's name"), scalarTextSchema).optional(),
  })
  .refine((given) => !(given.tokenFile && given.googleCredentials), "takes tokenFile or googleCredentials, not both")
  .refine((given) => !given.googleCredentials || /^https:/i.test(given.url), "googleCredentials needs an https url");

export type PrometheusSettings = z.infer<typeof prometheusSchema>;
