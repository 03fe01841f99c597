import { entryOf, postEntry } from "../controllers/fleet/mailbox/entry.ts";
import { leaseKey, silenceOf } from "../controllers/fleet/mailbox/names.ts";
import { RESYNC_REQUESTED_AT } from "../core/objects/well-known.ts";
import { type FleetFile, revisionFor } from "../engine/fleet-file/parse.ts";
import { requestResync } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { dialsOut, type Member } from "../sdk/member.ts";

/**
 * Asks the forwarder to wake every subject. A paused cluster is asked too, so that its objects report the pause. For a
 * dial-out cluster, the request goes into its mailbox together with its fleet file entry.
 */
export async function resync(
  member: Member,
  fleet: FleetFile,
  open: (member: Member) => Cluster,
  now: Date,
): Promise<void> {
  if (!dialsOut(member)) return requestResync(open({ ...member, paused: false }), now);
  const home = fleet.members.find(({ hub }) => hub);
  const hub = home && open({ ...home, paused: false });
  await rerunIfStale(async () => {
    const lease = await hub?.get(leaseKey(member.name));
    if (!hub || !lease) throw new Error(silenceOf(member.name, undefined, now));
    const entry = entryOf(member, revisionFor(fleet, member), fleet.settings);
    await postEntry(hub, lease, entry, { [RESYNC_REQUESTED_AT]: now.toISOString() });
  });
}
