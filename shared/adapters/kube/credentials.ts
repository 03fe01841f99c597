import { readFileSync } from "node:fs";
import type { Connection } from "../../sdk/member.ts";
import type { Access, Credentials } from "./access.ts";
import { defaultKubeconfig, readContext } from "./kubeconfig.ts";

export function kubeconfigCredentials(pathList: string, contextName?: string): Credentials {
  let loaded: { entries: string; signIn: () => Promise<Access> } | undefined;
  return async ({ rejected }) => {
    const context = readContext(pathList, contextName);
    const entries = JSON.stringify(context);
    // Start over after a rejection too, because the client keeps an exec plugin's token even when it is refused.
    if (rejected || loaded?.entries !== entries) {
      const { signInTo } = await import("./sign-in.ts");
      loaded = { entries, signIn: signInTo(context) };
    }
    return loaded.signIn();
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
    const token = await auth.getAccessToken();
    const ca = certificateAuthorityData ? Buffer.from(certificateAuthorityData, "base64") : undefined;
    return { server, tls: { ca }, authorization: token ? `Bearer ${token}` : undefined };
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
  return async () => ({
    server,
    tls: { ca: readFileSync(`${SERVICE_ACCOUNT}/ca.crt`) },
    authorization: `Bearer ${readFileSync(`${SERVICE_ACCOUNT}/token`, "utf8").trim()}`,
  });
}
