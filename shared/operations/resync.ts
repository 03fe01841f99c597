import { requestResync } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import type { Member } from "../sdk/member.ts";

/** Has the forwarder wake every subject. A paused cluster is asked too, so that each object comes to show the pause. */
export async function resync(member: Member, open: (member: Member) => Cluster, now: Date): Promise<void> {
  await requestResync(open({ ...member, paused: false }), now);
}
