import { createHmac } from "node:crypto";
import { hostnameOf, portOf } from "../../../core/values/hosts.ts";

/** `key` is in base64. */
export type HostKey = { type: string; key: string };

function fitsPattern(pattern: string, name: string): boolean {
  // `fits[n]` says whether the pattern so far matches the first n characters of the name.
  let fits = [true, ...Array.from(name, () => false)];
  for (const sign of pattern) {
    const first = fits.indexOf(true);
    if (first < 0) return false;
    fits = fits.map((_, length, before) =>
      sign === "*" ? length >= first : before[length - 1] === true && (sign === "?" || sign === name[length - 1]),
    );
  }
  return fits[name.length] === true;
}

function namesHost(field: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|(.+)$/.exec(field) ?? [];
  if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
  const fitting = field.split(",").filter((pattern) => fitsPattern(pattern.toLowerCase().replace(/^!/, ""), name));
  return fitting.length > 0 && !fitting.some((pattern) => pattern.startsWith("!"));
}

/** The keys that an OpenSSH `known_hosts` file has for the URL's host and port, less those that it revokes. */
export function knownKeys(knownHosts: string, url: URL): HostKey[] {
  const withPort = `[${hostnameOf(url)}]:${portOf(url)}`;
  const names = portOf(url) === 22 ? [hostnameOf(url), withPort] : [withPort];
  const lines = knownHosts.split("\n").map((line) => line.trim().split(/\s+/));
  const revoked = lines.flatMap(([marker, , , key]) => (marker === "@revoked" ? [key] : []));
  return lines.flatMap(([hosts = "", type = "", key]) =>
    key && !/^[#@]/.test(hosts) && !revoked.includes(key) && names.some((name) => namesHost(hosts, name))
      ? [{ type, key }]
      : [],
  );
}
