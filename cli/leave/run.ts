import { mailboxOf } from "../../shared/controllers/fleet/mailbox/names.ts";
import { modules } from "../../shared/controllers/index.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { readEnrolment } from "../../shared/operations/dial-out/enrolment.ts";
import { closeMailbox } from "../../shared/operations/dial-out/mailbox.ts";
import { type LeaveStep, leaveCluster } from "../../shared/operations/membership/leave.ts";
import { dialsOut } from "../../shared/sdk/member.ts";
import { type ClusterOptions, loadFleet, pickMember } from "../support/clusters.ts";
import { type HubOptions, openHubAsKubectl } from "../support/hub.ts";
import { openAsKubectl } from "../support/kubectl.ts";
import { UsageError } from "../support/options.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

type Options = ClusterOptions &
  HubOptions & { deleteUpstreamCrds?: boolean; dryRun?: boolean; only?: "hub" | "cluster" };

const onStep = ({ action, object, note }: LeaveStep): void =>
  print(oneLine(`${action} ${object}${note ? ` (${note})` : ""}`));

async function leaveHub(options: Options, name: string, hubName?: string): Promise<void> {
  const hub = await openHubAsKubectl(options, hubName);
  if (await closeMailbox(hub.cluster, name, options.dryRun))
    onStep({
      action: "delete",
      object: `Namespace ${mailboxOf(name)}`,
      note: `its mailbox on ${hub.name}, with its credentials`,
    });
  else if (options.only) throw new InputError(`the context ${hub.context.name} has no mailbox of ${name}`);
  else tell(`warning: the context ${hub.context.name} has no mailbox of ${name}`);
}

export async function runLeave(options: Options): Promise<void> {
  const { deleteUpstreamCrds, dryRun } = options;
  // A cluster that was taken out of the fleet file first can still leave, by its name.
  const name = options.cluster ?? (options.fleet ? pickMember(loadFleet(options), undefined).name : undefined);
  if (options.only === "hub") {
    if (!options.cluster) throw new UsageError("--only hub needs --cluster");
    return leaveHub(options, options.cluster, options.hubContext);
  }
  const { store, context } = openAsKubectl(options);
  tell(`using the context ${context.name}`);
  // Remove the mailbox first. Once the cluster is out of the fleet file, only its own enrolment records the mailbox.
  const first = async (): Promise<void> => {
    if (options.only) return;
    const enrolment = await readEnrolment(store);
    const listed = options.fleet ? loadFleet(options).members.find((member) => member.name === name) : undefined;
    if (!enrolment && !(listed && dialsOut(listed))) return;
    // Take the name from the user. A member must not be able to choose whose mailbox is deleted.
    if (name === undefined) throw new UsageError("this cluster dials out: name it with --cluster");
    await leaveHub(options, name, enrolment?.hub);
  };
  await leaveCluster(store, { name, modules, deleteUpstreamCrds, dryRun, first, onStep });
  tell(dryRun ? "nothing was changed" : "wakeline has left the cluster; take it out of the fleet file too");
}
