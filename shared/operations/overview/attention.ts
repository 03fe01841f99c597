import { AWAITING_PROMOTION } from "../../controllers/releases/names.ts";
import { groupBy } from "../../core/values/groups.ts";
import type { ClusterStatus, Unready } from "../status.ts";
import { byUrgency } from "./applications.ts";

/** `cluster` is the first of the `clusters` that have this trouble. */
export type Attention = Unready & { cluster: string; clusters: string[] };

const AWAITING = ["AwaitingApproval", AWAITING_PROMOTION];

const needsPerson = ({ kind, state, reason, isSuperseded, hasBrokenPods }: Unready): boolean =>
  !isSuperseded &&
  (state === "failed" ||
    hasBrokenPods === true ||
    AWAITING.includes(reason) ||
    (kind === "FleetRollout" && reason === "Paused"));

/**
 * What has failed or is waiting for a person, with one row per problem. A Stack's row also covers its failed release,
 * its failed rollout, and the same Stack in other clusters.
 */
export function attentionAmong(statuses: readonly ClusterStatus[]): Attention[] {
  const all = statuses.flatMap(({ name, notReady }) =>
    notReady.filter(needsPerson).map((item) => ({ ...item, cluster: name })),
  );
  const stacks = all.filter(({ kind }) => kind === "Stack");
  const covered = new Set(
    stacks.flatMap(({ cluster, rollout, releases = [] }) => [
      `FleetRollout ${rollout}`,
      ...releases.map((release) => `${cluster} ${release}`),
    ]),
  );
  const isCovered = ({ kind, cluster, namespace, name, state, reason }: (typeof all)[number]): boolean =>
    state === "failed" &&
    reason !== "Paused" &&
    covered.has(kind === "BatchRelease" ? `${cluster} ${namespace}/${name}` : `${kind} ${name}`);
  return groupBy(
    all.filter((item) => !isCovered(item)),
    ({ kind, namespace, name, reason }) => [kind, namespace, name, reason].join(),
  )
    .map((same) => ({ ...same[0], clusters: same.map(({ cluster }) => cluster) }))
    .sort(byUrgency);
}
