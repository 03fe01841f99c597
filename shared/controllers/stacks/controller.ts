import { type Condition, withCondition } from "../../core/objects/conditions.ts";
import { describe, type Live, refOf } from "../../core/objects/object.ts";
import { failed, progressing, type Readiness, ready } from "../../core/objects/readiness.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isRollingWorkload } from "../../core/objects/workload.ts";
import { at, objectAt, textAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import { earliest } from "../../core/values/time.ts";
import type { Cluster, Failure, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { accepted } from "../../sdk/failures.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { type Applied, applySet, applyTarget, type Target } from "../../sdk/object-set.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { compose } from "./compose.ts";
import { withConfigDigests } from "./config-digest.ts";
import { hasOldPods, keepWhatPodsUse, pruneDeparted } from "./departed.ts";
import { checkOwnership, Inventory, prune } from "./inventory.ts";
import { MixedRevisions } from "./one-revision.ts";
import { belongsTo } from "./ownership.ts";
import { clusterFor } from "./privilege.ts";
import { withoutSoak, wouldRunAgain } from "./rollback.ts";
import { isEarlierRun, isOneShot, isSpent, runOf, withRunDigest, writeOneShot } from "./runs.ts";
import { type InventoryEntry, type StackSpec, type StackStatus, stack } from "./schema.ts";
import { watchStatus } from "./watching.ts";

const FINALIZER = "wakeline.dev/delete-objects";
const MOST_WARNINGS = 20;

type Finding = { target: Target; health: Readiness };

/** A workload that is as we applied it, at the size that we gave it, has no autoscaler's work to lose. */
function mayLoseScale(cluster: Cluster, { object, live }: Target): boolean {
  if (!live || !isRollingWorkload(object)) return false;
  const size = at(object, "spec", "replicas");
  return !cluster.wasApplied(object, live) || (size !== undefined && size !== at(live, "spec", "replicas"));
}

/** Those of the workloads' namespaces, whoever made them. */
async function liveAutoscalers(reader: Cluster, targets: Target[]): Promise<Live[]> {
  const namespaces = [
    ...new Set(targets.filter((target) => mayLoseScale(reader, target)).map(({ object }) => object.metadata.namespace)),
  ];
  const found = await inParallel(namespaces, (namespace) =>
    reader.list({ ...kinds.HorizontalPodAutoscaler, namespace }),
  );
  return found.flat();
}

function findingOf({ target, live, paused }: Applied<Target>["results"][number], pass: Pass): Finding {
  const waiting = (message: string): Finding => ({ target, health: progressing("Waiting", message) });
  if (!live || (paused && !pass.cluster.wasApplied(target.object, live)))
    return waiting("it is paused, and has a change waiting");
  return isEarlierRun(target, live)
    ? waiting("its earlier run is being deleted")
    : { target, health: pass.readinessOf(live) };
}

function spentFinding(target: Target, entry: InventoryEntry | undefined): Finding {
  const gone = failed("Failed", "it failed and is gone; change it to run it again");
  return { target, health: entry?.run?.state === "Failed" ? gone : ready() };
}

function readiness(findings: Finding[]): Omit<Condition, "type"> {
  const having = (state: Readiness["state"]): string[] =>
    findings.flatMap(({ target, health }) =>
      health.state === state && "message" in health ? `${describe(target.object)}: ${health.message}` : [],
    );
  const [failed, waiting] = [having("failed"), having("progressing")];
  if (failed.length > 0) return { status: "False", reason: "RolloutFailed", message: summarize(failed) };
  if (waiting.length > 0)
    return { status: "False", reason: "Progressing", message: `waiting for ${summarize(waiting)}` };
  return { status: "True", reason: "RolledOut", message: `${findings.length} objects are up to date` };
}

async function converge(
  { live: subject, spec, status = {} }: Subject<StackSpec, StackStatus>,
  pass: Pass,
): Promise<Outcome> {
  // First, so that going back to Orphan holds even while the sources are broken.
  const live = await setFinalizer(pass.cluster, subject, FINALIZER, spec.deletionPolicy === "Delete");
  const authority = { namespace: live.metadata.namespace ?? "", account: spec.serviceAccountName };
  const cluster = clusterFor(authority, pass);
  const { wanted, warnings } = await compose(live, spec, pass);
  const targets: Target[] = withConfigDigests(
    await inParallel(wanted, async ({ object, confidential }) => ({
      object: withRunDigest(object),
      confidential,
      live: await cluster.get(refOf(object)),
    })),
  ).map((target) => withoutSoak(live, target));
  const inventory = new Inventory(status.inventory);
  await checkOwnership(pass.cluster, targets, { stack: live, inventory, adopt: spec.adopt ?? false });
  const autoscalers = await liveAutoscalers(pass.cluster, targets);
  const watching = await watchStatus(
    pass.cluster,
    wanted.map(({ resource }) => resource),
  );

  // Recorded before it is written, so that an instance that dies in between leaves nothing that cannot be pruned.
  const hasNews = keepWhatPodsUse(inventory, targets) || targets.some(({ object }) => !inventory.find(object));
  for (const { object } of targets) inventory.record(object);
  const ahead = { status: { inventory: inventory.list(), watched: watching.watched } };
  if (hasNews) accepted(await pass.cluster.write({ do: "patch", live, patch: ahead, subresource: "status" }));

  const spent = targets.filter((target) => isSpent(target, inventory.find(target.object)));
  const skipped = targets.filter((target) => !spent.includes(target) && wouldRunAgain(live, target));
  const { results, refusals } = await applySet(
    cluster,
    targets.filter((target) => !spent.includes(target) && !skipped.includes(target)),
    {
      autoscalers,
      write: (target) => (isOneShot(target.object) ? writeOneShot(cluster, target) : applyTarget(cluster, target)),
    },
  );
  for (const result of results)
    if (result.live && belongsTo(result.live, live))
      inventory.record(result.target.object, result.live, runOf(result.live, pass));
  const pruning = { stack: live, cluster, authority, inventory };
  const isRolling = results.some((result) => hasOldPods(result.live, pass));
  const earlier = status.departed ?? [];
  const { refusals: unpruned, departed } =
    refusals.length > 0
      ? { refusals: [], departed: earlier }
      : await pruneDeparted(earlier, targets, pruning, { now: pass.now, isRolling });

  const unseen = spent.filter(({ object }) => inventory.find(object)?.run?.state === "Started");
  const notes = [
    ...warnings,
    ...unseen.map(({ object }) => `${describe(object)} went before its result was seen`),
    ...skipped.map(({ object }) => `${describe(object)} is not run again in a rollback`),
  ];
  const problems = [...refusals, ...unpruned];
  const failure: Failure | undefined =
    problems.length > 0
      ? { reason: refusals.length > 0 ? "ApplyFailed" : "PruneFailed", message: summarize(problems) }
      : undefined;
  const findings = [
    ...results.map((result) => findingOf(result, pass)),
    ...spent.map((target) => spentFinding(target, inventory.find(target.object))),
  ];
  const condition = readiness(findings);
  return {
    status: {
      ...watching,
      inventory: inventory.list(),
      departed: departed.length > 0 ? departed : undefined,
      warnings: notes.length > 0 ? notes.slice(0, MOST_WARNINGS) : undefined,
      conditions: withCondition(status.conditions, { type: "Ready", ...condition }, pass.now),
    },
    failure:
      failure ??
      (condition.reason === "RolloutFailed"
        ? { reason: condition.reason, message: condition.message ?? "", terminal: true }
        : undefined),
    wakeAt: failure ? undefined : earliest(...departed.map(({ until }) => new Date(until))),
    warnings: notes,
  };
}

async function reconcile(subject: Subject<StackSpec, StackStatus>, pass: Pass): Promise<Outcome> {
  return converge(subject, pass).catch((error): Outcome => {
    if (error instanceof MixedRevisions) {
      const waiting = { type: "Ready", status: "False", reason: "MixedRevisions", message: error.message } as const;
      return {
        status: { ...subject.status, conditions: withCondition(subject.status?.conditions, waiting, pass.now) },
      };
    }
    throw error;
  });
}

/** Reads the spec as it stands, valid or not. */
async function finalize(live: Live, pass: Pass): Promise<Outcome> {
  if (at(live, "spec", "deletionPolicy") === "Delete" && live.metadata.finalizers?.includes(FINALIZER)) {
    const authority = { namespace: live.metadata.namespace ?? "", account: textAt(live, "spec", "serviceAccountName") };
    const inventory = new Inventory(stack.status.parse(objectAt(live, "status")).inventory);
    const pruning = { stack: live, cluster: clusterFor(authority, pass), authority, inventory };
    const { refusals, paused } = await prune(inventory.keysBeside([]), pruning);
    const causes = paused > 0 ? [...refusals, `${paused} objects are paused`] : refusals;
    const message = `${summarize(causes)}. Set spec.deletionPolicy to Orphan to leave them`;
    if (causes.length > 0) return { failure: { reason: "PruneFailed", message } };
  }
  await setFinalizer(pass.cluster, live, FINALIZER, false);
  return {};
}

export const stackController = defineController(stack, { reconcile, finalize });
