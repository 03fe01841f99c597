import { createPrivateKey, randomBytes, X509Certificate } from "node:crypto";
import { mergePatch } from "../core/merge/merge-patch.ts";
import { describe, keyFor, type Live } from "../core/objects/object.ts";
import { isObject, type Json, listAt, textAt } from "../core/values/json.ts";
import { CONFIGURATION_NAME, hookPath } from "../engine/admission/address.ts";
import { CONFIGURATION_KINDS, encodeBundle } from "../engine/admission/ca-bundle.ts";
import type { Cluster } from "../sdk/contract.ts";
import { accepted, rerunIfStale } from "../sdk/failures.ts";
import { CERTIFICATE_KEY, isStandalonePart, partMetadata, SERVICE_HOST, WEBHOOK_SUFFIX } from "./names.ts";

// A standalone installation's certificate, and the secret in its webhooks' paths. Both are kept in a Secret, which all
// replicas share, so the manifests hold nothing confidential.

export type OwnCertificate = {
  cert: string;
  key: string;
  /** The certificate's CA, and then the one before it, which another replica's certificate may still need. */
  bundle: string;
  pathSecret: string;
};

const FIELDS = { cert: "tls.crt", key: "tls.key", bundle: "ca.crt", pathSecret: "path-secret" } as const;

/** Renew when a third of the certificate's lifetime is left. */
const RENEW_BEFORE_MS = 120 * 24 * 3_600_000;

/** The secret is lower-case hex, because each segment of a webhook's Service path must be a valid DNS name. */
const isPathSecret = (text: string): boolean => /^[0-9a-f]{48}$/.test(text);

function stored(secret: Live | undefined): OwnCertificate {
  const read = (field: string): string => Buffer.from(textAt(secret, "data", field) ?? "", "base64").toString();
  return {
    cert: read(FIELDS.cert),
    key: read(FIELDS.key),
    bundle: read(FIELDS.bundle),
    pathSecret: read(FIELDS.pathSecret),
  };
}

function isGood({ cert, key, bundle, pathSecret }: OwnCertificate, now: Date): boolean {
  try {
    const leaf = new X509Certificate(cert);
    const isWhole = leaf.checkPrivateKey(createPrivateKey(key)) && leaf.verify(new X509Certificate(bundle).publicKey);
    return isWhole && isPathSecret(pathSecret) && Date.parse(leaf.validTo) - now.getTime() > RENEW_BEFORE_MS;
  } catch {
    return false;
  }
}

async function renewed(old: OwnCertificate, now: Date): Promise<OwnCertificate> {
  const { createAuthority } = await import("../adapters/pki/authority.ts");
  // Give each CA a unique name, because two of the same name in a bundle confuse some verifiers.
  const authority = await createAuthority(`wakeline-ca-${now.getTime()}`, now);
  const [previous = ""] = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n/.exec(old.bundle) ?? [];
  return {
    ...(await authority.issue(SERVICE_HOST, { type: "dns", value: SERVICE_HOST })),
    bundle: authority.cert + previous,
    pathSecret: isPathSecret(old.pathSecret) ? old.pathSecret : randomBytes(24).toString("hex"),
  };
}

/** Reads the certificate, after making one if it is missing, broken or old. Of two replicas that race, one wins. */
export function ensureCertificate(cluster: Cluster, now: Date): Promise<OwnCertificate> {
  return rerunIfStale(async () => {
    const live = await cluster.get(CERTIFICATE_KEY);
    if (live && !isStandalonePart(live)) throw new Error(`${describe(live)} is not ours, and we need its name`);
    const old = stored(live);
    if (isGood(old, now)) return old;
    const next = await renewed(old, now);
    const data = Object.fromEntries(
      Object.entries(FIELDS).map(([name, field]) => [field, btoa(next[name as keyof OwnCertificate])]),
    );
    const object = { apiVersion: "v1", kind: "Secret", metadata: partMetadata(CERTIFICATE_KEY), data };
    const written = accepted(
      await cluster.write(live ? { do: "patch", live, patch: { data } } : { do: "create", object }),
    );
    return written.result === "paused" ? old : next;
  });
}

/** Patches the CA and the secret path into the installation's webhooks. Returns whether anything changed. */
export async function completeWebhooks(cluster: Cluster, name: string, own: OwnCertificate): Promise<boolean> {
  const completed = (webhook: Json): Json => {
    const hook = textAt(webhook, "name") ?? "";
    if (!isObject(webhook) || !hook.endsWith(WEBHOOK_SUFFIX)) return webhook;
    const path = hookPath(name, own.pathSecret, hook.slice(0, -WEBHOOK_SUFFIX.length));
    return mergePatch(webhook, { clientConfig: { caBundle: encodeBundle(own.bundle), service: { path } } });
  };
  const complete = async (resource: (typeof CONFIGURATION_KINDS)[number]): Promise<boolean> => {
    const live = await cluster.get(keyFor(resource, undefined, CONFIGURATION_NAME));
    if (!live?.webhooks) return false;
    const patch = { webhooks: listAt(live, "webhooks").map(completed) };
    return accepted(await cluster.write({ do: "patch", live, patch, confidential: true })).result === "updated";
  };
  const results = await Promise.all(CONFIGURATION_KINDS.map((resource) => rerunIfStale(() => complete(resource))));
  return results.includes(true);
}
