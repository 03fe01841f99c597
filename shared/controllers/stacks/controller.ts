import type { Live } from "../../core/objects/object.ts";
import { PENDING, progressing } from "../../core/objects/readiness.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import type { Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { OutOfTime, PassFailure } from "../../sdk/failures.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { isRefreshed } from "../../sdk/refresh.ts";
import { applyPlan } from "./apply/apply.ts";
import { clear } from "./apply/clearance.ts";
import { keepDeleteHooks } from "./apply/delete-hooks.ts";
import { finalize } from "./apply/deletion.ts";
import { createJudge, type Finding } from "./health/health.ts";
import { notReady, outcomeOf } from "./health/verdict.ts";
import { Ledger } from "./ledger.ts";
import { SECRET_DIFFERS, STACK_FINALIZER, Waiting } from "./names.ts";
import { awaitDependencies, unmetDependencies } from "./plan/dependencies.ts";
import { createFirst, listFirstCreated } from "./plan/first-create.ts";
import { planPass } from "./plan/plan.ts";
import { openWork } from "./plan/work.ts";
import { composeOwn, KindsMissing } from "./render/compose.ts";
import { END_STAGE } from "./render/hooks.ts";
import { reconcileCopies } from "./rollout/controller.ts";
import { reloadNotes, reloadsCausedBy } from "./rollout/reloads.ts";
import { type StackSpec, stack as stackDefinition } from "./schema.ts";
import type { StackStatus } from "./status.ts";

function reloadFinding(live: Live, { readinessOf }: Pass): Finding {
  const health = isRefreshed(live) ? readinessOf(live) : progressing(PENDING, "it has not seen the change yet");
  return { child: { object: live, live, stage: END_STAGE, isPending: false }, live, health };
}

/** Reconciles a Stack: renders its sources, plans the change, applies it and reports its health. */
async function converge(stack: Live, spec: StackSpec, ledger: Ledger, pass: Pass): Promise<Outcome> {
  const work = await openWork(stack, spec, ledger, pass);
  const judge = await createJudge(spec, pass);
  const unready = await unmetDependencies(stack, pass);
  const doubts: string[] | undefined = pass.isRehearsal ? [] : undefined;
  const ownPass = { awaitDependencies: () => awaitDependencies(stack, unready, pass), doubts };
  const composition = await composeOwn(stack, spec, { ...pass, ownPass });
  await createFirst(composition, work);
  await listFirstCreated(work);
  const plan = await planPass(composition, work);
  const result = await applyPlan(plan, await clear(plan, unready, work), judge, work);
  // Update the stored delete hooks only once the content is fully applied, so that they match what is running.
  const notes = result.pruned && !pass.isRehearsal ? await keepDeleteHooks(plan.composition, work) : [];
  const written = result.pruned ? plan.children.map(({ object }) => object) : [];
  const reloads = await reloadsCausedBy(stack, written, pass);
  ledger.note(reloadNotes(reloads, result.findings.filter(({ health }) => health.state !== "ready").length));
  const findings = [...result.findings, ...reloads.map((live) => reloadFinding(live, pass))];
  return outcomeOf(
    { ...result, findings, warnings: [...result.warnings, ...notes, ...new Set(doubts)] },
    ledger,
    stampOf(stack)?.revision,
    pass,
  );
}

async function reconcile({ live, spec, status = {} }: Subject<StackSpec, StackStatus>, pass: Pass): Promise<Outcome> {
  if (spec.copies) return reconcileCopies(live, spec, status, pass);
  const revision = stampOf(live)?.revision;
  // Set the finalizer first, so that a change back to Orphan takes effect even while the sources are broken.
  const stack = await setFinalizer(pass.cluster, live, STACK_FINALIZER, spec.deletionPolicy === "Delete");
  const readyRevision = status.readyRevision === revision ? revision : undefined;
  const ledger = new Ledger(pass.cluster, stack, {
    ...status,
    missingGroups: undefined,
    heldBy: undefined,
    readyRevision,
  });
  const waiting = (reason: string, message: string): Outcome => {
    ledger.noteReady(notReady(reason, message), pass.now);
    return { status: ledger.status() };
  };
  try {
    return await converge(stack, spec, ledger, pass);
  } catch (error) {
    if (error instanceof Waiting) return waiting(error.reason, error.message);
    if (error instanceof OutOfTime) {
      const through = ledger.notes.checked?.through;
      return {
        ...waiting(
          "Progressing",
          through ? `the dry run has got as far as ${through}` : "the change goes on in the next pass",
        ),
        unfinished: true,
      };
    }
    if (error instanceof KindsMissing)
      return { status: { ...status, missingGroups: error.groups }, failure: error.failure };
    // Return the original status. An object that entered the inventory while it was being read is someone else's.
    if (error instanceof PassFailure && ["NotOurs", SECRET_DIFFERS].includes(error.failure.reason))
      return { status, failure: error.failure };
    throw error;
  }
}

export const stackController = defineController(stackDefinition, { reconcile, finalize });
