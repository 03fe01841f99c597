import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { pipeline } from "node:stream";
import { connect } from "node:tls";
import { createGunzip } from "node:zlib";
import { hostnameOf, isAtHost } from "../../core/values/hosts.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { OutsideRequest, OutsideResponse } from "../../sdk/outside.ts";
import { Network } from "./network.ts";
import { retryAfterOf, wordsOf } from "./refusals.ts";

// Bounded HTTP requests. They use Node's `http` module, since `fetch` takes no proxy or CA and refuses some ports.

const DEFAULT_TIMEOUT_MS = 15_000;
const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

async function readBody(response: IncomingMessage, request: OutsideRequest, host: string): Promise<Buffer> {
  const { maxBytes, isBlob, method } = request;
  const hasBody = method !== "HEAD" && ![204, 304].includes(response.statusCode ?? 0);
  // Never decompress a blob. Some servers label a stored `.tgz` as gzip-encoded, although it is the file itself.
  const isPacked = hasBody && !isBlob && response.headers["content-encoding"] === "gzip";
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of isPacked ? pipeline(response, createGunzip(), () => {}) : response) {
    length += chunk.length;
    if (length > maxBytes)
      throw new OutsideError("TooLarge", `the answer of ${host} is longer than the limit of ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkTarget(url: URL, from: URL | undefined, { hosts, body, isBlob }: OutsideRequest): void {
  const refuse = (cause: string): never => {
    throw new OutsideError(
      "HostNotAllowed",
      `${from ? `${from.host} redirects to ${url.host}, which` : url.host} ${cause}`,
    );
  };
  if (!/^https?:$/.test(url.protocol) || !isAtHost(url, hosts, Boolean(from && isBlob)))
    refuse("is not among the hosts that the fleet file lists");
  if (url.username || url.password) refuse("is given with a user or password in its URL");
  if (from?.protocol === "https:" && url.protocol !== "https:") refuse("is plain HTTP");
  if (from && body !== undefined && url.origin !== from.origin)
    refuse("is not the host that the request's body is for");
}

/** An error's message can quote a header's value, so only its code is passed on. */
function noAnswer(error: unknown, host: string, timeout: string | undefined): OutsideError {
  if (error instanceof OutsideError) return error;
  const { code = "ERR_" } = error as { code?: string };
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(code);
  const hint = isUntrusted ? "; list its CA in certificateAuthorities of the fleet file" : "";
  if (code === "EPROTO")
    return new OutsideError(
      "HostUnreachable",
      `cannot reach ${host}: the TLS handshake failed (EPROTO); a registry that speaks plain HTTP needs insecure, or --insecure`,
    );
  const why = /^ERR_(?!TLS|SSL|OSSL)/.test(code) ? "the request failed" : `${code}${hint}`;
  return new OutsideError("HostUnreachable", `cannot reach ${host}: ${timeout ?? why}`);
}

async function open(url: URL, request: OutsideRequest, network: Network, signal: AbortSignal): Promise<ClientRequest> {
  const { method, isBlob, credentials, tls } = request;
  const isFirstHost = url.origin === new URL(request.url).origin;
  const headers = {
    host: url.host,
    "user-agent": "wakeline",
    accept: "*/*",
    "accept-encoding": isBlob ? "identity" : "gzip",
    ...request.headers,
    ...(isFirstHost && credentials),
  };
  const options = { method, headers, signal };
  const [agent, proxy] = [network.agentFor(url, isFirstHost ? tls : { ca: tls?.ca }), await network.proxyFor(url)];
  const isSecure = url.protocol === "https:";
  if (!proxy) return (isSecure ? https : http).request(url, { ...options, agent });
  if (!isSecure) return network.askProxy(proxy, { ...options, path: url.origin + url.pathname + url.search });
  const [socket, host] = [await network.tunnel(proxy, url, signal), hostnameOf(url)];
  const secure = {
    socket,
    host,
    servername: isIP(host) ? undefined : host,
    secureContext: agent.options?.secureContext,
  };
  return https.request(url, { ...options, createConnection: () => connect(secure) });
}

/** Sends a request. A read is retried once on a reset, since a frozen or busy instance may hold a closed connection. */
function send(url: URL, request: OutsideRequest, network: Network, signal: AbortSignal): Promise<IncomingMessage> {
  const attempt = async (): Promise<IncomingMessage> => {
    const call = await open(url, request, network, signal);
    return new Promise((resolve, reject) => call.on("response", resolve).on("error", reject).end(request.body));
  };
  return attempt().catch((error) => {
    const isRead = request.isRead || ["GET", "HEAD"].includes(request.method ?? "GET");
    if (isRead && ["ECONNRESET", "EPIPE"].includes(error?.code)) return attempt();
    throw error;
  });
}

/** Makes a request within its limits. Redirects are followed here, so that each target is checked first. */
export async function boundedRequest(
  request: OutsideRequest,
  network = new Network(process.env),
): Promise<OutsideResponse> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = request;
  const signal = AbortSignal.timeout(timeoutMs);
  const first = new URL(request.url);
  let [url, from]: [URL, URL | undefined] = [first, undefined];
  try {
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      checkTarget(url, from, request);
      const response: IncomingMessage = await send(url, request, network, signal);
      const status = response.statusCode ?? 0;
      const location = !request.followsNoRedirect && REDIRECTS.includes(status) && response.headers.location;
      if (!location) {
        const headers = Object.fromEntries(
          Object.entries(response.headers).map(([name, text]) => [name, String(text)]),
        );
        const answer = { url: url.href, status, headers, body: await readBody(response, request, url.host) };
        if (status < 400) return answer;
        return { ...answer, words: wordsOf(answer, request), retryAfterMs: retryAfterOf(answer, Date.now()) };
      }
      response.destroy();
      [url, from] = [new URL(location, url), url];
    }
  } catch (error) {
    throw noAnswer(error, url.host, signal.aborted ? `no answer within ${timeoutMs} ms` : undefined);
  }
  throw new OutsideError("HostUnreachable", `${first.host} redirects more than the limit of ${MOST_REDIRECTS} times`);
}
