import { digest } from "../values/json.ts";
import type { FieldError } from "../values/validation.ts";
import type { Manifest } from "./object.ts";

const NAME_LIMIT = 63;

/** `base-suffix` as a valid name. A base that must be changed to fit gains a digest, so that names stay distinct. */
export function derivedName(base: string, suffix: string): string {
  const room = NAME_LIMIT - suffix.length - 1;
  if (base.length <= room && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(base)) return `${base}-${suffix}`;
  const readable = base
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, room - 9)
    .replace(/^-|-$/g, "");
  return [readable, digest(base, 8), suffix].filter(Boolean).join("-");
}

/** The user name of a service account. */
export const accountUser = (namespace: string, name: string): string => `system:serviceaccount:${namespace}:${name}`;

/** Checks that an object's name is short enough to be used as a label value. */
export function labelNameErrors({ metadata: { name = "" } }: Manifest): FieldError[] {
  const message = `Too long: must be at most ${NAME_LIMIT} characters, since it becomes a label value`;
  return name.length > NAME_LIMIT ? [{ path: ["metadata", "name"], message }] : [];
}
