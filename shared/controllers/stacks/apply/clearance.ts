import { isTrue } from "../../../core/objects/conditions.ts";
import { type Key, keyOf, type Manifest, sameKind } from "../../../core/objects/object.ts";
import { readAll } from "../../../sdk/children.ts";
import { WEBHOOK_KINDS } from "../names.ts";
import type { StackChild } from "../plan/children.ts";
import { outdatedDependencies } from "../plan/dependencies.ts";
import type { Plan } from "../plan/plan.ts";
import type { Work } from "../plan/work.ts";
import { FIRST_STAGE } from "../render/hooks.ts";
import { dryRun, type Objection } from "./dry-run.ts";
import { expectedRefusalsOf, hasWebhook } from "./expected-refusals.ts";
import { prune } from "./prune.ts";

// Whether a change may begin: its dependencies must be ready, and the API server must accept every part of it.

/** Whether the change may begin. Drift in what is already applied is repaired in all three cases. */
export type Clearance =
  { is: "Cleared" } | { is: "Blocked"; unmet: string[] } | { is: "Refused"; objections: Objection[] };

/** A change of more objects than this is slow, so the Stack's Ready condition is set to False before it begins. */
const QUICK_CHANGE = 20;

/**
 * Handles dry-run refusals caused by a webhook that is down. If this change fixes or removes that webhook, its
 * configuration is written first. Otherwise the webhook would block its own fix. Returns the remaining refusals.
 */
async function clearDeadWebhooks(
  objections: Objection[],
  due: StackChild[],
  leaving: Key[],
  work: Work,
): Promise<Objection[]> {
  const dead = [
    ...new Set(objections.flatMap(({ refusal }) => (refusal.cause === "webhook-down" ? [refusal.by] : []))),
  ];
  if (dead.length === 0) return objections;
  const hasDead = (object: Manifest): boolean => dead.some((name) => hasWebhook(object, name));
  const fixing = due.filter(({ isPending, live }) => isPending && live && hasDead(live));
  const configurations = leaving.filter((key) => WEBHOOK_KINDS.some((type) => sameKind(type, key)));
  const removed = [...(await readAll(work.cluster, configurations)).values()].filter(hasDead);
  const going = [...removed, ...fixing.flatMap(({ live }) => live ?? [])];
  const rest = objections.filter(({ refusal }) => !going.some((live) => hasWebhook(live, refusal.by)));
  if (rest.length > 0) return rest;
  for (const child of fixing) child.stage = FIRST_STAGE;
  await prune(removed.map(keyOf), work);
  return [];
}

/** Checks the dependencies and runs the dry run. `unready` are the dependencies that were not ready at the start. */
export async function clear(
  { composition, due, leaving, isChange }: Plan,
  unready: string[],
  work: Work,
): Promise<Clearance> {
  const { stack, cluster, authority, ledger, pass } = work;
  if (pass.isRehearsal) return { is: "Cleared" };
  const pending = due.filter(({ isPending }) => isPending);
  if (isChange && pending.length + leaving.length > 0) {
    const unmet = unready.length > 0 ? unready : await outdatedDependencies(stack, pass);
    if (unmet.length > 0) return { is: "Blocked", unmet };
  }
  if (pending.length + leaving.length > QUICK_CHANGE && isTrue(ledger.notes, "Ready")) {
    const message = `${pending.length} objects are to be applied, and ${leaving.length} pruned`;
    ledger.noteReady({ status: "False", reason: "Progressing", message }, pass.now);
    await ledger.saveStatus();
  }
  if (!isChange || pending.length < 2) return { is: "Cleared" };
  const expectedRefusals = expectedRefusalsOf(due, authority);
  const tried = await dryRun(cluster, pending, { edition: composition.edition, ledger, expectedRefusals });
  const isLasting = ({ child, refusal }: Objection): boolean =>
    !expectedRefusals.expectedRefusals(child.object, refusal);
  const isRelevant = (objection: Objection): boolean =>
    objection.refusal.cause === "webhook-down" || isLasting(objection);
  const objections = (await clearDeadWebhooks(tried.filter(isRelevant), due, leaving, work)).filter(isLasting);
  if (objections.length > 0) return { is: "Refused", objections };
  // Apply a changed quota, policy or webhook first. Otherwise the old quota, say, refuses a Secret, and we never get as
  // far as the quota.
  for (const child of tried.flatMap(({ refusal }) => expectedRefusals.remediesFor(refusal))) child.stage = FIRST_STAGE;
  return { is: "Cleared" };
}
