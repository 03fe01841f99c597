import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { InputError } from "../../core/values/errors.ts";
import type { Connection } from "../../sdk/member.ts";
import { defaultKubeconfig, type KubeContext, readContext } from "./kubeconfig.ts";

/** All that a request needs to reach a cluster. */
export type Access = {
  server: string;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  token?: string;
};

/** Called again every minute and after a 401, so that rotated files and expiring tokens are picked up. */
export type Credentials = (options: { rejected: boolean }) => Promise<Access>;

const fileOrData = (path: string | undefined, data: string | undefined): Buffer | undefined =>
  data ? Buffer.from(data, "base64") : path ? readFileSync(path) : undefined;

function staticAccess({ name, cluster, user }: KubeContext): Access {
  if (cluster["proxy-url"])
    throw new InputError(`context ${name}: proxy-url is not supported; reach the API server directly`);
  return {
    server: cluster.server,
    tls: {
      ca: fileOrData(cluster["certificate-authority"], cluster["certificate-authority-data"]),
      cert: fileOrData(user["client-certificate"], user["client-certificate-data"]),
      key: fileOrData(user["client-key"], user["client-key-data"]),
      servername: cluster["tls-server-name"],
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    },
    token: user.tokenFile ? readFileSync(user.tokenFile, "utf8").trim() : user.token,
  };
}

type Plugin = { applyToHTTPSOptions(options: RequestOptions): Promise<void> };

/** Exec and OIDC plugins are the Kubernetes client's job. It is large, so only contexts that use one load it. */
async function loadPlugin({ name, cluster, user }: KubeContext): Promise<Plugin> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name, server: cluster.server, skipTLSVerify: false },
    { name, exec: user.exec, authProvider: user["auth-provider"] },
  );
  return config;
}

export function kubeconfigCredentials(pathList: string, contextName?: string): Credentials {
  let plugin: Promise<Plugin> | undefined;
  return async ({ rejected }) => {
    const context = readContext(pathList, contextName);
    const access = staticAccess(context);
    if (!context.user.exec && !context.user["auth-provider"]) return access;
    // The client keeps a plugin's token even after the server has refused it.
    if (rejected || !plugin) plugin = loadPlugin(context);
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    await (await plugin).applyToHTTPSOptions(options);
    const tls = { ...access.tls, cert: options.cert ?? access.tls.cert, key: options.key ?? access.tls.key };
    return { ...access, tls, token: options.headers.Authorization?.replace(/^Bearer /, "") };
  };
}

// Without the email scope, GKE knows the caller only by a number, and bindings by email fail.
const GOOGLE_SCOPES = [
  "https://www.googleapis.com/auth/cloud-platform",
  "https://www.googleapis.com/auth/userinfo.email",
];

function googleCredentials(server: string, certificateAuthorityData: string | undefined): Credentials {
  let auth: { getAccessToken(): Promise<string | null | undefined> } | undefined;
  return async ({ rejected }) => {
    const { GoogleAuth } = (await import("google-auth-library")).default;
    // The library renews a token before it expires, but not one that was refused.
    if (rejected || !auth)
      auth = new GoogleAuth({ scopes: GOOGLE_SCOPES, projectId: process.env.GOOGLE_CLOUD_PROJECT });
    const token = (await auth.getAccessToken()) ?? undefined;
    return { server, tls: { ca: fileOrData(undefined, certificateAuthorityData) }, token };
  };
}

export function connectionCredentials({
  kubeconfig,
  context,
  server,
  certificateAuthorityData,
}: Connection): Credentials {
  return server
    ? googleCredentials(server, certificateAuthorityData)
    : kubeconfigCredentials(kubeconfig ?? "", context);
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The pod's service account, or the kubeconfig outside a pod. */
export function ambientCredentials(env: NodeJS.ProcessEnv): Credentials {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (KUBECONFIG || !host) return kubeconfigCredentials(defaultKubeconfig(env), env.WAKELINE_CONTEXT);
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  const cluster = { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` };
  return async () => staticAccess({ name: "in-cluster", cluster, user: { tokenFile: `${SERVICE_ACCOUNT}/token` } });
}
