import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";

// git never talks to a Git host directly. It talks to a relay on loopback, which forwards its requests. That way our
// usual rules on hosts, redirects, sizes and credentials apply, and git never sees a credential.

export type Relay = {
  /** What git is given as the remote's URL. */
  origin: string;
  close(): void;
};

export type RelayOptions = {
  /** Only references with this prefix are asked for. */
  prefix?: string;
  mostBytes: number;
  signal: AbortSignal;
  /** Ends git, with this as the cause. */
  fail(error: unknown): void;
};

/** Other users of the machine could reach the port, so a relay answers only at this path. */
export const secretPath = (): string => `/${randomBytes(16).toString("hex")}`;

export async function listening(server: Server, scheme: string, path: string): Promise<Relay> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}${path}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

export const FLUSH = "0000";

/**
 * Adds a `ref-prefix` to an `ls-refs` request. Otherwise `git ls-remote` downloads every reference, and then filters.
 */
export function narrowed(request: Buffer, prefix: string | undefined): Buffer {
  if (prefix === undefined || !request.includes("command=ls-refs")) return request;
  const line = `ref-prefix ${prefix}\n`;
  const length = (Buffer.byteLength(line) + 4).toString(16).padStart(4, "0");
  return Buffer.concat([request.subarray(0, -FLUSH.length), Buffer.from(length + line + FLUSH)]);
}
