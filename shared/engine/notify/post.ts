import { createHmac } from "node:crypto";
import { messageOf } from "../../core/values/errors.ts";
import { stringify } from "../../core/values/json.ts";
import { addressFault, type Receiver } from "../../sdk/news.ts";
import type { Outside } from "../../sdk/outside.ts";
import { FORMATS, type Notification } from "./formats.ts";

export const POST_TIMEOUT_MS = 10_000;

/** The receiver will never take this message, and later ones must not wait behind it. */
const REFUSALS = [400, 413, 415, 422];

/** `cause` names neither the address nor its host. */
export type Posted = { result: "sent" } | { result: "refused" | "failed"; cause: string };

export async function post(receiver: Receiver, notification: Notification, outside: Outside): Promise<Posted> {
  let host: string | undefined;
  try {
    const url = receiver.url ?? (await outside.fileToken(receiver.urlFile ?? ""));
    const fault = addressFault(receiver.type, url);
    if (fault) return { result: "failed", cause: `the address in urlFile ${fault}` };
    host = new URL(url).host;
    const format = FORMATS[receiver.type];
    const body = stringify(format.body(notification));
    const secret = receiver.secretFile && (await outside.fileToken(receiver.secretFile));
    const credentials = secret
      ? { "x-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` }
      : undefined;
    const headers = { "content-type": format.contentType };
    const request = { url, hosts: [host], headers, credentials, body, maxBytes: 2 ** 20, timeoutMs: POST_TIMEOUT_MS };
    const { status } = await outside.request({ ...request, method: "POST" });
    if (status >= 200 && status < 300) return { result: "sent" };
    return { result: REFUSALS.includes(status) ? "refused" : "failed", cause: `it answered with status ${status}` };
  } catch (error) {
    return { result: "failed", cause: host ? messageOf(error).replaceAll(host, "the receiver") : messageOf(error) };
  }
}
