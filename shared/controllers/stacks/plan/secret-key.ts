import { isKind, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { digestKeyIn, digestWith, type KeyedDigest, newDigestKey } from "../../../sdk/digest-key.ts";
import type { Wanted } from "../render/compose.ts";
import { isUnrendered } from "../render/hooks.ts";

// Reads or creates the key for the digests of a Stack's Secrets. A keyed digest does not reveal their values.

/**
 * `unstored` is a new key that the cluster refused to store. It is retried with the change, which may raise a quota.
 */
export type SecretKey = { keyed: KeyedDigest; secrets: string | undefined; unstored?: Manifest };

export const secretsAmong = (wanted: readonly Wanted[]): Manifest[] =>
  wanted.map(({ object }) => object).filter((object) => isKind(object, kinds.Secret) && !isUnrendered(object));

/** A Stack that has no Secret needs no key, and nothing is read for it. */
export async function secretKeyFor(wanted: readonly Wanted[], namespace: string, pass: Pass): Promise<SecretKey> {
  const secrets = secretsAmong(wanted);
  if (secrets.length === 0) return { keyed: () => "", secrets: undefined };
  const key = digestKeyIn(namespace);
  const object = newDigestKey(key, pass.random);
  const stored = (await pass.cluster.get(key)) ?? (await pass.cluster.write({ do: "create", object })).live;
  const keyed = digestWith(stored ?? object);
  return stored ? { keyed, secrets: keyed(secrets) } : { keyed, secrets: undefined, unstored: object };
}
