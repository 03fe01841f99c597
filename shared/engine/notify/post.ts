import { createHmac } from "node:crypto";
import { messageOf } from "../../core/values/errors.ts";
import { stringify } from "../../core/values/json.ts";
import { hostsReason, Throttled } from "../../sdk/answers.ts";
import { addressFault, isGitHost, type Receiver } from "../../sdk/news.ts";
import type { Outside, OutsideResponse, Requester } from "../../sdk/outside.ts";
import { apiOf, postStatuses } from "./commit-status.ts";
import { FORMATS, type Notification } from "./formats.ts";

export const POST_TIMEOUT_MS = 10_000;

/** These statuses mean that the receiver will never accept the message. It is dropped, so that later ones can go. */
const REFUSALS = [400, 410, 413, 415, 422];

/** From a chat, 403 and 404 mean that the URL was revoked. A webhook may return them briefly during a deployment. */
const CHAT_REFUSALS = [...REFUSALS, 403, 404];

/** `cause` names neither the address nor its host. */
export type Posted = { result: "sent" } | { result: "refused" | "failed"; cause: string; retryAfterMs?: number };

function postedBy(answer: Pick<OutsideResponse, "status" | "words" | "retryAfterMs">, { type }: Receiver): Posted {
  const { status, retryAfterMs } = answer;
  if (status >= 200 && status < 300) return { result: "sent" };
  const isLasting = (type === "webhook" || isGitHost(type) ? REFUSALS : CHAT_REFUSALS).includes(status);
  const cause = `it answered with status ${status}${hostsReason(answer)}`;
  return { result: isLasting && retryAfterMs === undefined ? "refused" : "failed", cause, retryAfterMs };
}

export async function post(receiver: Receiver, notification: Notification, outside: Outside): Promise<Posted> {
  const { type } = receiver;
  const read = async (path: string | undefined): Promise<string | undefined> => path && outside.fileToken(path);
  let host: string | undefined;
  try {
    const url = receiver.url ?? (await read(receiver.urlFile)) ?? "";
    const fault = addressFault(type, url);
    if (fault) return { result: "failed", cause: `the address in urlFile ${fault}` };
    const address = new URL(isGitHost(type) ? apiOf(receiver) : url);
    host = address.host;
    // All requests for a message share one timeout, so that they end before the sender's claim on the outbox expires.
    const endsAt = Date.now() + POST_TIMEOUT_MS;
    const request: Requester = (call) =>
      outside.request({
        ...call,
        hosts: [address.host],
        followsNoRedirect: true,
        timeoutMs: Math.max(endsAt - Date.now(), 1),
      });
    const secret = await read(receiver.secretFile);
    if (isGitHost(type)) return postedBy(await postStatuses(receiver, notification, secret ?? "", request), receiver);

    const body = stringify(FORMATS[type].body(notification));
    const authorization = await read(receiver.authorizationFile);
    const credentials = {
      ...(secret && { "x-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` }),
      ...(authorization && { authorization }),
    };
    const headers = { "content-type": FORMATS[type].contentType };
    const secrets = [host, ...address.pathname.split("/"), ...address.searchParams.values()].filter(
      ({ length }) => length > 4,
    );
    return postedBy(
      await request({ url, method: "POST", headers, credentials, body, secrets, maxBytes: 2 ** 20 }),
      receiver,
    );
  } catch (error) {
    const cause = host ? messageOf(error).replaceAll(host, "the receiver") : messageOf(error);
    return { result: "failed", cause, retryAfterMs: error instanceof Throttled ? error.retryAfterMs : undefined };
  }
}
