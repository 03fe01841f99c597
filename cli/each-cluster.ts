import type { Member } from "../shared/sdk/member.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../shared/sdk/parallel.ts";
import { loadFleet, pickMember, type TargetOptions } from "./target.ts";

/** Runs `work` for the cluster that `--cluster` names, or for all at once. `work` reports its own failures. */
export function eachCluster<T>(options: TargetOptions, work: (member: Member) => Promise<T>): Promise<T[]> {
  const fleet = loadFleet(options);
  return inParallel(options.cluster ? [pickMember(fleet, options.cluster)] : fleet.members, work, CONCURRENT_CLUSTERS);
}
