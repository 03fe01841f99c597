import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { packagePath } from "../../infra/local/paths.ts";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import { digest, parseJson } from "../../shared/core/values/json.ts";
import { systemClock } from "../../shared/sdk/clock.ts";
import { deferred } from "../../shared/sdk/parallel.ts";
import type { Api } from "./api.ts";
import { cookieName, type Keys, refusalOf } from "./guard.ts";
import type { OnChange } from "./mirror.ts";

/** The same for everyone, so that an address can be shared. */
const USUAL_PORT = 7373;
const MOST_BODY_BYTES = 1024;
/** A long poll ends at each full minute, because windows open and close then with no event. Browsers wait that long. */
const MINUTE_MS = 60_000;
/**
 * A long poll pauses this many times as long as its answer took to compute, so that a busy fleet cannot fill a core.
 */
const REST_FACTOR = 3;

const FILES: Record<string, string> = {
  "/app.js": "text/javascript",
  "/app.css": "text/css",
  "/icon.svg": "image/svg+xml",
};

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

type Answer = { status: number; type: string; body: string | Buffer; headers?: Record<string, string> };

const asJson = (status: number, value: object): Answer => ({
  status,
  type: "application/json",
  body: JSON.stringify(value),
});

async function presentAnswer(request: IncomingMessage, url: URL, api: Api, onChange: OnChange): Promise<Answer> {
  const isOrder = request.method === "POST";
  if (isOrder && !(Number(request.headers["content-length"]) <= MOST_BODY_BYTES))
    return asJson(413, { error: `An order is limited to ${MOST_BODY_BYTES} bytes.` });
  try {
    const found = await api(
      url.pathname.split("/").slice(2),
      isOrder ? (parseJson(await text(request)) ?? null) : undefined,
      onChange,
    );
    return found ? asJson(200, found) : asJson(404, { error: "There is no such object. It may have been deleted." });
  } catch (error) {
    return asJson(error instanceof InputError ? 409 : 502, { error: messageOf(error) });
  }
}

/** Long polling: if `?after=` names the current version of the answer, the request is held until the answer changes. */
async function apiAnswer(request: IncomingMessage, url: URL, api: Api): Promise<Answer> {
  const until = (Math.floor(Date.now() / MINUTE_MS) + 1) * MINUTE_MS;
  for (;;) {
    const [change, began] = [deferred(), performance.now()];
    const present = await presentAnswer(request, url, api, change.resolve);
    const version = digest(String(present.body));
    const tookMs = performance.now() - began;
    const isKnown = request.method === "GET" && url.searchParams.get("after") === version;
    if (!isKnown || Date.now() >= until) return { ...present, headers: { etag: version } };
    const cancel = systemClock.after(until - Date.now(), change.resolve);
    await Promise.all([change.promise, sleep(Math.min(Math.max(REST_FACTOR * tookMs, 100), 2000))]);
    cancel();
    if (request.socket.destroyed) return present;
  }
}

async function answer(request: IncomingMessage, keys: Keys, api: Api): Promise<Answer> {
  const url = new URL(`http://127.0.0.1${request.url?.startsWith("/") ? request.url : "/"}`);
  const isApi = url.pathname.startsWith("/api/");
  const refusal = refusalOf(request.headers, url, keys);
  if (refusal)
    return isApi
      ? asJson(refusal.status, refusal)
      : { status: refusal.status, type: "text/plain", body: refusal.error };
  if (request.method !== "GET" && !(isApi && request.method === "POST"))
    return asJson(405, { error: "That method is not allowed." });
  if (isApi) return apiAnswer(request, url, api);
  const type = FILES[url.pathname];
  const body = await readFile(packagePath("dist/ui", type ? url.pathname : "index.html"));
  return {
    status: 200,
    type: type ?? "text/html",
    body,
    headers: { "set-cookie": `${cookieName(keys.port)}=${keys.pageKey}; Path=/; HttpOnly; SameSite=Lax` },
  };
}

/** Listens on loopback only. `address` holds the token. */
export async function serveUi(api: Api, port: number | undefined): Promise<{ address: string; server: Server }> {
  const [token, pageKey] = [randomBytes(24).toString("base64url"), randomBytes(24).toString("base64url")];
  const portNow = (): number => (server.address() as AddressInfo).port;
  const server = createServer(async (request, response) => {
    const { status, type, body, headers } = await answer(request, { port: portNow(), token, pageKey }, api).catch(
      (error) => asJson(500, { error: messageOf(error) }),
    );
    response.writeHead(status, { ...HEADERS, ...headers, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  const listen = (wanted: number): Promise<unknown> => once(server.listen(wanted, "127.0.0.1"), "listening");
  await listen(port ?? USUAL_PORT).catch((error) => {
    if (port === undefined) return listen(0);
    throw new InputError(`--port ${port}: ${messageOf(error)}`);
  });
  return { address: `http://127.0.0.1:${portNow()}/?token=${token}`, server };
}
