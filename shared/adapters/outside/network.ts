import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { BlockList, isIP, type Socket } from "node:net";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { basicAuthorization } from "../../core/values/authorization.ts";
import { Expiring } from "../../core/values/expiring.ts";
import { hostnameOf, isAtHost, isLoopback, portOf } from "../../core/values/hosts.ts";
import { digest } from "../../core/values/json.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { NetworkSettings, Tls } from "../../sdk/network-settings.ts";
import { tokenReader } from "./token-files.ts";

export type Proxy = { url: URL; headers: Record<string, string> };

/** Shorter than servers' idle timeouts, so that we seldom send on a connection that the server is closing. */
const IDLE_MS = 4000;
const KEPT_MS = 3_600_000;

const plainAgent = new http.Agent({ keepAlive: true, timeout: IDLE_MS });
const secureAgents = new Expiring<https.Agent>();

/** Whether an entry of `NO_PROXY` covers the URL: `*`, a domain with its subdomains, an address or a range, or one with a port. */
function isExempt(url: URL, entry: string): boolean {
  const [name, family] = [hostnameOf(url), isIP(hostnameOf(url)) === 6 ? ("ipv6" as const) : ("ipv4" as const)];
  const [, first = "", bits] = /^(.+)\/(\d{1,3})$/.exec(entry) ?? [];
  if (bits && isIP(first) > 0 && isIP(first) === isIP(name)) {
    const range = new BlockList();
    range.addSubnet(first, Math.min(Number(bits), family === "ipv6" ? 128 : 32), family);
    return range.check(name, family);
  }
  const domain = entry.toLowerCase().replace(/^\*?\./, "");
  return entry === "*" || [name, `${name}:${portOf(url)}`].some((host) => `.${host}`.endsWith(`.${domain}`));
}

/** Which authorities are trusted, and which proxy leads to a host. */
export class Network {
  readonly readToken = tokenReader();

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly settings: () => NetworkSettings | undefined = () => undefined,
  ) {}

  async proxyFor(url: URL): Promise<Proxy | undefined> {
    const { proxies = [] } = this.settings() ?? {};
    if (proxies.length === 0) return this.proxyOfEnvironment(url);
    const proxy = proxies.find(
      ({ hosts, except = [] }) => (!hosts || isAtHost(url, hosts, true)) && !isAtHost(url, except, true),
    );
    const login = proxy?.loginFile && Buffer.from(await this.readToken(proxy.loginFile)).toString("base64");
    return proxy && { url: new URL(proxy.url), headers: login ? { "proxy-authorization": `Basic ${login}` } : {} };
  }

  /** The proxy from `HTTP_PROXY` or `HTTPS_PROXY`. As in Go programs such as kubectl, loopback is never proxied. */
  private proxyOfEnvironment(url: URL): Proxy | undefined {
    const read = (name: string): string | undefined => this.env[name.toUpperCase()] || this.env[name];
    const name = `${url.protocol.slice(0, -1)}_proxy`;
    const [given, exempt = []] = [read(name), read("no_proxy")?.split(/[\s,]+/)];
    if (!given || isLoopback(url) || exempt.some((entry) => entry && isExempt(url, entry))) return undefined;
    const address = given.includes("://") ? given : `http://${given}`;
    if (!/^https?:/.test(address) || !URL.canParse(address))
      throw new OutsideError("HostUnreachable", `${name.toUpperCase()} is not an http or https URL`);
    const proxy = new URL(address);
    const login = { username: decodeURIComponent(proxy.username), password: decodeURIComponent(proxy.password) };
    return { url: proxy, headers: login.username ? { "proxy-authorization": basicAuthorization(login) } : {} };
  }

  /** Connections are shared only among requests with the same certificates. */
  agentFor(url: URL, tls: Tls = {}): http.Agent & { options?: https.AgentOptions } {
    if (url.protocol !== "https:") return plainAgent;
    const authorities = [...(this.settings()?.certificateAuthorities ?? []), ...(tls.ca ? [tls.ca] : [])];
    const key = digest({ ...tls, authorities }, 64);
    const create = (): https.Agent =>
      new https.Agent({ keepAlive: true, timeout: IDLE_MS, secureContext: this.contextOf(authorities, tls) });
    return secureAgents.get(key) ?? secureAgents.set(key, create(), KEPT_MS);
  }

  /** Passing any CA replaces Node's default ones, so the defaults are passed too. */
  private contextOf(authorities: string[], { cert, key }: Tls): SecureContext {
    const extra = this.env.NODE_EXTRA_CA_CERTS;
    const usual = (): string[] => [...rootCertificates, ...(extra ? [readFileSync(extra, "utf8")] : [])];
    return createSecureContext({ cert, key, ca: authorities.length > 0 ? [...usual(), ...authorities] : undefined });
  }

  /** A request to the proxy itself. */
  askProxy(proxy: Proxy, options: http.RequestOptions): http.ClientRequest {
    return (proxy.url.protocol === "https:" ? https : http).request({
      ...options,
      hostname: hostnameOf(proxy.url),
      port: portOf(proxy.url),
      servername: isIP(hostnameOf(proxy.url)) ? "" : proxy.url.hostname,
      agent: this.agentFor(proxy.url),
      headers: { ...options.headers, ...proxy.headers },
    });
  }

  /** A connection through the proxy to the host and port of `url`. */
  tunnel(proxy: Proxy, url: URL, signal: AbortSignal): Promise<Socket> {
    const path = `${url.hostname}:${portOf(url)}`;
    return new Promise((resolve, reject) => {
      this.askProxy(proxy, { method: "CONNECT", path, headers: { host: path }, signal })
        .on("connect", ({ statusCode }, socket, head) => {
          socket.setTimeout(0).unshift(head);
          if (statusCode === 200) return resolve(socket);
          socket.destroy();
          const cause = `the proxy ${proxy.url.host} answers with status ${statusCode}`;
          reject(new OutsideError("HostUnreachable", `cannot reach ${url.host}: ${cause}`));
        })
        .on("error", reject)
        .end();
    });
  }
}
