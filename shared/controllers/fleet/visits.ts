import type { Labels } from "../../core/objects/object.ts";
import type { Cluster, Pass } from "../../sdk/contract.ts";
import { OutOfTime } from "../../sdk/failures.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../../sdk/parallel.ts";
import { type ClusterReport, hasArrived, isLetIn, isOnTrial, type Progress } from "./clusters.ts";
import type { Shipment } from "./delivery.ts";
import { WaveGates } from "./gating.ts";
import type { Letter } from "./mailbox/post.ts";
import { packShipment } from "./mailbox/task.ts";
import { troubleOf, visit } from "./member.ts";
import { isOutOfTouch } from "./names.ts";
import { isSoakOver } from "./progress.ts";
import { reach } from "./reach.ts";
import type { VisitPlan } from "./schedule.ts";
import type { RolloutStatus } from "./schema.ts";
import { entryOf } from "./steering.ts";
import type { Pacing } from "./waves.ts";

// Makes as many visits as fit in one reconcile. A visit writes the revision to a cluster and reads back its state.

/** No visit starts after this share of the time budget. The rest is for finishing those that have started. */
const LAST_START = 0.8;
/** This many visits are always made, so that a reconcile whose reads used up its time still makes progress. */
const LEAST_VISITS = 8;

export type Visited = {
  reports: Map<string, ClusterReport>;
  unvisited: Set<string>;
  /** Where the next reconcile should continue. */
  sweep: RolloutStatus["sweep"];
};

export type VisitOptions = {
  progress: Progress;
  pacing: Pacing;
  shipmentOf: (revision: string, labels: Labels) => Promise<Shipment>;
  pass: Pass;
};

/** Describes the latest revision. Its `turn` rises when it is abandoned and with each undo, which may bring it back. */
function latestOf(progress: Progress): NonNullable<Letter["latest"]> {
  const { revision, abandoned, orders } = progress;
  const undos = orders.filter((order) => order.verb === "undo" && order.revision === revision && !order.refused);
  return { revision, time: entryOf(progress, revision)?.time ?? "", turn: 2 * undos.length + (abandoned ? 1 : 0) };
}

export async function visitClusters(
  plan: VisitPlan,
  { progress, pacing, shipmentOf, pass }: VisitOptions,
): Promise<Visited> {
  const members = new Map(pass.fleet.members.map((member) => [member.name, member]));
  const entries = new Map(progress.clusters.map((entry) => [entry.name, entry]));
  const endsSoak = isSoakOver(progress, pacing.now);
  const gates = new WaveGates(progress, pacing, pass);
  const latest = latestOf(progress);
  const reports = new Map<string, ClusterReport>();
  const unvisited = new Set<string>();
  const visitOne = async (name: string, index: number): Promise<void> => {
    const [member, entry] = [members.get(name), entries.get(name)];
    if (!member || !entry?.wantedRevision) return;
    if (index >= LEAST_VISITS && (unvisited.size > 0 || pass.budgetUsed() > LAST_START))
      return void unvisited.add(name);
    const shipment = await shipmentOf(entry.wantedRevision, member.labels);
    const wasConfirmed = entry.confirmedRevision === shipment.revision;
    const isWatched = hasArrived(entry) || (wasConfirmed && isOutOfTouch(entry.state));
    // At the end of a soak, write the revision again. The test is of the revision itself, so the cluster must have all
    // of it and become ready.
    const isRechecked = endsSoak && isOnTrial(entry, progress);
    const onlyChecks = isWatched && !isRechecked;
    const terms = { ...shipment, onlyReads: !isLetIn(entry, progress) };
    const direct = async (open: () => Cluster): Promise<ClusterReport> => {
      const report = await visit(open, { ...terms, wasConfirmed, onlyChecks }, pass.fleet);
      return gates.judge(report, entry, member, shipment.content).catch(troubleOf);
    };
    const letter = async (): Promise<Letter> => {
      const { work, ...bundles } = packShipment(terms);
      return {
        ...bundles,
        for: { kind: "FleetRollout", name: shipment.rollout },
        attempt: `${shipment.revision} ${latest.revision} ${latest.turn}`,
        refresh: shipment.refresh,
        recheck: isRechecked ? progress.soakUntil : undefined,
        latest,
        task: { revision: shipment.revision, work, ...(await gates.packed(entry, shipment.content)) },
      };
    };
    try {
      reports.set(name, await reach(member, { direct, letter }, pass));
    } catch (error) {
      if (!(error instanceof OutOfTime)) throw error;
      unvisited.add(name);
    }
  };
  await inParallel([...plan.urgent, ...plan.swept], visitOne, CONCURRENT_CLUSTERS);
  const through = plan.swept.findLast((name) => !unvisited.has(name)) ?? plan.sweep?.through ?? "";
  return { reports, unvisited, sweep: plan.sweep && unvisited.size > 0 ? { ...plan.sweep, through } : undefined };
}
