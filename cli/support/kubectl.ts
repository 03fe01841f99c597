import { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { kubeconfigCredentials } from "../../shared/adapters/kube/credentials.ts";
import { KubeHttp } from "../../shared/adapters/kube/http.ts";
import { defaultKubeconfig, type KubeContext, readContext } from "../../shared/adapters/kube/kubeconfig.ts";

export type KubectlOptions = { kubeconfig?: string; context?: string };

/** The cluster that kubectl would talk to, with the same credentials. */
export function openAsKubectl(options: KubectlOptions): { store: ApiStore; context: KubeContext } {
  const kubeconfig = options.kubeconfig ?? defaultKubeconfig(process.env);
  const context = readContext(kubeconfig, options.context);
  return { context, store: ApiStore.over(new KubeHttp(kubeconfigCredentials(kubeconfig, context.name))) };
}
