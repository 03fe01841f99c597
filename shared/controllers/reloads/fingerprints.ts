import { idOf, type Live } from "../../core/objects/object.ts";
import type { Json } from "../../core/values/json.ts";
import type { Pass } from "../../sdk/contract.ts";
import { digestWith, type KeyedDigest, newDigestKey } from "../../sdk/digest-key.ts";
import { accepted } from "../../sdk/failures.ts";
import { FINGERPRINT_KEY } from "./names.ts";

/** A fingerprint is a keyed hash of an object's content. Without the key, nobody can use it to test a guess. */
export type Fingerprinter = { id: string; of: (input: Live, content: Json) => string };

export function fingerprinter(keyed: KeyedDigest): Fingerprinter {
  const hash = (value: Json): string => keyed(value, 24);
  // The object's name is part of the hash, so nobody can test a guessed value by putting it in another Secret.
  return { id: hash("id").slice(0, 8), of: (input, content) => hash([idOf(input), content]) };
}

/** Reads the cluster's key, and creates it if there is none. */
export async function readFingerprinter({ cluster, random }: Pass): Promise<Fingerprinter> {
  const create = async (): Promise<Live> =>
    accepted(await cluster.write({ do: "create", object: newDigestKey(FINGERPRINT_KEY, random) })).live as Live;
  return fingerprinter(digestWith((await cluster.get(FINGERPRINT_KEY)) ?? (await create())));
}
