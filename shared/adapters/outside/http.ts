import { isAtHost } from "../../core/values/hosts.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { OutsideRequest, OutsideResponse } from "../../sdk/outside.ts";

const DEFAULT_TIMEOUT_MS = 15_000;
const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

async function readBody(response: Response, maxBytes: number, host: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of response.body ?? []) {
    length += chunk.length;
    if (length > maxBytes)
      throw new OutsideError("TooLarge", `the answer of ${host} is longer than the limit of ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkTarget(url: URL, from: URL | undefined, { hosts, body }: OutsideRequest): void {
  const refuse = (cause: string): never => {
    throw new OutsideError(
      "HostNotAllowed",
      `${from ? `${from.host} redirects to ${url.host}, which` : url.host} ${cause}`,
    );
  };
  if (!isAtHost(url, hosts)) refuse("is not among the hosts that the fleet file lists");
  if (url.username || url.password) refuse("is given with a user or password in its URL");
  if (from?.protocol === "https:" && url.protocol !== "https:") refuse("is plain HTTP");
  if (from && body !== undefined && url.origin !== from.origin)
    refuse("is not the host that the request's body is for");
}

/** The messages of `fetch` can quote a header's value, so only the code of their cause is passed on. */
function noAnswer(error: unknown, host: string, timeoutMs: number): OutsideError {
  if (error instanceof OutsideError) return error;
  const { name, cause } = error as { name?: string; cause?: { code?: string } };
  const why = name === "TimeoutError" ? `no answer within ${timeoutMs} ms` : (cause?.code ?? "the request failed");
  return new OutsideError("HostUnreachable", `cannot reach ${host}: ${why}`);
}

/** An instance that was frozen or busy may hold a connection that the server has closed. A read is then sent again. */
function send(url: URL, init: RequestInit): Promise<Response> {
  return fetch(url, init).catch((error) => {
    const wasDropped = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"].includes(error?.cause?.code);
    if (wasDropped && ["GET", "HEAD"].includes(init.method ?? "GET")) return fetch(url, init);
    throw error;
  });
}

/** Follows redirects itself, since each one must be checked before it is called. */
export async function boundedRequest(request: OutsideRequest): Promise<OutsideResponse> {
  const { method, body, maxBytes, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
  const signal = AbortSignal.timeout(timeoutMs);
  const first = new URL(request.url);
  let [url, from]: [URL, URL | undefined] = [first, undefined];
  try {
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      checkTarget(url, from, request);
      const headers = { ...request.headers, ...(url.origin === first.origin && request.credentials) };
      const response: Response = await send(url, { method, headers, body, signal, redirect: "manual" });
      const location = REDIRECTS.includes(response.status) && response.headers.get("location");
      if (!location) {
        const answer = await readBody(response, maxBytes, url.host);
        return { url: url.href, status: response.status, headers: Object.fromEntries(response.headers), body: answer };
      }
      await response.body?.cancel();
      [url, from] = [new URL(location, url), url];
    }
  } catch (error) {
    throw noAnswer(error, url.host, timeoutMs);
  }
  throw new OutsideError("HostUnreachable", `${first.host} redirects more than the limit of ${MOST_REDIRECTS} times`);
}
