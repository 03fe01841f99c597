import { modules } from "../../shared/controllers/index.ts";
import { type LeaveStep, leaveCluster } from "../../shared/operations/membership/leave.ts";
import { type ClusterOptions, loadFleet, pickMember } from "../support/clusters.ts";
import { type KubectlOptions, openAsKubectl } from "../support/kubectl.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

type Options = ClusterOptions & KubectlOptions & { deleteUpstreamCrds?: boolean; dryRun?: boolean };

const onStep = ({ action, object, note }: LeaveStep): void =>
  print(oneLine(`${action} ${object}${note ? ` (${note})` : ""}`));

export async function runLeave(options: Options): Promise<void> {
  const { deleteUpstreamCrds, dryRun } = options;
  // A cluster that was taken out of the fleet file first can still leave, by its name.
  const name = options.cluster ?? (options.fleet ? pickMember(loadFleet(options), undefined).name : undefined);
  const { store, context } = openAsKubectl(options);
  tell(`using the context ${context.name}`);
  await leaveCluster(store, { name, modules, deleteUpstreamCrds, dryRun, onStep });
  tell(dryRun ? "nothing was changed" : "wakeline has left the cluster; take it out of the fleet file too");
}
