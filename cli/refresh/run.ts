import { SOURCE } from "../../shared/controllers/sources/names.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { refreshSource } from "../../shared/operations/refresh.ts";
import { type ClusterOptions, loadFleet, openCluster, pickMember } from "../support/clusters.ts";
import { oneLine, print } from "../support/terminal.ts";

type Options = ClusterOptions & { namespace?: string; timeout: number };

export async function runRefresh(name: string, options: Options): Promise<void> {
  const fleet = loadFleet(options);
  const member = pickMember(fleet, options.cluster ?? fleet.members.find(({ hub }) => hub)?.name);
  const key = keyFor(SOURCE, options.namespace ?? SYSTEM_NAMESPACE, name);
  print(oneLine(`${name}: ${await refreshSource(openCluster(member), key, options.timeout)}`));
}
