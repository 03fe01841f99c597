import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";

/** All that a request needs to reach a cluster. */
export type Access = {
  server: string;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  /** The value of the `Authorization` header. */
  authorization?: string;
  /** The `Impersonate-*` headers of a kubeconfig whose user acts as another. */
  impersonation?: Record<string, string | string[]>;
  /** `agent` tunnels through the proxy at `url`. */
  proxy?: { url: string; agent: Agent };
};

/** Called again every minute and after a 401, so that rotated files and expiring tokens are picked up. */
export type Credentials = (options: { rejected: boolean }) => Promise<Access>;
