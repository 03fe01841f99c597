import { inParallel } from "../shared/runtime/children.ts";
import type { Member } from "../shared/runtime/fleet.ts";
import { loadFleet, pickMember, type TargetOptions } from "./target.ts";

/** Wide enough that dead clusters time out side by side. */
const CONCURRENT_CLUSTERS = 128;

/** Runs `work` for the cluster that `--cluster` names, or for all at once. `work` reports its own failures. */
export function eachCluster<T>(options: TargetOptions, work: (member: Member) => Promise<T>): Promise<T[]> {
  const fleet = loadFleet(options);
  return inParallel(options.cluster ? [pickMember(fleet, options.cluster)] : fleet.members, work, CONCURRENT_CLUSTERS);
}
