import { createHash } from "node:crypto";
import { RE2JS } from "@bufbuild/re2";
import { bundleFromJSON } from "@sigstore/bundle";
import { TrustedRoot } from "@sigstore/protobuf-specs";
import seeds from "@sigstore/tuf/seeds.json" with { type: "json" };
import { toSignedEntity, toTrustMaterial, Verifier } from "@sigstore/verify";
import * as z from "zod";
import { InputError, messageOf } from "../../../core/values/errors.ts";
import { type Json, parseJson } from "../../../core/values/json.ts";
import { shorten } from "../../../core/values/text.ts";
import type { Identity } from "../schema.ts";

// Verifies sigstore's keyless signatures. All the proof is stored with the signature, so no sigstore service is called.

/** The trusted root of sigstore's public instance, as its library ships it. */
const publicRoot = (): string =>
  Buffer.from(seeds["https://tuf-repo-cdn.sigstore.dev"].targets["trusted_root.json"], "base64").toString();

const logEntrySchema = z.object({
  SignedEntryTimestamp: z.string(),
  Payload: z.object({ body: z.string(), integratedTime: z.int(), logIndex: z.int(), logID: z.string() }),
});

/** cosign's older format keeps the parts of a bundle in a layer's annotations. */
export function bundleOfAnnotations(
  annotations: Record<string, string>,
  signature: string,
  payload: Buffer,
): Json | undefined {
  const certificate = annotations["dev.sigstore.cosign/certificate"]?.replace(/-----[^-]+-----|\s/g, "");
  const entry = logEntrySchema.safeParse(parseJson(annotations["dev.sigstore.cosign/bundle"] ?? "")).data;
  if (!certificate || !entry) return undefined;
  const { body, integratedTime, logIndex, logID } = entry.Payload;
  const logged = {
    logIndex: String(logIndex),
    logId: { keyId: Buffer.from(logID, "hex").toString("base64") },
    kindVersion: { kind: "hashedrekord", version: "0.0.1" },
    integratedTime: String(integratedTime),
    inclusionPromise: { signedEntryTimestamp: entry.SignedEntryTimestamp },
    canonicalizedBody: body,
  };
  const messageDigest = { algorithm: "SHA2_256", digest: createHash("sha256").update(payload).digest("base64") };
  return {
    mediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1",
    verificationMaterial: {
      x509CertificateChain: { certificates: [{ rawBytes: certificate }] },
      tlogEntries: [logged],
    },
    messageSignature: { messageDigest, signature },
  };
}

function matcherOf(
  { issuer, subject, subjectPattern }: Identity,
  index: number,
): (signer: Partial<Identity>) => boolean {
  try {
    const pattern = subjectPattern === undefined ? undefined : RE2JS.compile(subjectPattern);
    return (signer) =>
      signer.issuer === issuer && (pattern?.testExact(signer.subject ?? "") ?? signer.subject === subject);
  } catch (cause) {
    throw new InputError(`spec.verify.keyless[${index}].subjectPattern: ${messageOf(cause)}`, { cause });
  }
}

/** Says why a bundle is not a valid signature by one of the identities, or gives `undefined` if it is one. */
export type KeylessCheck = (bundle: Json, payload?: Buffer) => string | undefined;

export function keylessCheck(identities: Identity[], trustedRoot = publicRoot()): KeylessCheck {
  const matchers = identities.map(matcherOf);
  let verifier: Verifier;
  try {
    verifier = new Verifier(toTrustMaterial(TrustedRoot.fromJSON(JSON.parse(trustedRoot))));
  } catch (cause) {
    throw new InputError("spec.verify.secret: trusted_root.json is not a trusted root of sigstore's", { cause });
  }
  return (bundle, payload) => {
    try {
      const { identity } = verifier.verify(toSignedEntity(bundleFromJSON(bundle), payload));
      const signer = { issuer: identity?.extensions?.issuer, subject: identity?.subjectAlternativeName };
      if (matchers.some((matches) => matches(signer))) return undefined;
      return shorten(`one is by ${signer.subject} of ${signer.issuer}`, 400);
    } catch (error) {
      return shorten(`one is not valid: ${messageOf(error)}`, 400);
    }
  };
}
