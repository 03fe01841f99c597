import { findCondition } from "../../core/objects/conditions.ts";
import { type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { rolloutSelector, stampOf } from "../../core/objects/rollout-metadata.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { summarize } from "../../core/values/text.ts";
import { latest, parseTime } from "../../core/values/time.ts";
import { type Clock, within } from "../../sdk/clock.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { failureOf, OutOfTime, rerunIfStale, Unauthorized, Unreachable, wordForTrouble } from "../../sdk/failures.ts";
import { conditionReporting, isObserved } from "../../sdk/reporting.ts";
import { STACK } from "../stacks/names.ts";
import { obstacleAmong } from "../stacks/rollout/standing.ts";
import type { ClusterReport } from "./clusters.ts";
import { Delivery, type Shipment } from "./delivery.ts";
import { lostRevision } from "./names.ts";

// One visit to a member: write a revision there, and report how far the member has got with it. The report comes from
// the `observedGeneration` and the `Ready` condition of the member's Stacks.

/** A short probe comes first. A cluster that drops packets would otherwise delay all the others for a full timeout. */
const PROBE_TIMEOUT_MS = 4000;

export async function probe(cluster: Reader, clock: Pick<Clock, "after">, key: Key): Promise<void> {
  const answer = cluster.get(key, { metadataOnly: true });
  await within(clock, PROBE_TIMEOUT_MS, answer, () => new Unreachable(`no answer within ${PROBE_TIMEOUT_MS} ms`));
}

function reportOn(stacks: Live[], { readinessOf, onlyChecks, revision, isRollback }: Shipment): ClusterReport {
  // A new revision counts as present once any Stack has it. A rollback counts only once every Stack has observed it.
  const hasIt = (stack: Live): boolean => stampOf(stack)?.revision === revision;
  const isThere = isRollback
    ? stacks.every((stack) => hasIt(stack) && isObserved(stack, conditionReporting))
    : stacks.some(hasIt);
  const seen = { revision: isThere ? revision : undefined };
  // Skip Stacks that lack the revision. They wait for the rollout's own `sources`, and still show the previous result.
  const wait = obstacleAmong(stacks.filter(hasIt), readinessOf);
  const changes = stacks.map(({ status }) => parseTime(findCondition(status, "Ready")?.lastTransitionTime));
  if (!wait) return { ...seen, state: "Ready", readySince: latest(...changes) };
  const { state, message, isAtWork } = wait;
  if (!onlyChecks) return { ...seen, state, message };
  return {
    ...seen,
    state: "Degraded",
    message,
    trouble: state === "Failed" ? "Failed" : isAtWork ? "AtWork" : undefined,
  };
}

/** Reports from the member's Stacks alone, and writes nothing. This works even if the hub has lost the revision. */
async function reportByReading(cluster: Reader, shipment: Shipment): Promise<ClusterReport> {
  const { rollout, revision, content, onlyChecks } = shipment;
  const listed = await cluster.list({ ...STACK, selector: rolloutSelector(rollout) });
  const stacks = listed.filter((stack) => !stampOf(stack)?.leftBehind);
  if (stacks.length > 0 && stacks.every((stack) => stampOf(stack)?.revision === revision))
    return reportOn(stacks, shipment);
  if (content)
    return { state: "Paused", message: "it has only a part of the revision, and gets the rest with its wave" };
  return { state: onlyChecks ? "Drifted" : "Failed", message: lostRevision(revision) };
}

async function deliver(delivery: Delivery, shipment: Shipment): Promise<ClusterReport> {
  await delivery.write(shipment).catch((error) => {
    // During a check, ignore a pause. The member already has the revision, perhaps in an older format, so the write can
    // wait.
    if (!shipment.onlyChecks || troubleOf(error).state !== "Paused") throw error;
  });
  const report = reportOn(delivery.stacks, shipment);
  if (report.state === "Ready") await delivery.tidy();
  return { ...report, leftBehind: delivery.leftBehind };
}

async function deliverOrCheck(cluster: Cluster, shipment: Shipment): Promise<ClusterReport> {
  if (!shipment.content || shipment.onlyReads) return reportByReading(cluster, shipment);
  const delivery = await Delivery.open(cluster, shipment, shipment.content);
  const drifts = shipment.onlyChecks ? delivery.drifts() : [];
  if (drifts.length === 0) return deliver(delivery, shipment);
  const drifted = {
    state: "Drifted" as const,
    message: summarize(drifts.map(({ message }) => message)),
    driftedStacks: drifts.map(({ stack }) => stack),
  };
  if (!shipment.repairs) return drifted;
  const repaired = await deliver(delivery, { ...shipment, onlyChecks: false }).catch(troubleOf);
  if (repaired.state !== "Failed" && repaired.state !== "Paused") return repaired;
  return { ...drifted, message: `${drifted.message}; the repair is held up: ${repaired.message}` };
}

export function troubleOf(error: unknown): ClusterReport {
  if (error instanceof Unreachable)
    return { state: error instanceof Unauthorized ? "Refused" : "Unreachable", message: error.message };
  // A report with no message makes the next reconcile visit the cluster again.
  if (error instanceof OutOfTime) return { state: "Updating" };
  const { reason, message, stalled } = failureOf(error);
  if (reason === "Paused" || reason === "Drifted") return { state: reason, message };
  if (reason === "WriteRefused" || stalled) return { state: "Failed", message };
  // Retry a transient server error, such as from a webhook that is starting, until the rollout's timeout.
  return { state: "Updating", message, isRetried: true };
}

/** Visits one member. Its errors become its report; only repeated stale reads fail the whole reconcile. */
export async function visit(
  open: () => Cluster,
  shipment: Shipment,
  clock: Pick<Clock, "after">,
): Promise<ClusterReport> {
  const attempt = async (): Promise<ClusterReport> => {
    const cluster = open();
    await probe(cluster, clock, keyFor(kinds.Namespace, undefined, SYSTEM_NAMESPACE));
    return deliverOrCheck(cluster, shipment);
  };
  return rerunIfStale(attempt, 1).catch((error) => {
    const trouble = troubleOf(error);
    // A member that could not be checked is retried later. It must not be reported as Updating.
    const isRefused = wordForTrouble(error) === "Refused" || trouble.state === "Failed";
    return shipment.onlyChecks ? { ...trouble, state: isRefused ? "Refused" : "Unreachable" } : trouble;
  });
}
