import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { messageOf } from "../../core/values/errors.ts";
import { Unreachable } from "../../sdk/failures.ts";
import type { Access, Credentials } from "./credentials.ts";

export type Request = {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Already escaped. */
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
};

export type HttpOptions = {
  /** The longest silence on a request's socket. */
  timeoutMs?: number;
  beforeRequest?: () => Promise<void>;
};

const ACCESS_LIFETIME_MS = 60_000;
const MOST_SOCKETS = 32;

type Session = { access: Access; server: URL; agent: http.Agent; streams: http.Agent; openedAt: number };

/** The first write on a socket that the server closed while the function was frozen. */
class StaleSocket extends Error {}

export function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk) => chunks.push(chunk));
    response.on("error", reject).on("end", () => resolve(Buffer.concat(chunks).toString()));
  });
}

/** Raw requests to one API server over connections that stay open. */
export class KubeHttp {
  private session: Promise<Session> | undefined;

  constructor(
    private readonly credentials: Credentials,
    private readonly options: HttpOptions = {},
  ) {}

  async request(request: Request): Promise<{ status: number; text: string }> {
    await this.options.beforeRequest?.();
    return this.reach(async () => {
      const response = await this.open(request, false);
      return { status: response.statusCode ?? 0, text: await readBody(response) };
    });
  }

  /** A response to read bit by bit. The caller's signal is its only time limit. */
  stream(request: Request): Promise<IncomingMessage> {
    return this.reach(() => this.open(request, true));
  }

  async close(): Promise<void> {
    const session = await this.session?.catch(() => undefined);
    session?.agent.destroy();
    session?.streams.destroy();
  }

  private async reach<T>(exchange: () => Promise<T>): Promise<T> {
    try {
      return await exchange();
    } catch (cause) {
      throw new Unreachable(`cannot reach the cluster: ${messageOf(cause) || "the connection was refused"}`, { cause });
    }
  }

  /** Repeating a request is safe, since every write carries a precondition. */
  private async open(request: Request, streaming: boolean): Promise<IncomingMessage> {
    let rejected = false;
    for (let staleSockets = 0; ; ) {
      const session = await this.currentSession(rejected);
      try {
        const response = await this.send(session, request, streaming);
        if (response.statusCode !== 401) return response;
        response.resume();
        if (rejected) throw new Error("it does not accept our credentials (401)");
        rejected = true;
      } catch (error) {
        if (!(error instanceof StaleSocket) || ++staleSockets > MOST_SOCKETS) throw error;
      }
    }
  }

  private async currentSession(rejected: boolean): Promise<Session> {
    const pending = this.session;
    const previous = await pending?.catch(() => undefined);
    if (previous && !rejected && Date.now() - previous.openedAt < ACCESS_LIFETIME_MS) return previous;
    if (this.session && this.session !== pending) return this.session;
    this.session = this.credentials({ rejected }).then((access) => {
      // The agents pool by server and TLS settings, so new credentials need no new agents.
      const { Agent } = access.server.startsWith("http:") ? http : https;
      const agent = previous?.agent ?? new Agent({ keepAlive: true, maxSockets: MOST_SOCKETS });
      const streams = previous?.streams ?? new Agent();
      return { access, server: new URL(access.server), agent, streams, openedAt: Date.now() };
    });
    return this.session;
  }

  private send(session: Session, request: Request, streaming: boolean): Promise<IncomingMessage> {
    const { access, server, agent, streams } = session;
    const query = Object.entries(request.query ?? {}).filter((entry): entry is [string, string] => Boolean(entry[1]));
    // A gateway's address has a path of its own, which must stay in front.
    const path = `${server.pathname.replace(/\/$/, "")}${request.path}${query.length > 0 ? `?${new URLSearchParams(query)}` : ""}`;
    const headers = {
      accept: "application/json",
      "user-agent": "wakeline",
      ...(access.token ? { authorization: `Bearer ${access.token}` } : {}),
      ...(request.body === undefined
        ? {}
        : { "content-type": "application/json", "content-length": Buffer.byteLength(request.body) }),
      ...request.headers,
    };
    const timeout = streaming ? undefined : (this.options.timeoutMs ?? 15_000);
    const options = {
      ...access.tls,
      agent: streaming ? streams : agent,
      method: request.method,
      path,
      headers,
      timeout,
      signal: request.signal,
    };
    return new Promise((resolve, reject) => {
      const outgoing = (server.protocol === "http:" ? http : https).request(server, options, resolve);
      const giveUp = (): void => void outgoing.destroy(new Error(`no answer within ${timeout} ms`));
      // The socket's own timeout lets a stuck TLS handshake run twice as long.
      outgoing.on("timeout", giveUp).on("socket", () => {
        if (!timeout || outgoing.reusedSocket) return;
        const timer = setTimeout(giveUp, timeout);
        for (const event of ["response", "close"]) outgoing.on(event, () => clearTimeout(timer));
      });
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        const wasClosed = outgoing.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        reject(wasClosed ? new StaleSocket(error.message) : error);
      });
      outgoing.end(request.body);
    });
  }
}
