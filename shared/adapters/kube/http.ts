import type { IncomingMessage } from "node:http";
import { messageOf } from "../../core/values/errors.ts";
import { type Clock, delay, systemClock } from "../../sdk/clock.ts";
import { Unauthorized, Unreachable } from "../../sdk/failures.ts";
import type { Access, Credentials } from "./access.ts";
import { exchange, StaleSocket } from "./exchange.ts";
import { MOST_SOCKETS, Pool } from "./pool.ts";

export type Request = {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Already escaped. */
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** Set for a read that may be large. It is never sent twice in parallel, and throws `TooLarge` beyond `mostBytes`. */
  bulk?: { mostBytes: number };
};

export type HttpOptions = {
  /** The longest silence on a request's socket. */
  timeoutMs?: number;
  beforeRequest?: () => Promise<void>;
  clock?: Clock;
};

export class TooLarge extends Error {}

const ACCESS_LIFETIME_MS = 60_000;
const DEFAULT_TIMEOUT_MS = 15_000;

/** Longer than nearly every read takes, and short enough to leave an admission review time for a second try. */
const RESEND_AFTER_MS = 2000;

const MOST_BUSY_RETRIES = 3;
/** The share of the timeout that a request may spend waiting as `Retry-After` asks. The rest is for the answer. */
const WAITING_SHARE = 0.6;

type Session = { access: Access; pool: Pool; openedAt: number };

export function readBody(response: IncomingMessage, mostBytes = Number.POSITIVE_INFINITY): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    response.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > mostBytes) response.destroy(new TooLarge(`the reply is larger than ${mostBytes} bytes`));
      else chunks.push(chunk);
    });
    response.on("error", reject).on("end", () => resolve(Buffer.concat(chunks).toString()));
  });
}

/** How long a server that is overloaded or shutting down asks us to wait. It has not acted on the request. */
function retryAfterMs({ statusCode, headers }: IncomingMessage): number | undefined {
  const seconds = statusCode === 429 || statusCode === 503 ? headers["retry-after"] : undefined;
  return seconds && /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
}

/** Raw requests to one API server over connections that stay open. */
export class KubeHttp {
  private session: Promise<Session> | undefined;
  private pool: Pool | undefined;
  private readonly clock: Clock;
  private readonly timeoutMs: number;

  constructor(
    private readonly credentials: Credentials,
    private readonly options: HttpOptions = {},
  ) {
    this.clock = options.clock ?? systemClock;
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  async request(request: Request): Promise<{ status: number; text: string }> {
    await this.options.beforeRequest?.();
    return this.reach(async () => {
      const response = await this.open(request, false);
      return { status: response.statusCode ?? 0, text: await readBody(response, request.bulk?.mostBytes) };
    });
  }

  /** Opens a streaming response. It has no timeout other than the caller's signal. */
  stream(request: Request): Promise<IncomingMessage> {
    return this.reach(() => this.open(request, true));
  }

  /** The next request asks for the credentials anew. */
  signInAgain(): void {
    this.session = undefined;
  }

  async close(): Promise<void> {
    await this.session?.catch(() => undefined);
    this.pool?.close();
  }

  private async reach<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      if (cause instanceof TooLarge || cause instanceof Unauthorized) throw cause;
      throw new Unreachable(`cannot reach the cluster: ${messageOf(cause) || "the connection was refused"}`, { cause });
    }
  }

  private async open(request: Request, streaming: boolean): Promise<IncomingMessage> {
    let patienceMs = this.timeoutMs * WAITING_SHARE;
    for (let retries = 0; ; retries++) {
      const response = await this.signedIn(request, streaming);
      const waitMs = retryAfterMs(response);
      if (waitMs === undefined || waitMs > patienceMs || retries === MOST_BUSY_RETRIES) return response;
      response.resume();
      patienceMs -= waitMs;
      await delay(this.clock, waitMs, request.signal);
    }
  }

  /**
   * Sends the request, and retries after a 401 or a stale socket. That is safe, since every write has a precondition.
   */
  private async signedIn(request: Request, streaming: boolean): Promise<IncomingMessage> {
    let refused: Session | undefined;
    for (let staleSockets = 0; ; ) {
      const session = await this.currentSession(refused);
      try {
        const response = await this.send(session, request, streaming);
        if (response.statusCode !== 401) return response;
        response.resume();
        if (refused) throw new Unauthorized("the cluster does not accept our credentials (401)");
        refused = session;
      } catch (error) {
        if (!(error instanceof StaleSocket) || ++staleSockets > MOST_SOCKETS) throw error;
      }
    }
  }

  /** Requests that find the same session expired or refused share one renewal. */
  private async currentSession(refused: Session | undefined): Promise<Session> {
    const pending = this.session;
    const previous = await pending?.catch(() => undefined);
    const rejected = previous !== undefined && previous === refused;
    if (previous && !rejected && this.clock.now().getTime() - previous.openedAt < ACCESS_LIFETIME_MS) return previous;
    if (this.session && this.session !== pending) return this.session;
    this.session = this.credentials({ rejected }).then((access) => {
      if (!this.pool?.serves(access)) {
        const pool = new Pool(access, this.clock);
        this.pool?.retire();
        this.pool = pool;
      }
      return { access, pool: this.pool, openedAt: this.clock.now().getTime() };
    });
    return this.session;
  }

  private send({ access, pool }: Session, request: Request, streaming: boolean): Promise<IncomingMessage> {
    const { method, body, signal } = request;
    const query = Object.entries(request.query ?? {}).filter((entry): entry is [string, string] => Boolean(entry[1]));
    // A gateway's address has a path of its own, which must stay in front.
    const path = `${pool.server.pathname.replace(/\/$/, "")}${request.path}${query.length > 0 ? `?${new URLSearchParams(query)}` : ""}`;
    const headers = {
      accept: "application/json",
      "user-agent": "wakeline",
      ...(access.authorization ? { authorization: access.authorization } : {}),
      // When impersonating an account, leave out the kubeconfig's own impersonation, or it would add its `as-groups`.
      ...(request.headers?.["impersonate-user"] ? {} : access.impersonation),
      ...(body === undefined ? {} : { "content-type": "application/json", "content-length": Buffer.byteLength(body) }),
      ...request.headers,
    };
    // Resend only reads, since a duplicate write would conflict with itself. A reconcile reads before it writes, so its
    // reads find any dead connection first.
    const mayResend = method === "GET" && !request.bulk;
    return exchange(pool, this.clock, {
      options: { method, path, headers, signal },
      body,
      timeoutMs: streaming ? undefined : this.timeoutMs,
      resendAfterMs: mayResend ? RESEND_AFTER_MS : undefined,
    });
  }
}
