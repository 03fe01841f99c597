import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import type { InboundWebhook } from "../../../sdk/inbound-webhooks.ts";

export type Call = { header: (name: string) => string | undefined; body: Buffer };

/** GitLab also signs the time, so that a recorded call can be replayed only for this long. */
const TOLERANCE_MS = 5 * 60_000;

const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();

/** A constant-time comparison. */
export const isSame = (given: string | undefined, wanted: string): boolean =>
  given !== undefined && timingSafeEqual(hashOf(given), hashOf(wanted));

function hasGitLabSignature({ header, body }: Call, secret: string, now: Date): boolean {
  const [id, time] = [header("webhook-id"), header("webhook-timestamp")];
  if (!secret.startsWith("whsec_") || !(Math.abs(now.getTime() - Number(time) * 1000) <= TOLERANCE_MS)) return false;
  const key = Buffer.from(secret.slice("whsec_".length), "base64");
  const wanted = `v1,${createHmac("sha256", key).update(`${id}.${time}.`).update(body).digest("base64")}`;
  return (header("webhook-signature") ?? "").split(" ").some((given) => isSame(given, wanted));
}

/** Whether the caller has the secret, by the signature scheme of this type of sender. */
export function isAuthentic(type: InboundWebhook["type"], call: Call, secret: string, now: Date): boolean {
  const { header, body } = call;
  const signature = createHmac("sha256", secret).update(body).digest("hex");
  switch (type) {
    case "github":
      return isSame(header("x-hub-signature-256"), `sha256=${signature}`);
    case "gitea":
      return isSame(header("x-gitea-signature") ?? header("x-forgejo-signature"), signature);
    case "gitlab":
      return hasGitLabSignature(call, secret, now) || isSame(header("x-gitlab-token"), secret);
    case "generic":
      // Registries cannot sign, but can send a fixed `authorization` header. Bitbucket signs in `x-hub-signature`.
      return (
        isSame(header("x-signature") ?? header("x-hub-signature"), `sha256=${signature}`) ||
        isSame(header("authorization")?.replace(/^bearer /i, ""), secret)
      );
  }
}
