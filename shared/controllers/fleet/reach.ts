import type { Cluster, Pass } from "../../sdk/contract.ts";
import { dialsOut, type Member } from "../../sdk/member.ts";
import type { ClusterReport } from "./clusters.ts";
import { type Letter, type PostedReport, post } from "./mailbox/post.ts";

// A visit is one piece of work in a member, in two forms: for a member that the hub calls, and for one that dials out.
// Only this file chooses between them. The work and the report are the same either way.

export type Visit<Report extends ClusterReport> = {
  /** Does the work on the member's API server. */
  direct: (open: () => Cluster) => Promise<Report>;
  /** Describes the work as data, so that a member which dials out can do it itself. */
  letter: () => Promise<Letter>;
};

export function reach<Report extends ClusterReport>(
  member: Member,
  { direct, letter }: Visit<Report>,
  pass: Pass,
): Promise<Report | PostedReport> {
  return dialsOut(member) ? post(member, letter, pass) : direct(() => pass.fleet.open(member));
}
