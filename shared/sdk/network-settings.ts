import { X509Certificate } from "node:crypto";
import * as z from "zod";
import { hostPatternSchema } from "../core/values/hosts.ts";

// How services outside the clusters are reached. A cluster's own connection has its own CA and proxy.

export function areCertificates(text: string): boolean {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  try {
    return blocks.map((block) => new X509Certificate(block)).length > 0;
  } catch {
    return false;
  }
}

export const authoritySchema = z.string().refine(areCertificates, "must be certificates in PEM");

export const proxySchema = z.strictObject({
  url: z
    .string()
    .refine(
      (text) => /^https?:\/\/[^/@?#]+\/?$/.test(text) && URL.canParse(text),
      "must be http(s)://host:port; a login goes in loginFile",
    )
    .describe("Its address, as `http(s)://host:port`."),
  loginFile: z.string().min(1).optional().describe("A file that holds `user:password`."),
  hosts: z.array(hostPatternSchema).min(1).optional().describe("The hosts that it serves. Default: all."),
  except: z.array(hostPatternSchema).optional().describe("Hosts to leave out of those."),
});
export type ProxySettings = z.infer<typeof proxySchema>;

export type NetworkSettings = { certificateAuthorities?: readonly string[]; proxies?: readonly ProxySettings[] };

/** In PEM: extra CAs to trust, and a client certificate with its key. */
export type Tls = { ca?: string; cert?: string; key?: string };
