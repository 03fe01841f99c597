import { messageOf } from "../../shared/core/values/errors.ts";
import { type ClusterOptions, loadFleet } from "../support/clusters.ts";
import type { KubectlOptions } from "../support/kubectl.ts";
import { UsageError } from "../support/options.ts";
import { oneLine, tell } from "../support/terminal.ts";

/** One cluster after another, so that their output does not mix. One that fails does not stop the others. */
export async function joinAll<T extends ClusterOptions & KubectlOptions>(
  options: T,
  join: (options: T) => Promise<void>,
): Promise<void> {
  if (!options.fleet) throw new UsageError("--all needs --fleet");
  const failed: string[] = [];
  const { members } = loadFleet(options);
  for (const { name, connection } of members) {
    // Use kubectl's kubeconfig. The one in the fleet file has only the functions' rights, and cannot grant any.
    await join({ ...options, cluster: name, context: connection?.context ?? name }).catch((error) => {
      tell(oneLine(`${name}: ${messageOf(error)}`));
      failed.push(name);
    });
  }
  if (failed.length > 0)
    throw new Error(`${failed.length} of ${members.length} clusters are not up to date: ${failed.join(", ")}`);
}
