import { isTrue } from "../../core/objects/conditions.ts";
import { annotationOf, type Live } from "../../core/objects/object.ts";
import { PENDING } from "../../core/objects/readiness.ts";
import type { Failure, Pass } from "../../sdk/contract.ts";
import { failureOf } from "../../sdk/failures.ts";
import type { Module } from "../../sdk/module.ts";
import { type Progress, sendBack } from "./clusters.ts";
import { HOLD_UNTIL, holdEnd } from "./names.ts";
import { openOrders, shortFormsOn } from "./orders.ts";
import { resolveContent } from "./resolve.ts";
import type { RevisionStore } from "./revisions.ts";
import type { RolloutSpec, TakenOrder } from "./schema.ts";
import { abandon, entryOf, obey, offer } from "./steering.ts";
import { termsOf } from "./waves.ts";

// The first step of a rollout's reconcile: read the spec, the sources and the orders that people gave. If resolving the
// sources fails, no new revision is made. Everything else uses only stored revisions, so orders still work while the
// spec or a source is broken.

export type Work = {
  live: Live;
  spec: RolloutSpec | undefined;
  store: RevisionStore;
  modules: readonly Module[];
  pass: Pass;
};

/**
 * `obstacle` is the reason why no revision can be made from the current spec and sources. `progress` is absent until
 * the first revision exists.
 */
export type Intake = { progress: Progress | undefined; obstacle?: Failure };

/** Makes a new revision from the spec and sources, unless the latest revision already has that content. */
async function withPresentContent(
  before: Progress | undefined,
  spec: RolloutSpec,
  { live, store, modules, pass }: Work,
): Promise<Progress> {
  const { content, origins } = await resolveContent(pass.inputs, live, spec, modules);
  const latest = before && entryOf(before, before.revision);
  const isSame = before !== undefined && (await store.holds(latest, content));
  if (isSame && (await store.isWhole(latest))) return before;
  const stored = await store.save(content, latest, pass.random);
  if (!isSame) return offer(before, { ...stored, sources: origins }, pass.now);
  return {
    ...before,
    history: before.history.map((entry) => (entry === latest ? { ...entry, bundle: stored.bundle } : entry)),
  };
}

async function withOrders(before: Progress, orders: TakenOrder[], { store, pass }: Work): Promise<Progress> {
  let progress = before;
  for (const order of orders) {
    const needed = order.verb === "abort" ? progress.completedRevision : (order.to ?? order.revision);
    progress = obey(
      progress,
      order,
      needed === undefined || (await store.isWhole(entryOf(progress, needed))),
      pass.now,
    );
  }
  return progress;
}

async function resolve(before: Progress | undefined, work: Work): Promise<Intake> {
  const { live, spec, pass } = work;
  if (!spec) return { progress: before };
  if (holdEnd(annotationOf(live, HOLD_UNTIL), pass.now)) {
    const message = `${HOLD_UNTIL} holds back the next revision, as while a deploy applies its files`;
    return { progress: before, obstacle: { reason: PENDING, message } };
  }
  try {
    return { progress: { ...(await withPresentContent(before, spec, work)), terms: termsOf(spec) } };
  } catch (error) {
    const failure = failureOf(error);
    return {
      progress: before,
      obstacle: { ...failure, stalled: failure.stalled || failure.reason === "WriteRefused" },
    };
  }
}

/**
 * Applies the orders and any new content. Aborts and undos are applied before new content, which would otherwise make
 * them fail. Other orders are applied after it, so they are refused if their revision has been replaced. `flaw` is what
 * is wrong with the spec, if anything.
 */
export async function takeIn(stored: Progress | undefined, flaw: Failure | undefined, work: Work): Promise<Intake> {
  const { live, pass } = work;
  const orders = openOrders(live, stored ?? { orders: [], shortForms: {} }, pass.now);
  const returns = stored ? orders.filter(({ verb }) => verb === "abort" || verb === "undo") : [];
  // Start the rollback now. A new revision clears `abandoned`, and may then wait a long time for a wave or a window.
  const returned = stored && returns.length > 0 ? sendBack(await withOrders(stored, returns, work), pass.now) : stored;
  const { progress: offered, obstacle } = flaw ? { progress: returned, obstacle: flaw } : await resolve(returned, work);
  if (!offered) return { progress: undefined, obstacle };
  // An abort or undo also ends a pause. Abandon new content that the pause held back, so that it does not roll out.
  const wasHeldBack = returns.length > 0 && offered.revision !== stored?.revision && isTrue(live.status, "Paused");
  const kept = wasHeldBack
    ? abandon(offered, "Aborted", `it was waiting behind a pause when ${stored?.revision} was taken back`)
    : offered;
  const progress = await withOrders(
    kept,
    orders.filter((order) => !returns.includes(order)),
    work,
  );
  return { progress: { ...progress, shortForms: shortFormsOn(live) }, obstacle };
}
