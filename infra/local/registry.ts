import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { FETCH_LIMITS } from "../../shared/controllers/sources/names.ts";
import { digestOf } from "../../shared/controllers/sources/oci/registry.ts";
import { LOOPBACK } from "./processes.ts";

type Answer = { status: number; headers?: Record<string, string>; body?: Buffer | string };

const ROUTE = /^\/v2\/(.+)\/(blobs\/uploads|blobs|manifests|tags)\/([^/]*)$/;

/**
 * The part of an OCI registry that `wakeline push` and a Source use. It is in memory, with no login, for local work.
 */
export class LocalRegistry {
  private readonly stored = new Map<string, Answer>();
  private readonly tags = new Map<string, Set<string>>();
  private readonly server = createServer(async (request, response) => {
    const { status, headers, body } = await this.answer(request).catch((): Answer => ({ status: 400 }));
    // Set the length explicitly, since a response to HEAD has no body to take it from.
    response.writeHead(status, { ...headers, "content-length": Buffer.byteLength(body ?? "") }).end(body);
  });

  /** Gives its `host:port`. Port 0 is any free one. */
  async start(port: number): Promise<string> {
    await once(this.server.listen(port, LOOPBACK), "listening");
    return `${LOOPBACK}:${(this.server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private async answer(request: IncomingMessage): Promise<Answer> {
    const { pathname } = new URL(request.url ?? "", "http://registry");
    const [, repository = "", part, name = ""] = ROUTE.exec(pathname) ?? [];
    if (!part) return { status: pathname === "/v2/" ? 200 : 404 };
    if (part === "tags") return { status: 200, body: JSON.stringify({ tags: [...(this.tags.get(repository) ?? [])] }) };
    if (request.method === "POST") return { status: 202, headers: { location: `${pathname}next` } };
    if (request.method !== "PUT") return this.stored.get(`${repository} ${name}`) ?? { status: 404 };
    if (!(Number(request.headers["content-length"]) <= FETCH_LIMITS.downloadBytes)) return { status: 413 };
    const body = await buffer(request);
    const headers = { "content-type": request.headers["content-type"] ?? "", "docker-content-digest": digestOf(body) };
    this.stored.set(`${repository} ${digestOf(body)}`, { status: 200, headers, body });
    if (part === "manifests" && !name.includes(":")) {
      this.stored.set(`${repository} ${name}`, { status: 200, headers, body });
      this.tags.set(repository, (this.tags.get(repository) ?? new Set()).add(name));
    }
    return { status: 201, headers };
  }
}
