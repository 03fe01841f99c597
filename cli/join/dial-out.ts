import { entryOf, postEntry } from "../../shared/controllers/fleet/mailbox/entry.ts";
import { leaseKey, mailboxOf, silenceOf } from "../../shared/controllers/fleet/mailbox/names.ts";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { checkEnrolment, enrol } from "../../shared/operations/dial-out/enrol.ts";
import { readEnrolment } from "../../shared/operations/dial-out/enrolment.ts";
import { closeMailbox } from "../../shared/operations/dial-out/mailbox.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { rerunIfStale } from "../../shared/sdk/failures.ts";
import { type HubOptions, openHubAsKubectl } from "../support/hub.ts";
import type { Installation } from "../support/installation.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

/** The steps of `join` on the hub. Call `finish` after the installation, and `awaitCall` after `doctor`. */
export type HubSteps = { finish(): Promise<void>; awaitCall(timeoutMs: number): Promise<void> };

const NOTHING: HubSteps = { finish: async () => {}, awaitCall: async () => {} };

/** Throws before anything has changed if the hub is needed and cannot be used. */
export async function hubStepsFor(
  { member, standalone }: Installation,
  store: Store,
  options: HubOptions & { dryRun?: boolean },
): Promise<HubSteps> {
  const home = createCluster(store, { manager: "wakeline-cli", ignorePause: true });
  const before = await readEnrolment(home);
  const mailbox = `Namespace ${mailboxOf(member.name)}`;
  if (!standalone?.dialsOut) {
    if (!before) return NOTHING;
    if (!options.fleet)
      throw new InputError(`${before.cluster} dials out, and without its fleet file it would stop: give --fleet`);
    const hub = await openHubAsKubectl(options, before.hub);
    const finish = async (): Promise<void> => {
      if (await closeMailbox(hub.cluster, member.name, options.dryRun))
        print(oneLine(`delete ${mailbox} (on ${hub.name})`));
    };
    return { ...NOTHING, finish };
  }
  // Without a fleet file this is a repair, which leaves the enrolment as it is.
  if (!options.fleet) return NOTHING;
  const hub = await openHubAsKubectl(options);
  await checkEnrolment(member, hub, home);
  return {
    async finish() {
      if (options.dryRun) return tell(`${member.name}: it would be enrolled on ${hub.name}, in the ${mailbox}`);
      await enrol(member, hub, home);
      // Post the new entry. Otherwise an older one with the same revision would override the one just installed.
      await rerunIfStale(async () => {
        const lease = await hub.cluster.get(leaseKey(member.name));
        if (lease) await postEntry(hub.cluster, lease, entryOf(member, standalone.revision, standalone.settings));
      });
      tell(`${member.name}: enrolled on ${hub.name}, in the ${mailbox}`);
    },
    async awaitCall(timeoutMs) {
      const isHeard = async (): Promise<boolean> =>
        !silenceOf(member.name, await hub.cluster.get(leaseKey(member.name)), new Date());
      await waitFor(`${member.name} to call ${hub.name}`, isHeard, { timeoutMs }).catch((cause) => {
        throw new Error(`${messageOf(cause)}: see \`kubectl -n wakeline-system logs deployment/wakeline\` there`, {
          cause,
        });
      });
      tell(`${member.name}: it has called ${hub.name}`);
    },
  };
}
