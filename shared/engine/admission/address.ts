import { createHash, timingSafeEqual } from "node:crypto";
import { InputError } from "../../core/values/errors.ts";
import type { Member } from "../../sdk/member.ts";

/** The name of a cluster's mutating and of its validating webhook configuration. */
export const CONFIGURATION_NAME = "wakeline";

/** The hook that only validates. No module's webhook may take this name. */
export const VALIDATE_HOOK = "validate";

export const hookPath = (cluster: string, secret: string, hook: string): string => `/${cluster}/${secret}/${hook}`;

/** The URL that the API server calls. It uses the first secret, so put the new secret first when rotating. */
export function hookUrl(baseUrl: string, { name, admissionSecrets: [secret] }: Member, hook: string): string {
  if (secret === undefined) throw new InputError(`cluster ${name} has no admissionSecrets in the fleet file`);
  if (!/^https:\/\/[^/?#@\s]+(\/[^?#\s]*)?$/.test(baseUrl)) {
    throw new InputError("the admit function's URL must start with https:// and have no query, fragment or user");
  }
  return `${baseUrl.replace(/\/+$/, "")}${hookPath(name, secret, hook)}`;
}

/** Secrets are compared by digest. `timingSafeEqual` needs equal lengths, and this also hides the secret's length. */
const fingerprint = (text: string): Buffer => createHash("sha256").update(text).digest();

export type Caller = { member: Member; hook: string };

/** Authenticates the caller from the last three segments of the path. A proxy may have added a prefix before them. */
export function identify(path: string, members: readonly Member[]): Caller | undefined {
  const [cluster, secret = "", hook = ""] = path.split("/").slice(-3);
  const member = members.find(({ name }) => name === cluster);
  const given = fingerprint(secret);
  const matches = (member?.admissionSecrets ?? []).map((valid) => timingSafeEqual(fingerprint(valid), given));
  return member && matches.includes(true) ? { member, hook } : undefined;
}
