import type { Manifest } from "../../../core/objects/object.ts";
import { progressing } from "../../../core/objects/readiness.ts";
import type { Finding, Judge } from "../health/health.ts";
import type { Plan } from "../plan/plan.ts";
import type { Work } from "../plan/work.ts";
import { groupsOf, notServed } from "../render/compose.ts";
import {
  compareStages,
  dependsOnOccasion,
  isHook,
  isTransient,
  MAIN_STAGE,
  type Stage,
  stagesOf,
} from "../render/hooks.ts";
import type { Clearance } from "./clearance.ts";
import { hasOldPods, keepWhatPodsUse, pruneDeparted } from "./departed.ts";
import type { Objection } from "./dry-run.ts";
import { type ExpectedRefusals, expectedRefusalsOf, isVerdict } from "./expected-refusals.ts";
import { deleteExpiredHooks, noteHookProgress } from "./hook-progress.ts";
import type { Pruned } from "./prune.ts";
import { applyStages, type Staged } from "./stages.ts";
import { watchStatus } from "./watching.ts";

// Carries out a plan: adds new objects to the inventory, applies the stages that are due, and prunes.

/** The result of applying a plan. */
export type Result = Pick<Staged, "findings" | "held" | "unfinished"> & {
  refusals: string[];
  /** At least one refusal is final: the API server would give it again on a retry. */
  isRefusedForGood: boolean;
  pruned?: Pruned;
  unmet: string[];
  warnings: string[];
  /** The hooks have made progress, so another reconcile has more to do. */
  again?: boolean;
};

function awaitedFinding(object: Manifest, stage: Stage): Finding {
  const child = { object, live: undefined, stage, isPending: true };
  return { child, live: undefined, health: progressing("Waiting", notServed(object)) };
}

function refusedBy(
  objections: Objection[],
  { expectedRefusals }: ExpectedRefusals,
): Pick<Result, "refusals" | "isRefusedForGood"> {
  return {
    refusals: objections.map(({ refusal }) => refusal.message),
    isRefusedForGood: objections.some(
      ({ child, refusal }) => isVerdict(refusal) && !expectedRefusals(child.object, refusal),
    ),
  };
}

/** Saves what is about to be written, before the first write. A crash then leaves no object outside the inventory. */
async function noteIntent(
  { composition: { wanted, content }, occasion, change, children, hooks, leaving }: Plan,
  work: Work,
): Promise<void> {
  const { ledger, inventory, authority, pass } = work;
  if (occasion === "install" && wanted.some(({ object }) => dependsOnOccasion(object)))
    ledger.install = { content, done: ledger.install?.done ?? false };
  const endsInstall = occasion !== "install" && Boolean(ledger.install?.content);
  if (endsInstall) ledger.install = { content: "", done: true };
  const isNewChange = ledger.change?.number !== change.number;
  if (ledger.change || wanted.some(({ object }) => isHook(object))) ledger.change = change;
  const objects = [...children, ...hooks.done];
  ledger.note(await watchStatus(pass.cluster, objects, authority.namespace));
  const isCreated = ledger.isBlank && objects.length === 1 && children[0]?.isPending === false;
  const reasonsToSave = [
    endsInstall,
    isNewChange && ledger.change !== undefined,
    keepWhatPodsUse(inventory, leaving, children),
    // The only object of a new Stack may already have been created. No write follows then, so no save is needed.
    ...objects.map(({ object }) => ledger.expect(object) && !isCreated),
  ];
  if (reasonsToSave.includes(true)) await ledger.save();
}

export async function applyPlan(plan: Plan, clearance: Clearance, judge: Judge, work: Work): Promise<Result> {
  const { composition, occasion, change, due, spent, hooks, named, leaving, isChange, warnings } = plan;
  const { stack, cluster, authority, ledger, pass } = work;
  const { awaited, content } = composition;
  const isBlocked = clearance.is !== "Cleared";
  if (!isBlocked) {
    await noteIntent(plan, work);
    await deleteExpiredHooks(hooks.expired, work);
  }
  const unserved = awaited.flatMap((object) => {
    const [stage] = stagesOf(object, occasion);
    return stage ? awaitedFinding(object, stage) : [];
  });
  if (unserved.length > 0) ledger.note({ missingGroups: groupsOf(awaited) });
  const staged = await applyStages(due, [...spent, ...unserved, ...hooks.later], {
    stack,
    cluster,
    ledger,
    judge,
    isChange,
    isBlocked,
    pass,
  });
  const objections = clearance.is === "Refused" ? clearance.objections : [];
  const refused = refusedBy([...objections, ...staged.objections], expectedRefusalsOf(due, authority));
  const result: Result = { ...staged, ...refused, unmet: clearance.is === "Blocked" ? clearance.unmet : [], warnings };
  if (isBlocked || staged.unfinished) return result;

  const hasMore = hooks.later.length > 0 || composition.wanted.some(({ object }) => isTransient(object));
  result.again = noteHookProgress(staged, work) && hasMore;
  const isApplied = refused.refusals.length + staged.held.length + unserved.length + hooks.later.length === 0;
  if (isApplied) ledger.note({ applied: content, appliedSecrets: change.secrets, checked: undefined });
  const hooksAreDone = staged.findings.every(({ child, health }) => !isHook(child.object) || health.state === "ready");
  if (ledger.install && occasion === "install" && isApplied && hooksAreDone) ledger.install = { content, done: true };
  await ledger.saveHistory();
  // Pruning belongs to the main stage, so it waits for earlier stages, even if the main stage has nothing to apply.
  const isEarly = ({ child, health }: Finding): boolean =>
    health.state !== "ready" && compareStages(child.stage, MAIN_STAGE) < 0;
  if (!isApplied || (leaving.length > 0 && !pass.isRehearsal && staged.findings.some(isEarly))) return result;
  const isRolling = staged.findings.some(({ live }) => hasOldPods(live, pass));
  const pruned = await pruneDeparted(ledger, named, work, { now: pass.now, isRolling });
  await ledger.saveHistory();
  return { ...result, pruned, unfinished: pruned.unfinished };
}
