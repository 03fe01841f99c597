import { createPublicKey, type KeyObject, verify } from "node:crypto";
import * as z from "zod";
import { describe, type Live } from "../../../core/objects/object.ts";
import { InputError } from "../../../core/values/errors.ts";
import { entries, objectAt, parseJson, textAt } from "../../../core/values/json.ts";
import { remoteFailure } from "../remote.ts";
import type { Registry } from "./registry.ts";

// cosign's signatures with a key, in both of its formats. No transparency log is asked.

const SIGNATURE_ANNOTATION = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle";
const STATEMENT_TYPE = "application/vnd.in-toto+json";
/** The same key may sign other statements about an artifact, such as that it failed a scan. */
const SIGNED_PREDICATE = "https://sigstore.dev/cosign/sign/v1";

const MOST_SIGNATURES = 32;
const MOST_KEYS = 32;
const SIGNATURE_LIMIT_BYTES = 2 ** 20;

const bundleSchema = z.object({
  dsseEnvelope: z.object({
    payload: z.string(),
    payloadType: z.literal(STATEMENT_TYPE),
    signatures: z.array(z.object({ sig: z.string() })).max(MOST_SIGNATURES),
  }),
});
const statementSchema = z.object({
  predicateType: z.literal(SIGNED_PREDICATE),
  subject: z.array(z.object({ digest: z.object({ sha256: z.string() }) })),
});

export function publicKeysIn(secret: Live): KeyObject[] {
  const place = `spec.verify.secret: ${describe(secret)}`;
  const named = entries(objectAt(secret, "data")).filter(([name]) => name.endsWith(".pub"));
  if (named.length === 0) throw new InputError(`${place} has no key whose name ends in .pub`);
  if (named.length > MOST_KEYS) throw new InputError(`${place} has more than the limit of ${MOST_KEYS} keys`);
  return named.map(([name, encoded]) => {
    try {
      return createPublicKey(Buffer.from(String(encoded), "base64").toString().trim());
    } catch {
      throw new InputError(`${place}: ${name} is not a public key in PEM`);
    }
  });
}

/** cosign 2 hashes with SHA-256 whatever the curve, and cosign 3 with the hash that fits it. */
function isSignedBy(keys: KeyObject[], data: Buffer, signature: string): boolean {
  const hashesOf = (key: KeyObject): (string | null)[] =>
    key.asymmetricKeyType === "ed25519" ? [null] : ["sha256", "sha384", "sha512"];
  return keys.some((key) => hashesOf(key).some((hash) => verify(hash, data, key, Buffer.from(signature, "base64"))));
}

async function hasTaggedSignature(registry: Registry, digest: string, keys: KeyObject[]): Promise<boolean> {
  const manifest = await registry.manifest(`${digest.replace(":", "-")}.sig`);
  for (const layer of manifest?.layers?.slice(-MOST_SIGNATURES) ?? []) {
    const signature = layer.annotations?.[SIGNATURE_ANNOTATION];
    if (!signature || layer.size > SIGNATURE_LIMIT_BYTES) continue;
    const payload = await registry.blob(layer, SIGNATURE_LIMIT_BYTES);
    const signed = textAt(parseJson(payload.toString()), "critical", "image", "docker-manifest-digest");
    if (signed === digest && isSignedBy(keys, payload, signature)) return true;
  }
  return false;
}

function isValidBundle(bytes: Buffer, digest: string, keys: KeyObject[]): boolean {
  const envelope = bundleSchema.safeParse(parseJson(bytes.toString())).data?.dsseEnvelope;
  if (!envelope) return false;
  const payload = Buffer.from(envelope.payload, "base64");
  const statement = statementSchema.safeParse(parseJson(payload.toString())).data;
  const preamble = `DSSEv1 ${STATEMENT_TYPE.length} ${STATEMENT_TYPE} ${payload.length} `;
  const signed = Buffer.concat([Buffer.from(preamble), payload]);
  return (
    (statement?.subject.some((subject) => `sha256:${subject.digest.sha256}` === digest) ?? false) &&
    envelope.signatures.some(({ sig }) => isSignedBy(keys, signed, sig))
  );
}

async function hasBundle(registry: Registry, digest: string, keys: KeyObject[]): Promise<boolean> {
  for (const referrer of (await registry.referrers(digest)).slice(-MOST_SIGNATURES)) {
    // Not every registry passes on a referrer's own type, so the layer's decides.
    const layer = (await registry.manifest(referrer.digest))?.layers?.[0];
    if (!layer?.mediaType.startsWith(BUNDLE_TYPE) || layer.size > SIGNATURE_LIMIT_BYTES) continue;
    if (isValidBundle(await registry.blob(layer, SIGNATURE_LIMIT_BYTES), digest, keys)) return true;
  }
  return false;
}

export async function checkSignature(registry: Registry, digest: string, keys: KeyObject[]): Promise<void> {
  if ((await hasTaggedSignature(registry, digest, keys)) || (await hasBundle(registry, digest, keys))) return;
  throw remoteFailure("VerificationFailed", `${digest} has no signature by a key of spec.verify.secret`);
}
