import { FLEET_MODULE } from "../../shared/controllers/fleet/names.ts";
import { modules } from "../../shared/controllers/index.ts";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import { readFleet } from "../../shared/engine/fleet-file/source.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { Hub } from "../../shared/operations/dial-out/enrol.ts";
import { refuseOtherCluster } from "../../shared/operations/membership/installation.ts";
import { hasModule } from "../../shared/sdk/member.ts";
import { type KubectlOptions, openAsKubectl } from "./kubectl.ts";

export type HubOptions = KubectlOptions & { fleet?: string; hubContext?: string; hubKubeconfig?: string };

/**
 * Opens the hub with kubectl's credentials, by default from the context with the hub's name. `remembered` is the hub's
 * name from the member's enrolment, for when there is no fleet file.
 */
export async function openHubAsKubectl(options: HubOptions, remembered?: string): Promise<Hub> {
  const members = options.fleet ? readFleet(options.fleet, modules).members : [];
  const listed = members.find((member) => member.hub && hasModule(member, FLEET_MODULE))?.name;
  const name = listed ?? remembered;
  if (name === undefined)
    throw new InputError(`a cluster that dials out needs a fleet file with a hub that has the module ${FLEET_MODULE}`);
  try {
    const { store, context } = openAsKubectl({
      kubeconfig: options.hubKubeconfig ?? options.kubeconfig,
      context: options.hubContext ?? name,
    });
    const cluster = createCluster(store, { manager: "wakeline-cli", ignorePause: true });
    if (listed) await refuseOtherCluster(cluster, modules, name);
    return { name, cluster, context };
  } catch (cause) {
    const hint = "its administrator's context can be given with --hub-context and --hub-kubeconfig";
    throw new InputError(`the hub ${name}: ${messageOf(cause)}\n${hint}`, { cause });
  }
}
