import { LOOPBACK } from "./processes.ts";

type ApiServer = { name: string; port: number; tokens: string; etcdUrl: string };
export type Files = Record<"ca" | "cert" | "key" | "accountKey" | "egress", string>;

/**
 * Blocks the API server's traffic into the cluster by sending it to a socket that does not exist. Otherwise a webhook
 * or an APIService that points at a Service would make it dial a made-up address. Webhooks with a URL, like ours, are
 * not affected.
 */
export const NO_CLUSTER_TRAFFIC = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: [
    {
      name: "cluster",
      connection: {
        proxyProtocol: "HTTPConnect",
        transport: { uds: { udsName: "/dev/null/the-emulator-runs-no-pods" } },
      },
    },
  ],
};

const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export function etcdFlags(files: Files, dataDir: string, clientUrl: string, peerUrl: string): string[] {
  const tls = { "cert-file": files.cert, "key-file": files.key, "trusted-ca-file": files.ca, "client-cert-auth": true };
  return flags({
    "data-dir": dataDir,
    "listen-client-urls": clientUrl,
    "advertise-client-urls": clientUrl,
    "listen-peer-urls": peerUrl,
    "initial-advertise-peer-urls": peerUrl,
    "initial-cluster": `default=${peerUrl}`,
    // The data lasts for one run.
    "unsafe-no-fsync": true,
    ...tls,
    ...Object.fromEntries(Object.entries(tls).map(([name, value]) => [`peer-${name}`, value])),
  });
}

export function apiServerFlags(files: Files, { name, port, tokens, etcdUrl }: ApiServer): string[] {
  return flags({
    "etcd-servers": etcdUrl,
    "etcd-prefix": `/${name}`,
    "etcd-cafile": files.ca,
    "etcd-certfile": files.cert,
    "etcd-keyfile": files.key,
    "bind-address": LOOPBACK,
    "secure-port": port,
    // The server refuses a loopback address in its own Endpoints.
    "advertise-address": LOOPBACK,
    "endpoint-reconciler-type": "none",
    "tls-cert-file": files.cert,
    "tls-private-key-file": files.key,
    "token-auth-file": tokens,
    "anonymous-auth": false,
    "authorization-mode": "RBAC",
    "service-account-issuer": `https://${name}.wakeline.invalid`,
    "service-account-key-file": files.accountKey,
    "service-account-signing-key-file": files.accountKey,
    "service-cluster-ip-range": "10.96.0.0/16",
    // A stand-in node has no kubelet to lift taints, and no pod uses its account's token.
    "disable-admission-plugins": "TaintNodesByCondition,ServiceAccount",
    "egress-selector-config-file": files.egress,
    "allow-privileged": true,
    profiling: false,
  });
}

export function controllerManagerFlags(files: Files, kubeconfig: string): string[] {
  return flags({
    kubeconfig,
    "secure-port": 0,
    "leader-elect": false,
    // Stand-in nodes send no heartbeat.
    controllers: "*,-node-lifecycle-controller,-taint-eviction-controller",
    "service-account-private-key-file": files.accountKey,
    "root-ca-file": files.ca,
    "kube-api-qps": 1000,
    "kube-api-burst": 2000,
  });
}
