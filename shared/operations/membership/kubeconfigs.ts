import { readFileSync } from "node:fs";
import type { KubeContext } from "../../adapters/kube/kubeconfig.ts";
import { type Manifest, refOf } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { type JsonObject, textAt } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { waitFor } from "../wait.ts";

export const tokenSecretName = (account: string): string => `${account}-token`;

/** A non-expiring token, from a Secret. A TokenRequest's may expire within a day, and a function cannot renew it. */
export async function lastingToken(cluster: Cluster, account: string, namespace = SYSTEM_NAMESPACE): Promise<string> {
  const annotations = { "kubernetes.io/service-account.name": account };
  const metadata = { name: tokenSecretName(account), namespace, annotations };
  const object: Manifest = { apiVersion: "v1", kind: "Secret", metadata, type: "kubernetes.io/service-account-token" };
  await rerunIfStale(async () => {
    if (!(await cluster.get(refOf(object)))) accepted(await cluster.write({ do: "create", object }));
  });
  const token = await waitFor(`a token for ${account}`, async () =>
    textAt(await cluster.get(refOf(object)), "data", "token"),
  );
  return Buffer.from(token, "base64").toString();
}

/** The context's CA in base64, whether it is inline or in a file. */
export function authorityData({ cluster }: KubeContext): string | undefined {
  const file = cluster["certificate-authority"];
  return (
    textAt(cluster as JsonObject, "certificate-authority-data") || (file ? readFileSync(file, "base64") : undefined)
  );
}

/** A kubeconfig for one of wakeline's accounts, at the address that `context` has. It refers to no other file. */
export async function accountKubeconfig(
  cluster: Cluster,
  context: KubeContext,
  name: string,
  account: string,
): Promise<JsonObject> {
  const entry = context.cluster as JsonObject;
  const address = {
    server: entry.server,
    "tls-server-name": entry["tls-server-name"],
    "insecure-skip-tls-verify": entry["insecure-skip-tls-verify"],
    "certificate-authority-data": authorityData(context),
  };
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: address }],
    users: [{ name, user: { token: await lastingToken(cluster, account) } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}
