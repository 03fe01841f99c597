import { createPublicKey, type KeyObject, verify } from "node:crypto";
import * as z from "zod";
import { describe, type Live } from "../../../core/objects/object.ts";
import { InputError } from "../../../core/values/errors.ts";
import { entries, type Json, objectAt, parseJson, textAt } from "../../../core/values/json.ts";
import { remoteFailure } from "../../../sdk/answers.ts";
import { valueIn } from "../credentials.ts";
import type { VerifySpec } from "../schema.ts";
import type { KeylessCheck } from "./keyless.ts";
import type { Descriptor, Registry } from "./registry.ts";

// cosign's signatures, in both of its formats.

const SIGNATURE_ANNOTATION = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle";
const STATEMENT_TYPE = "application/vnd.in-toto+json";
/** Only this predicate counts as a signature. The same key may sign other statements, such as that a scan failed. */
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

/** Who may have signed. */
export type Signers = { keys: KeyObject[]; keyless?: KeylessCheck };

export async function signersOf({ keyless }: VerifySpec, secret: Live | undefined): Promise<Signers> {
  const keys = secret ? publicKeysIn(secret) : [];
  if (keyless)
    return {
      keys,
      keyless: (await import("./keyless.ts")).keylessCheck(keyless, valueIn(secret, "trusted_root.json")),
    };
  if (secret && keys.length === 0)
    throw new InputError(`spec.verify.secret: ${describe(secret)} has no key whose name ends in .pub`);
  return { keys };
}

function publicKeysIn(secret: Live): KeyObject[] {
  const place = `spec.verify.secret: ${describe(secret)}`;
  const named = entries(objectAt(secret, "data")).filter(([name]) => name.endsWith(".pub"));
  if (named.length > MOST_KEYS) throw new InputError(`${place} has more than the limit of ${MOST_KEYS} keys`);
  return named.map(([name, encoded]) => {
    try {
      return createPublicKey(Buffer.from(String(encoded), "base64").toString().trim());
    } catch {
      throw new InputError(`${place}: ${name} is not a public key in PEM`);
    }
  });
}

/** Tries several hashes. cosign 2 uses SHA-256 for every curve, and cosign 3 the hash that fits the curve. */
async function isSignedBy(key: KeyObject, data: Buffer, signature: Buffer): Promise<boolean> {
  if (key.asymmetricKeyType !== "ed25519")
    return ["sha256", "sha384", "sha512"].some((hash) => verify(hash, data, key, signature));
  if (verify(null, data, key, signature)) return true;
  // cosign 3 signs with the prehashed variant, which Node lacks.
  const { ed25519ph } = await import("@noble/curves/ed25519.js");
  const point = Buffer.from(key.export({ format: "jwk" }).x ?? "", "base64url");
  return signature.length === 64 && ed25519ph.verify(signature, data, point);
}

/** A signature whose payload names the right digest. Each of `values` may be a valid signature of `data`. */
type Signature = {
  data: Buffer;
  values: string[];
  keyless: () => Promise<[bundle: Json | undefined, payload?: Buffer]>;
};

async function* taggedSignatures(registry: Registry, digest: string): AsyncGenerator<Signature> {
  const manifest = await registry.manifest(`${digest.replace(":", "-")}.sig`);
  for (const layer of manifest?.layers?.slice(-MOST_SIGNATURES) ?? []) {
    const annotations = layer.annotations ?? {};
    const value = annotations[SIGNATURE_ANNOTATION];
    if (!value || layer.size > SIGNATURE_LIMIT_BYTES) continue;
    const data = await registry.blob(layer, SIGNATURE_LIMIT_BYTES);
    if (textAt(parseJson(data.toString()), "critical", "image", "docker-manifest-digest") !== digest) continue;
    const keyless: Signature["keyless"] = async () => [
      (await import("./keyless.ts")).bundleOfAnnotations(annotations, value, data),
      data,
    ];
    yield { data, values: [value], keyless };
  }
}

function signatureIn(bundle: Json | undefined, digest: string): Signature | undefined {
  const envelope = bundleSchema.safeParse(bundle).data?.dsseEnvelope;
  if (!envelope) return undefined;
  const payload = Buffer.from(envelope.payload, "base64");
  const statement = statementSchema.safeParse(parseJson(payload.toString())).data;
  if (!statement?.subject.some((subject) => `sha256:${subject.digest.sha256}` === digest)) return undefined;
  const preamble = `DSSEv1 ${STATEMENT_TYPE.length} ${STATEMENT_TYPE} ${payload.length} `;
  // Pass on only the envelope that was checked here, so that sigstore's library cannot verify another part instead.
  const { mediaType, verificationMaterial } = objectAt(bundle);
  return {
    data: Buffer.concat([Buffer.from(preamble), payload]),
    values: envelope.signatures.map(({ sig }) => sig),
    keyless: async () => [
      { mediaType, verificationMaterial, dsseEnvelope: { ...envelope, payload: payload.toString("base64") } },
    ],
  };
}

async function* bundledSignatures(registry: Registry, digest: string): AsyncGenerator<Signature> {
  const isBundle = ({ artifactType }: Descriptor): number => Number(artifactType?.startsWith(BUNDLE_TYPE) ?? false);
  for await (const listed of registry.referrers(digest)) {
    // Not every registry reports a referrer's type. So that type only sets the order, and the layer's type decides.
    const ordered = listed.toSorted((left, right) => isBundle(left) - isBundle(right));
    for (const referrer of ordered.slice(-MOST_SIGNATURES).reverse()) {
      const layer = (await registry.manifest(referrer.digest))?.layers?.[0];
      if (!layer?.mediaType.startsWith(BUNDLE_TYPE) || layer.size > SIGNATURE_LIMIT_BYTES) continue;
      const signature = signatureIn(parseJson((await registry.blob(layer, SIGNATURE_LIMIT_BYTES)).toString()), digest);
      if (signature) yield signature;
    }
  }
}

export async function checkSignature(
  registry: Registry,
  digest: string,
  keys: KeyObject[],
  keyless?: KeylessCheck,
): Promise<void> {
  let doubt: string | undefined;
  for (const signatures of [taggedSignatures, bundledSignatures]) {
    for await (const { data, values, ...signature } of signatures(registry, digest)) {
      for (const key of keys)
        for (const value of values) if (await isSignedBy(key, data, Buffer.from(value, "base64"))) return;
      const [bundle, payload] = keyless ? await signature.keyless() : [];
      if (!keyless || !bundle) continue;
      doubt = keyless(bundle, payload);
      if (doubt === undefined) return;
    }
  }
  const signers = [keys.length > 0 && "a key of spec.verify.secret", keyless && "an identity of spec.verify.keyless"];
  throw remoteFailure(
    "VerificationFailed",
    `${digest} has no signature by ${signers.filter(Boolean).join(" or ")}${doubt ? `; ${doubt}` : ""}`,
  );
}
