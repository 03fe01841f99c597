// Brings a subject's children to the desired state, and reports their readiness.

import { describe, type Live } from "../../core/objects/object.ts";
import { summarize } from "../../core/values/text.ts";
import type { Child } from "../children.ts";
import type { Failure, Pass } from "../contract.ts";
import { PassFailure } from "../failures.ts";
import { applySet, deleteSet } from "../object-set.ts";
import { inParallel } from "../parallel.ts";
import { applyOrReplace } from "../replace.ts";
import { type Family, mayWrite } from "./family.ts";

export type Converged = {
  /** The desired children, as they are after the apply. */
  children: Live[];
  /** Why the subject is not ready yet. */
  awaited: string[];
  failure?: Failure;
  unfinished?: boolean;
  /** Every unwanted child has been deleted. */
  isPruned?: boolean;
};

/** The share of a reconcile's time that dry runs may use. The rest is for real writes. */
const DRY_RUN_SHARE = 0.3;

function refuseOthers(children: Child[], family: Family): void {
  const taken = children.flatMap(({ live }) => (live && !mayWrite(live, family) ? [describe(live)] : []));
  if (taken.length === 0) return;
  const message = summarize(taken.map((child) => `${child} exists, and is not a child of ${describe(family.parent)}`));
  throw new PassFailure({ reason: "ChildConflict", message, stalled: true });
}

/**
 * When several children change, dry-runs them first and throws if any is invalid, so that the change is not half
 * applied. Other refusals are ignored here, since they may only mean that a sibling does not exist yet.
 */
async function refuseInvalid(children: Child[], { cluster, budgetUsed }: Pass): Promise<void> {
  const changing = children.filter((child) => !cluster.wasApplied(child));
  if (changing.length < 2) return;
  const tried = await inParallel(changing, async (child) =>
    budgetUsed() < DRY_RUN_SHARE ? applyOrReplace(cluster, child, true) : undefined,
  );
  const faults = tried.flatMap((written) =>
    written?.result === "refused" && written.cause === "invalid" ? [written.message] : [],
  );
  if (faults.length > 0) throw new PassFailure({ reason: "WriteRefused", message: summarize(faults), stalled: true });
}

/** Applies `wanted`. Deletes `unwanted` only after all of `wanted` has been applied. */
export async function converge(wanted: Child[], unwanted: Live[], family: Family, pass: Pass): Promise<Converged> {
  const { cluster, readinessOf } = pass;
  refuseOthers(wanted, family);
  await refuseInvalid(wanted, pass);
  const { results, refusals, unfinished } = await applySet(wanted, (child) => applyOrReplace(cluster, child));
  const children = results.flatMap(({ live }) => live ?? []);
  if (refusals.length > 0) {
    const message = summarize(refusals.map(({ refusal }) => refusal.message));
    const stalled = refusals.some(({ refusal }) => refusal.cause !== "other" && refusal.cause !== "webhook-down");
    return { children, awaited: [], failure: { reason: "WriteRefused", message, stalled } };
  }
  if (unfinished) return { children, awaited: ["the children are being applied"], unfinished };

  const behind = results.filter(({ child, paused }) => paused && cluster.wouldChange(child));
  const awaited = behind.map(({ child }) => `${describe(child.object)} is held back`);
  const kept = behind.length === 0 ? await deleteSet(cluster, unwanted, "Background") : [];
  awaited.push(...kept.map((live) => `${describe(live)} is not wanted, but is paused`));

  const inState = (wantedState: string): string[] =>
    children.flatMap((live) => {
      const { state, reason, message } = readinessOf(live);
      return state === wantedState ? [`${describe(live)}: ${message || reason}`] : [];
    });
  const failed = inState("failed");
  const failure = { reason: "ChildFailed", message: summarize(failed), terminal: true, isResult: true };
  return {
    children,
    isPruned: behind.length === 0 && kept.length === 0,
    awaited: [...awaited.sort(), ...inState("progressing")],
    failure: failed.length > 0 ? failure : undefined,
  };
}
