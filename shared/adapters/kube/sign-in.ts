import { readFileSync } from "node:fs";
import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { InputError } from "../../core/values/errors.ts";
import type { Access } from "./access.ts";
import type { KubeContext } from "./kubeconfig.ts";

// Turns a kubeconfig context into an `Access`. It uses the Kubernetes client, corrected where that differs from
// kubectl. The client is large, so import this file lazily.

/** Closes the connection to a proxy that never opens the tunnel. */
const TUNNEL_TIMEOUT_MS = 30_000;

/**
 * Drops a file path when its `-data` field is also set. kubectl prefers the data, but the client would use the file.
 */
function preferData(entry: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(entry).filter(([field]) => !entry[`${field}-data`]));
}

function load({ name, cluster, user }: KubeContext): KubeConfig {
  const adjusted = {
    ...preferData(cluster),
    // The client allows plain HTTP, as to `kubectl proxy`, only with this.
    ...(cluster.server.startsWith("http:") ? { "insecure-skip-tls-verify": true } : {}),
    // kubectl leaves the server's name for a SOCKS proxy to resolve, which the client does only for `socks5h`.
    "proxy-url": cluster["proxy-url"]?.replace(/^socks5:/, "socks5h:"),
  };
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      "current-context": name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: adjusted }],
      // List the user even if it is empty. With no user, the client also leaves out the cluster's CA.
      users: [{ name, user: preferData(user) }],
    }),
  );
  return config;
}

/** Builds the impersonation headers. The client supports `as`, but drops the uid, the groups and the extras. */
function impersonationOf({ name, user }: KubeContext): Access["impersonation"] {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  const details = {
    ...(user["as-uid"] ? { "impersonate-uid": user["as-uid"] } : {}),
    ...(user["as-groups"]?.length ? { "impersonate-group": user["as-groups"] } : {}),
    ...Object.fromEntries(extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values])),
  };
  if (user.as) return { "impersonate-user": user.as, ...details };
  if (Object.keys(details).length === 0) return undefined;
  throw new InputError(`context ${name}: as-groups, as-uid and as-user-extra need a user in "as"`);
}

/** Each call of the result reads certificate and token files afresh. A plugin runs again once its token has expired. */
export function signInTo(context: KubeContext): () => Promise<Access> {
  const { cluster, user } = context;
  const impersonation = impersonationOf(context);
  const config = load(context);
  const url = cluster["proxy-url"];
  // Only for HTTP proxies. The SOCKS agent has its own timeout, and would apply this one to quiet watches too.
  const timeout = url?.startsWith("http") ? TUNNEL_TIMEOUT_MS : undefined;
  return async () => {
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {}, timeout };
    await config.applyToHTTPSOptions(options);
    const { ca, cert, key, servername, rejectUnauthorized = true, agent, auth, headers } = options;
    // The client does not know `tokenFile`.
    const fromFile = user.tokenFile && `Bearer ${readFileSync(user.tokenFile, "utf8").trim()}`;
    const basic = auth ? `Basic ${Buffer.from(auth).toString("base64")}` : undefined;
    return {
      server: cluster.server,
      tls: { ca, cert, key, servername, rejectUnauthorized },
      authorization: fromFile || headers.Authorization || basic,
      impersonation,
      proxy: url ? { url, agent: agent as Agent } : undefined,
    };
  };
}
