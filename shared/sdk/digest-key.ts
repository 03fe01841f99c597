import { createHmac } from "node:crypto";
import { describe, isKind, type Key, keyFor, type Manifest } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { digest, type Json, textAt } from "../core/values/json.ts";
import type { Random } from "./contract.ts";
import { PassFailure } from "./failures.ts";

// Keyed digests of secret values. Anyone who can read a plain digest can test guesses against it. These digests are
// HMACs with a random key, which is kept in a Secret of its own.

const KEY_BYTES = 32;

const NAMESPACE_KEY_NAME = "wakeline-digest-key";

export type KeyedDigest = (value: Json, length?: number) => string;

/** The Secret that holds a namespace's key. It is in that namespace, so that a backup of the namespace includes it. */
export const digestKeyIn = (namespace: string | undefined): Key => keyFor(kinds.Secret, namespace, NAMESPACE_KEY_NAME);

export const isDigestKey = (object: Manifest): boolean =>
  isKind(object, kinds.Secret) && object.metadata.name === NAMESPACE_KEY_NAME;

export const keyedDigest =
  (key: Uint8Array): KeyedDigest =>
  (value, length = 20) =>
    createHmac("sha256", key).update(digest(value, 64)).digest("hex").slice(0, length);

export function digestWith(secret: Manifest): KeyedDigest {
  const key = Buffer.from(textAt(secret, "data", "key") ?? "", "base64");
  if (key.length >= KEY_BYTES) return keyedDigest(key);
  const message = `${describe(secret)} has no key of ${KEY_BYTES} bytes; delete it, and a new one is made`;
  throw new PassFailure({ reason: "KeyUnusable", message, stalled: true });
}

export function newDigestKey({ name, namespace }: Key, random: Random): Manifest {
  const data = { key: Buffer.from(random(KEY_BYTES)).toString("base64") };
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, immutable: true, data };
}
