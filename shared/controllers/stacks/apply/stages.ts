// Applies a Stack's objects stage by stage. Each stage waits until the stages before it are healthy.
import { asksToBeKept, PRUNE } from "../../../core/objects/kept.ts";
import type { Live } from "../../../core/objects/object.ts";
import { progressing } from "../../../core/objects/readiness.ts";
import { groupBy } from "../../../core/values/groups.ts";
import type { Cluster, Pass, Written } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";
import { type Applied, applyOne, applySet } from "../../../sdk/object-set.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { isBatched } from "../../releases/names.ts";
import type { Finding, Judge } from "../health/health.ts";
import type { Ledger } from "../ledger.ts";
import { isAppliedOnce, ownerLabels } from "../names.ts";
import { belongsTo } from "../ownership.ts";
import type { StackChild } from "../plan/children.ts";
import { guarded, isEarlierRun, isSameRun, mustBeReplaced, runOf } from "../plan/runs.ts";
import { compareStages, isHelmHook, isOneShot } from "../render/hooks.ts";
import type { Objection } from "./dry-run.ts";
import { mayReplace, replace } from "./replace.ts";

export type Staging = {
  stack: Live;
  cluster: Cluster;
  ledger: Ledger;
  judge: Judge;
  /** There is new content, so each stage waits for earlier ones. A repair of fully applied content does not wait. */
  isChange: boolean;
  /** Nothing new may be applied at all. */
  isBlocked: boolean;
  pass: Pass;
};

export type Staged = {
  findings: Finding[];
  objections: Objection[];
  /** Objects that need a write, but whose stage must still wait. */
  held: StackChild[];
  unfinished: boolean;
};

/** The child in the form to send now. A Job that deletes itself may be sent suspended, or without its time to live. */
function formOf(child: StackChild, { ledger, pass }: Staging): StackChild {
  return pass.isRehearsal ? child : guarded(child, ledger.inventory.find(child.object));
}

async function write(child: StackChild, staging: Staging): Promise<Written> {
  const { cluster, stack } = staging;
  const { object, live } = child;
  if (child.isImplied) return cluster.write({ do: "create", object });
  if (live && isAppliedOnce(object)) {
    // The object is never updated, but pruning reads the live annotations. So copy a request to keep it onto it.
    const annotations = asksToBeKept(object) && !asksToBeKept(live) ? { [PRUNE]: "disabled" } : undefined;
    return cluster.write({ do: "patch", live, patch: { metadata: { labels: ownerLabels(stack), annotations } } });
  }
  const successor = (): StackChild => formOf({ ...child, live: undefined }, staging);
  if (live && mustBeReplaced(child)) return replace(cluster, child, live, successor());
  const written = await applyOne(cluster, formOf(child, staging));
  return live && written.result === "refused" && mayReplace(child, written)
    ? replace(cluster, child, live, successor())
    : written;
}

type Result = Applied<StackChild>["results"][number];

function record(results: readonly Result[], { stack, ledger, pass }: Staging): void {
  for (const { child, live } of results)
    if (live && belongsTo(live, stack)) ledger.inventory.record(live, runOf(child.object, live, pass));
}

/**
 * Saves the Jobs' runs in the inventory. Then it resumes or gives a time to live to the Jobs that waited for that save.
 */
async function advanceRuns(results: readonly Result[], staging: Staging): Promise<void> {
  const moving = results.filter(({ child, live, paused }) => {
    if (!live || paused || !isOneShot(child.object) || !isSameRun(child.object, live)) return false;
    return !staging.cluster.wasApplied(formOf({ ...child, live }, staging));
  });
  if (moving.length === 0) return;
  await staging.ledger.save();
  await inParallel(moving, async (result) => {
    result.live = accepted(
      await applyOne(staging.cluster, formOf({ ...result.child, live: result.live }, staging)),
    ).live;
  });
}

async function findingOf({ child, live, paused }: Result, { judge }: Staging): Promise<Finding> {
  const waiting = (message: string): Finding => ({ child, live, health: progressing("Waiting", message) });
  if (!live || (paused && child.isPending)) return waiting("it is paused, and has a change waiting");
  if (isEarlierRun(child, live)) return waiting("its earlier run is being deleted");
  return { child, live, health: await judge(child, live) };
}

/**
 * Whether an earlier object's health makes `stage` wait. As in Helm, Helm's post hooks do not wait for the main objects
 * to be healthy, since those may be waiting for the hook. For the same reason, configuration that is written after a
 * batched release waits only for that release.
 */
function holdsBack({ child, health }: Finding, stage: readonly StackChild[]): boolean {
  if (stage.every(({ followsRelease }) => followsRelease)) return health.state !== "ready" && isBatched(child.object);
  const isHelmPost = stage.every(({ object, stage: { phase } }) => phase === "post" && isHelmHook(object));
  return health.state !== "ready" && !(isHelmPost && child.stage.phase === "main" && health.reason !== "Waiting");
}

/** `spent` is the health of objects that are not written now. They make later stages wait like any other object. */
export async function applyStages(
  children: readonly StackChild[],
  spent: readonly Finding[],
  staging: Staging,
): Promise<Staged> {
  const staged: Staged = { findings: [...spent], objections: [], held: [], unfinished: false };
  const sorted = children.toSorted((left, right) => compareStages(left.stage, right.stage));
  for (const stage of groupBy(sorted, ({ stage: { phase, weight, turn = 0 } }) => `${phase} ${weight} ${turn}`)) {
    const isEarlier = ({ child }: Finding): boolean => compareStages(child.stage, stage[0].stage) < 0;
    const mustWait =
      staging.isBlocked ||
      staged.held.length + staged.objections.length > 0 ||
      (staging.isChange &&
        !staging.pass.isRehearsal &&
        staged.findings.some((finding) => isEarlier(finding) && holdsBack(finding, stage)));
    const due = mustWait ? stage.filter(({ isPending }) => !isPending) : stage;
    if (mustWait) staged.held.push(...stage.filter(({ isPending }) => isPending));
    const { results, refusals, unfinished } = await applySet(due, (child) => write(child, staging));
    record(results, staging);
    staged.objections.push(...refusals);
    staged.unfinished = unfinished;
    if (!unfinished) await advanceRuns(results, staging);
    staged.findings.push(...(await inParallel(results, (result) => findingOf(result, staging))));
    if (unfinished) break;
  }
  return staged;
}
