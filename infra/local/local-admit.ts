import { join } from "node:path";
import type { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { createAuthority } from "../../shared/adapters/pki/authority.ts";
import { modules } from "../../shared/controllers/index.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { textAt } from "../../shared/core/values/json.ts";
import { CONFIGURATION_NAME } from "../../shared/engine/admission/address.ts";
import { CONFIGURATION_KINDS } from "../../shared/engine/admission/ca-bundle.ts";
import { reachesAdmit } from "../../shared/engine/admission/probe.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { policyKeys } from "../../shared/operations/manifests/policies.ts";
import { webhookManifests } from "../../shared/operations/manifests/webhooks.ts";
import { deleteIfPresent } from "../../shared/operations/membership/installation.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { accepted, rerunIfStale } from "../../shared/sdk/failures.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { applyAll } from "./join.ts";
import { openStore, writePrivate } from "./kubeconfig.ts";
import { freePort, LOOPBACK } from "./processes.ts";

/** An API server picks up a configuration in well under a second. */
const REACH_TIMEOUT_MS = 8000;

/** The emulator's `admit`: its certificate, its command line, and the configurations that send API servers to it. */
export class LocalAdmit {
  readonly files: Record<"ca" | "cert" | "key", string>;
  private readonly registered = new Set<string>();
  caBundle = "";
  url = "";

  constructor(
    dir: string,
    private readonly kubeconfig: string,
  ) {
    this.files = { ca: join(dir, "admit-ca.crt"), cert: join(dir, "admit.crt"), key: join(dir, "admit.key") };
  }

  /** Writes the certificates, and returns the flags with which `wakeline serve` uses them. */
  async prepare(): Promise<string[]> {
    const { ca, cert, key } = this.files;
    const [authority, port] = await Promise.all([createAuthority("wakeline-admit-ca"), freePort()]);
    const pair = await authority.issue("wakeline-admit");
    await Promise.all([writePrivate(ca, authority.cert), writePrivate(cert, pair.cert), writePrivate(key, pair.key)]);
    this.caBundle = authority.cert;
    this.url = `https://${LOOPBACK}:${port}`;
    const tls = ["--tls-cert-file", cert, "--tls-private-key-file", key, "--client-ca-file", ca];
    return ["--port", String(port), ...tls];
  }

  /** Replaces an earlier run's configurations. */
  async register(member: Member, standalone?: boolean): Promise<void> {
    await this.inCluster(member.name, async (cluster, store) => {
      await removeLocalConfigurations(cluster);
      this.registered.add(member.name);
      const target = { baseUrl: this.url, caBundle: this.caBundle };
      await applyAll(store, await webhookManifests(member, modules, target, standalone));
    });
  }

  /** Waits for the cluster's API server to call the server, and says whether it did. */
  async isReachedBy(name: string): Promise<boolean> {
    const wait = (cluster: Cluster): Promise<boolean> =>
      waitFor("the webhook", () => reachesAdmit(cluster), { timeoutMs: REACH_TIMEOUT_MS });
    if (await this.inCluster(name, wait).catch(() => false)) return true;
    // Remove the policies, since without the webhook they would refuse every new template.
    await this.inCluster(name, removePolicies);
    return false;
  }

  /**
   * Removes the webhooks, so that a cluster that outlives the emulator stops calling a closed port. Errors are ignored.
   */
  async unregister(names = [...this.registered]): Promise<void> {
    for (const name of names) this.registered.delete(name);
    await Promise.allSettled(names.map((name) => this.inCluster(name, removeLocalConfigurations)));
  }

  private async inCluster<T>(name: string, work: (cluster: Cluster, store: ApiStore) => Promise<T>): Promise<T> {
    const store = openStore(this.kubeconfig, name);
    try {
      return await work(createCluster(store, { manager: "wakeline-dev", ignorePause: true }), store);
    } finally {
      await store.http.close();
    }
  }
}

async function removePolicies(cluster: Cluster): Promise<void> {
  for (const key of policyKeys(modules)) await deleteIfPresent(cluster, key);
}

/** Removes the emulator's webhooks. Throws if they point elsewhere, since they then belong to a real installation. */
async function removeLocalConfigurations(cluster: Cluster): Promise<void> {
  for (const resource of CONFIGURATION_KINDS) {
    await rerunIfStale(async () => {
      const live = await cluster.get(keyFor(resource, undefined, CONFIGURATION_NAME));
      if (!live) return;
      if (live.webhooks && !textAt(live, "webhooks", 0, "clientConfig", "url")?.startsWith(`https://${LOOPBACK}:`)) {
        throw new Error(`${live.kind} ${CONFIGURATION_NAME} belongs to a deployed wakeline: use another cluster`);
      }
      accepted(await cluster.write({ do: "delete", live }));
    });
  }
  await removePolicies(cluster);
}
