import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { createSecureContext } from "node:tls";
import type { Clock } from "../../sdk/clock.ts";
import type { Access } from "./access.ts";

export const MOST_SOCKETS = 32;

/** Load balancers and NATs drop idle connections without telling either end, some after only a minute. */
const LONGEST_IDLE_MS = 50_000;

const settingsOf = ({ server, tls, proxy }: Access): string => JSON.stringify([server, tls, proxy?.url]);

/** The connections to one API server under one set of certificates. */
export class Pool {
  readonly server: URL;
  readonly proxied: boolean;
  /** For a request that needs a connection of its own. Through a proxy it may get an idle one. */
  readonly dedicated: http.Agent;
  private readonly shared: http.Agent;
  private readonly settings: string;
  private readonly idleSince = new WeakMap<Duplex, number>();

  constructor(
    access: Access,
    private readonly clock: Clock,
  ) {
    this.server = new URL(access.server);
    this.settings = settingsOf(access);
    this.proxied = access.proxy !== undefined;
    if (access.proxy) {
      // The Kubernetes client builds this agent for one request. Set no socket limit, since watches would use it up.
      this.shared = this.dedicated = Object.assign(access.proxy.agent, { keepAlive: true });
    } else {
      const { Agent } = this.server.protocol === "http:" ? http : https;
      const { ca, cert, key, ...checks } = access.tls;
      // Build the TLS context once. Otherwise the certificates are parsed per connection and copied per request.
      const tls = { ...checks, secureContext: createSecureContext({ ca, cert, key }) };
      this.shared = new Agent({ ...tls, keepAlive: true, maxSockets: MOST_SOCKETS });
      this.dedicated = new Agent(tls);
    }
    this.shared.on("free", (socket: Duplex) => this.idleSince.set(socket, clock.now().getTime()));
  }

  /** Whether this pool fits `access`. A change of token alone needs no new connections. */
  serves(access: Access): boolean {
    return settingsOf(access) === this.settings;
  }

  /** The keep-alive agent. Idle connections are expired here, because a frozen function runs no timers. */
  reusing(): http.Agent {
    this.dropIdle(this.clock.now().getTime() - LONGEST_IDLE_MS);
    return this.shared;
  }

  /** Closes the connections that have been idle since `time` or longer; by default every idle one. */
  dropIdle(time = Number.POSITIVE_INFINITY): void {
    for (const socket of Object.values(this.shared.freeSockets).flat()) {
      if (socket && (this.idleSince.get(socket) ?? 0) <= time) socket.destroy();
    }
  }

  /** Lets the requests and watches in flight finish, and keeps no connection after them. */
  retire(): void {
    Object.assign(this.shared, { keepAlive: false });
    this.dropIdle();
  }

  close(): void {
    this.shared.destroy();
    this.dedicated.destroy();
  }
}
