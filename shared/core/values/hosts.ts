import * as z from "zod";

const SCHEMES = ["http:", "https:"];

export const hostSchema = z
  .string()
  .refine(
    (text) => /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(text) && URL.canParse(`https://${text}`),
    "must be host or host:port, with no scheme, path or wildcard",
  );

/** Whether `url` is at one of `hosts`. An entry without a port stands for the scheme's own port, and no other. */
export function isAtHost(url: URL, hosts: readonly string[]): boolean {
  return SCHEMES.includes(url.protocol) && hosts.some((host) => new URL(`${url.protocol}//${host}`).host === url.host);
}

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
