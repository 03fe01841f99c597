import type { IncomingMessage, ServerResponse } from "node:http";
import { parsePush } from "../../controllers/sources/events/payloads.ts";
import { type Call, isAuthentic, isSame } from "../../controllers/sources/events/senders.ts";
import { type Waking, wakeSources } from "../../controllers/sources/events/waking.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { FleetFile } from "../../engine/fleet-file/parse.ts";
import type { Log } from "../../engine/log.ts";
import type { Outside } from "../../sdk/outside.ts";

const BODY_LIMIT_BYTES = 5 * 2 ** 20;

export type Answer = { status: number; body: JsonObject };

export type ReceiverOptions = Omit<Waking, "fleet"> & {
  fleet: () => FleetFile;
  fileToken: Outside["fileToken"];
  now: () => Date;
  log: Log;
  /** Fires a restart trigger. Absent where the receiver may not write. */
  fire?: (trigger: string, call: Call) => Promise<Answer>;
};

/** The Functions Framework has read the body already. */
type Request = IncomingMessage & { rawBody?: Buffer };

const refusal = (status: number, error: string): Answer => ({ status, body: { error } });

async function bodyOf(request: Request): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  const unread = (): AsyncIterable<Buffer> => request.iterator({ destroyOnReturn: false });
  for await (const chunk of request.rawBody ? [request.rawBody] : unread()) {
    length += chunk.length;
    if (length > BODY_LIMIT_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function answer(request: Request, options: ReceiverOptions): Promise<Answer> {
  const { fire, log } = options;
  const [, name, trigger, query] = /^\/hooks\/([\w-]+)(?:\/([\w-]+))?\/?(?:\?(.*))?$/.exec(request.url ?? "") ?? [];
  const fleet = options.fleet();
  const hook = fleet.settings?.inboundWebhooks.find((listed) => listed.name === name);
  if (!hook) return refusal(404, "the fleet file has no such entry in inboundWebhooks");
  if (request.method !== "POST") return refusal(405, "only POST is taken");
  const body = await bodyOf(request);
  if (!body) return refusal(413, `the body is limited to ${BODY_LIMIT_BYTES} bytes`);
  const call: Call = { header: (header) => request.headers[header]?.toString(), body };
  const secret = await options.fileToken(hook.secretFile);
  // A trigger may also authenticate with `?token=`, because Pub/Sub cannot add a custom header to a push.
  const hasToken = trigger && isSame(new URLSearchParams(query).get("token") ?? undefined, secret);
  if (!hasToken && !isAuthentic(hook.type, call, secret, options.now())) {
    log("WARNING", "webhook refused", { webhook: hook.name });
    return refusal(401, `the request is not signed with the secret of ${hook.name}`);
  }
  if (trigger) {
    if (!fire) return refusal(404, "only `serve all` takes restart triggers here");
    return hook.triggers?.includes(trigger)
      ? fire(trigger, call)
      : refusal(403, `${hook.name} does not list that trigger`);
  }
  const push = parsePush(hook, body.toString());
  const clusters = await wakeSources(push, { ...options, fleet });
  const unreached = clusters.filter(({ error }) => error).length;
  log(unreached > 0 ? "WARNING" : "INFO", "webhook received", { webhook: hook.name, ...push, clusters });
  // Return 200 even if a cluster is unreachable, because GitLab disables a webhook after a few errors.
  return { status: 200, body: { woken: clusters.reduce((sum, { sources }) => sum + sources, 0), unreached } };
}

/** Serves the fleet file's `inboundWebhooks`. It is public, so an answer says nothing of the clusters. */
export function createReceiver(
  options: ReceiverOptions,
): (request: Request, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    const { status, body } = await answer(request, options).catch((error) => {
      const isInput = error instanceof InputError;
      options.log(isInput ? "WARNING" : "ERROR", "webhook failed", { error: messageOf(error) });
      return isInput ? refusal(400, error.message) : refusal(503, "it could not be handled; the log says why");
    });
    request.resume();
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  };
}
