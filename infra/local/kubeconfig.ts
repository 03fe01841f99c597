import { writeFile } from "node:fs/promises";
import { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { kubeconfigCredentials } from "../../shared/adapters/kube/credentials.ts";
import { KubeHttp } from "../../shared/adapters/kube/http.ts";
import type { KubeContext } from "../../shared/adapters/kube/kubeconfig.ts";
import type { JsonObject } from "../../shared/core/values/json.ts";
import { formatYaml } from "../../shared/core/values/yaml.ts";

export async function writePrivate(path: string, text: string): Promise<string> {
  await writeFile(path, text, { mode: 0o600 });
  return path;
}

/** The first context is the current one. */
export function writeKubeconfig(path: string, contexts: KubeContext[]): Promise<string> {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": contexts[0]?.name,
    clusters: contexts.map(({ name, cluster }) => ({ name, cluster })),
    users: contexts.map(({ name, user }) => ({ name, user })),
    contexts: contexts.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  };
  return writePrivate(path, formatYaml(config as JsonObject));
}

export function openStore(kubeconfig: string, context: string): ApiStore {
  return ApiStore.over(new KubeHttp(kubeconfigCredentials(kubeconfig, context)));
}
