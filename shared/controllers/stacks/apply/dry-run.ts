// Sends every object of a change to the API server as a dry run, before any of them is written.

import { idOf, refOf } from "../../../core/objects/object.ts";
import { compareText } from "../../../core/values/json.ts";
import type { Cluster, Refusal } from "../../../sdk/contract.ts";
import { rerunIfStale } from "../../../sdk/failures.ts";
import { applyOne } from "../../../sdk/object-set.ts";
import { CONCURRENT_WRITES, inParallel } from "../../../sdk/parallel.ts";
import type { Ledger } from "../ledger.ts";
import { isAppliedOnce } from "../names.ts";
import type { StackChild } from "../plan/children.ts";
import { mustBeReplaced } from "../plan/runs.ts";
import type { ExpectedRefusals } from "./expected-refusals.ts";
import { mayReplace, refusalOfSuccessor } from "./replace.ts";

export type Objection = { child: StackChild; refusal: Refusal };

async function refusalFor(cluster: Cluster, child: StackChild): Promise<Refusal | undefined> {
  if (child.live && isAppliedOnce(child.object)) return undefined;
  if (mustBeReplaced(child)) return refusalOfSuccessor(cluster, child);
  let tries = 0;
  // On a conflict, retry only this object. A workload's status changes all the time, and the others are not affected.
  const tried = await rerunIfStale(async () =>
    applyOne(cluster, tries++ === 0 ? child : { ...child, live: await cluster.get(refOf(child.object)) }, true),
  );
  if (tried.result !== "refused" || tried.cause === "exists") return undefined;
  return mayReplace(child, tried) ? refusalOfSuccessor(cluster, child) : tried;
}

/** Returns the refusals of the pending objects. If it throws `OutOfTime`, the ledger records where to continue. */
export async function dryRun(
  cluster: Cluster,
  pending: readonly StackChild[],
  { edition, ledger, expectedRefusals }: { edition: string; ledger: Ledger; expectedRefusals: ExpectedRefusals },
): Promise<Objection[]> {
  const { checked } = ledger.notes;
  const through = checked?.digest === edition ? checked.through : "";
  if (through === undefined) return [];
  const untried = pending
    .map((child) => ({ child, id: idOf(child.object) }))
    .filter(({ child, id }) => id > through && !expectedRefusals.awaitsFoundation(child.object))
    .sort((left, right) => compareText(left.id, right.id));
  const objections: Objection[] = [];
  // Progress is recorded after each batch. Even a reconcile that is out of time may finish its first batch.
  for (let start = 0; start < untried.length; start += CONCURRENT_WRITES) {
    const batch = untried.slice(start, start + CONCURRENT_WRITES);
    const refusals = await inParallel(batch, ({ child }) => refusalFor(cluster, child), CONCURRENT_WRITES);
    batch.forEach(({ child }, index) => {
      const refusal = refusals[index];
      if (refusal) objections.push({ child, refusal });
    });
    if (objections.some(({ child, refusal }) => !expectedRefusals.expectedRefusals(child.object, refusal)))
      return objections;
    ledger.note({ checked: { digest: edition, through: batch.at(-1)?.id } });
  }
  ledger.note({ checked: { digest: edition } });
  return objections;
}
