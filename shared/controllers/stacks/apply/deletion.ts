// Finalizes a Stack that is being deleted. Its spec is read without validation, so an invalid Stack can be deleted.
import { formatKey, keyFor, type Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at, textAt } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Failure, Outcome, Pass } from "../../../sdk/contract.ts";
import { failureOf } from "../../../sdk/failures.ts";
import { setFinalizer } from "../../../sdk/metadata-writes.ts";
import { createJudge } from "../health/health.ts";
import { outcomeOf } from "../health/verdict.ts";
import { keyOfEntry } from "../inventory.ts";
import { Ledger } from "../ledger.ts";
import { STACK_FINALIZER } from "../names.ts";
import { readLists } from "../overflow.ts";
import { listFirstCreated } from "../plan/first-create.ts";
import { planPass } from "../plan/plan.ts";
import { openWork, type Work } from "../plan/work.ts";
import { stagesOf } from "../render/hooks.ts";
import { type StackStatus, stackStatusSchema } from "../status.ts";
import { applyPlan } from "./apply.ts";
import { deleteHooksKey, keptDeleteHooks } from "./delete-hooks.ts";
import { prune } from "./prune.ts";

const deletesObjects = (stack: Live): boolean =>
  at(stack, "spec", "deletionPolicy") === "Delete" && (stack.metadata.finalizers?.includes(STACK_FINALIZER) ?? false);

const statusOf = (stack: Live): StackStatus => stackStatusSchema.safeParse(stack.status).data ?? {};

/**
 * Hooks are skipped if the namespace is being deleted, because it accepts no new Job and does not wait for the Stack.
 */
async function canRunHooks({ authority, pass }: Work): Promise<boolean> {
  const home = await pass.cluster.get(keyFor(kinds.Namespace, undefined, authority.namespace), { metadataOnly: true });
  return home?.metadata.deletionTimestamp === undefined;
}

/**
 * Runs the pre-delete and then the post-delete hooks. Each phase is applied as a change that contains only its hooks.
 * So the first phase prunes the Stack's objects once its hooks have succeeded, and the second begins after that.
 * Returns `undefined` once both are done.
 */
async function runDeleteHooks(work: Work): Promise<Outcome | undefined> {
  const { ledger, pass } = work;
  const hooks = await keptDeleteHooks(work);
  if (hooks.length === 0 || !(await canRunHooks(work))) return undefined;
  for (const phase of ledger.change?.content === "post-delete" ? ["post"] : ["pre", "post"]) {
    const wanted = hooks.filter(({ object }) => stagesOf(object, "delete").some((stage) => stage.phase === phase));
    const content = `${phase}-delete`;
    const composition = { wanted, awaited: [], unrendered: [], attributions: [], content, edition: content };
    const plan = await planPass({ ...composition, also: "delete", onlyPhase: phase }, work);
    const result = await applyPlan(plan, { is: "Cleared" }, await createJudge({}, pass), work);
    const outcome = await outcomeOf(result, ledger, undefined, pass);
    const isReady = ledger.notes.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
    if (!isReady || result.pruned?.paused) return outcome;
    ledger.noteReady({ status: "False", reason: "Deleting", message: `its ${content} hooks have run` }, pass.now);
  }
  return undefined;
}

function withWayOut(failure: Failure, stack: Live): Failure {
  const way = `To go on without the hooks for deletion, delete the Secret ${deleteHooksKey(stack).name}`;
  return { ...failure, terminal: false, stalled: true, message: `${failure.message}. ${way}` };
}

async function deleteObjects(work: Work): Promise<Outcome | undefined> {
  const { stack, ledger, inventory, pass } = work;
  await listFirstCreated(work);
  const hooked = await runDeleteHooks(work).catch((error): Outcome => ({ failure: failureOf(error) }));
  if (hooked) return { ...hooked, failure: hooked.failure && withWayOut(hooked.failure, stack) };
  const { refusals, paused, unfinished } = await prune(inventory.keysBeside(new Set()), work);
  if (unfinished) {
    const message = `${inventory.list().length} objects are still to be pruned`;
    ledger.noteReady({ status: "False", reason: "Deleting", message }, pass.now);
    return { status: ledger.status(), unfinished };
  }
  const causes = paused > 0 ? [...refusals, `${paused} objects are paused`] : refusals;
  if (causes.length === 0) return undefined;
  // Save the inventory now. Deleting the namespace does not wait for us, and must report only what is really left.
  await ledger.saveStatus();
  const message = `${summarize(causes)}. Set spec.deletionPolicy to Orphan to leave them`;
  return { failure: { reason: "PruneFailed", message } };
}

export async function finalize(stack: Live, pass: Pass): Promise<Outcome> {
  const ledger = new Ledger(pass.cluster, stack, statusOf(stack));
  if (deletesObjects(stack)) {
    const serviceAccountName = textAt(stack, "spec", "serviceAccountName");
    const spec = { sources: [], serviceAccountName, adopt: at(stack, "spec", "adopt") === true };
    const outcome = await deleteObjects(await openWork(stack, spec, ledger, pass));
    if (outcome) return outcome;
  }
  await setFinalizer(pass.cluster, ledger.stack, STACK_FINALIZER, false);
  return {};
}

/** The Stack's objects outside its own namespace, which remain when that namespace is deleted. */
export function objectsElsewhere(stack: Live): string[] {
  const keys = readLists(statusOf(stack)).inventory.map(keyOfEntry);
  return keys.filter(({ namespace }) => namespace !== stack.metadata.namespace).map(formatKey);
}
