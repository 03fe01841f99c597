import { createPrivateKey, sign } from "node:crypto";
import * as z from "zod";
import { describe, type Live } from "../../../core/objects/object.ts";
import { keysOf } from "../../../core/objects/package.ts";
import type { Unwrap, WrappedKeys } from "../../../core/sops/decrypt.ts";
import { InputError } from "../../../core/values/errors.ts";
import { Expiring } from "../../../core/values/expiring.ts";
import { digest, parseJson, stringify } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import { decodeText } from "../../../core/values/yaml.ts";
import { succeeded } from "../../../sdk/answers.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import type { Outside } from "../../../sdk/outside.ts";
import { KMS_HOST, KMS_KEY } from "../names.ts";

// Opens the data key of a SOPS file, with age or Cloud KMS. The Secret's keys are named as Flux names them.

export type Keyring = {
  secret: Live | undefined;
  /** The keys of Cloud KMS that wakeline's own identity may use for this Stack. */
  ambient: readonly string[];
  outside: Outside;
  now: Date;
};

const ACCOUNT_FILE = "sops.gcp-kms";
const isKeyFile = (name: string): boolean => name === ACCOUNT_FILE || name.endsWith(".agekey");
const MOST_IDENTITIES = 100;

/** How long a data key is cached, so that each reconcile need not call KMS. A revoked right lasts this much longer. */
const REMEMBERED_MS = 10 * 60_000;
const dataKeys = new Expiring<Uint8Array>();

const accountSchema = z.object({ client_email: z.string(), private_key: z.string(), private_key_id: z.string() });
const decryptedSchema = z.object({ plaintext: z.base64() });

function filesIn(secret: Live | undefined, isWanted: (name: string) => boolean): string[] {
  return (secret ? keysOf(secret) : []).flatMap(([name, bytes]) =>
    isWanted(name) ? decodeText(bytes, `the key ${name}`) : [],
  );
}

async function unwrapWithAge(wrapped: WrappedKeys["age"], secret: Live | undefined): Promise<Uint8Array | undefined> {
  const lines = filesIn(secret, (name) => name.endsWith(".agekey")).flatMap((text) => text.split("\n"));
  const identities = lines.map((line) => line.trim()).filter((line) => line.startsWith("AGE-SECRET-KEY-"));
  if (wrapped.length === 0 || identities.length === 0) return undefined;
  const { armor, Decrypter, identityToRecipient } = await import("age-encryption");
  for (const identity of identities.slice(0, MOST_IDENTITIES)) {
    // Ignore the error, since the library's message may quote the key.
    const own = await identityToRecipient(identity).catch(() => undefined);
    for (const { enc } of wrapped.filter(({ recipient }) => recipient.trim() === own)) {
      const decrypter = new Decrypter();
      decrypter.addIdentity(identity);
      const key = await (async () => decrypter.decrypt(armor.decode(enc.trim())))().catch(() => undefined);
      if (key) return key;
    }
  }
  return undefined;
}

/** A self-signed token for a service account. Google's APIs accept it, so no URL from the key file is ever called. */
function accountToken(file: string, now: Date): string {
  const seconds = Math.floor(now.getTime() / 1000);
  try {
    const { client_email: email, private_key: key, private_key_id: kid } = accountSchema.parse(parseJson(file));
    const claims = { iss: email, sub: email, aud: `https://${KMS_HOST}/`, iat: seconds, exp: seconds + 3600 };
    const signed = [{ alg: "RS256", typ: "JWT", kid }, claims]
      .map((part) => Buffer.from(stringify(part)).toString("base64url"))
      .join(".");
    return `${signed}.${sign("sha256", Buffer.from(signed), createPrivateKey(key)).toString("base64url")}`;
  } catch {
    throw new InputError(`spec.decryption.secret: ${ACCOUNT_FILE} is not the key file of a service account`);
  }
}

async function unwrapWithKms(wrapped: WrappedKeys["gcp_kms"], keyring: Keyring): Promise<Uint8Array | undefined> {
  const { secret, ambient, outside, now } = keyring;
  const [account] = filesIn(secret, (name) => name === ACCOUNT_FILE);
  let refusal: PassFailure | undefined;
  for (const { resource_id: name, enc } of wrapped) {
    if (!KMS_KEY.test(name) || !(account || ambient.includes(name))) continue;
    try {
      const token = account ? accountToken(account, now) : await outside.googleToken();
      const response = await outside.request({
        url: `https://${KMS_HOST}/v1/${name}:decrypt`,
        hosts: [KMS_HOST],
        method: "POST",
        headers: { "content-type": "application/json" },
        credentials: { authorization: `Bearer ${token}` },
        body: stringify({ ciphertext: enc }),
        maxBytes: 65_536,
        isRead: true,
      });
      const { body } = succeeded(response, `the key ${name}`);
      const answer = decryptedSchema.safeParse(parseJson(body.toString())).data;
      if (answer) return Buffer.from(answer.plaintext, "base64");
    } catch (error) {
      // Try the next key. The file may also be encrypted for another cluster's key, which is listed first.
      if (!(error instanceof PassFailure)) throw error;
      refusal = error;
    }
  }
  if (refusal) throw refusal;
  return undefined;
}

function missingKey({ age, gcp_kms: kms }: WrappedKeys, place: string, { secret }: Keyring): InputError {
  const names = [...age.map(({ recipient }) => recipient), ...kms.map(({ resource_id: name }) => name)];
  if (names.length === 0)
    return new InputError(`${place}: it is encrypted with neither age nor Cloud KMS, and no other is supported`);
  const holders = [
    secret ? describe(secret) : "spec.decryption.secret",
    ...(kms.length > 0 ? ["kmsKeys in the fleet file"] : []),
  ];
  return new InputError(
    `${place}: it is encrypted for ${summarize(names)}, and no such key is in ${holders.join(" or ")}`,
  );
}

export function unwrapWith(keyring: Keyring): Unwrap {
  return async (wrapped, place) => {
    // The cache key includes the credentials, so another Stack gets the entry only if it has the same ones.
    const id = digest([wrapped, filesIn(keyring.secret, isKeyFile), [...keyring.ambient]], 64);
    const known = dataKeys.get(id);
    if (known) return known;
    const key = (await unwrapWithAge(wrapped.age, keyring.secret)) ?? (await unwrapWithKms(wrapped.gcp_kms, keyring));
    if (!key) throw missingKey(wrapped, place, keyring);
    return dataKeys.set(id, key, REMEMBERED_MS);
  };
}
