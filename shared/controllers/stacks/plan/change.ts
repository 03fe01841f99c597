// Tells one change of a Stack from the next. A change is an install, upgrade, rollback or deletion, and hooks run once
// for each. Which of the four it is, is called its occasion.

import { annotationOf, idOf, isKind, isOneOf } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { APPLIED } from "../../../core/objects/well-known.ts";
import { groupBy } from "../../../core/values/groups.ts";
import type { Child } from "../../../sdk/children.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import type { StackChange } from "../history.ts";
import type { Ledger } from "../ledger.ts";
import { isAppliedOnce } from "../names.ts";
import { belongsTo } from "../ownership.ts";
import { FIRST_STAGE, isHook, isOneShot, type Occasion, stagesOf } from "../render/hooks.ts";
import type { StackChild } from "./children.ts";
import { changeNumberOf } from "./runs.ts";
import type { Work } from "./work.ts";

type Content = Pick<StackChange, "content" | "secrets">;

/** Compares the Secrets' digests only if both are known. There is none while the namespace has no digest key. */
const isSame = (left: Content, right: Content): boolean =>
  left.content === right.content && (left.secrets ?? right.secrets) === (right.secrets ?? left.secrets);

export const changeAfter = (number: number, wanted: Content, { stack }: Work): StackChange => ({
  ...wanted,
  number: number + 1,
  isRollback: stampOf(stack)?.isRollback || undefined,
  reached: FIRST_STAGE,
});

/** The recorded change, or the next one if the content differs. With no record, the live hooks give its number. */
export function changeFor(wanted: Content, found: readonly Child[], work: Work): StackChange {
  const recorded = work.ledger.change;
  if (!recorded) {
    const number = Math.max(0, ...found.map(({ live }) => (live ? changeNumberOf(live) : 0)));
    return { ...wanted, number, reached: FIRST_STAGE };
  }
  return isSame(recorded, wanted)
    ? { ...recorded, secrets: wanted.secrets ?? recorded.secrets }
    : changeAfter(recorded.number, wanted, work);
}

/** For a Stack with no record of a change: whether one begins now, as far as its status and objects show. */
export function beginsChange(children: readonly StackChild[], content: string, { stack, ledger }: Work): boolean {
  const { applied, checked } = ledger.notes;
  // A finished dry run means that a change is already under way.
  if (checked && checked.through === undefined) return false;
  const pending = children.filter(({ object, isPending }) => isPending && !isHook(object) && !isOneShot(object));
  if (applied !== undefined) return applied !== content || pending.some(({ live }) => live);
  if (!ledger.isBlank) return false;
  return pending.length > 0 || !children.some(({ live }) => live && belongsTo(live, stack));
}

/**
 * Whether a Secret has a new value. With no recorded change, the only way to tell is to compare with the live Secret.
 */
function hasChangedSecret(found: readonly Child[], cluster: Cluster): boolean {
  const secrets = found.filter(
    ({ object, live }) =>
      isKind(object, kinds.Secret) &&
      live &&
      annotationOf(live, APPLIED) &&
      !isAppliedOnce(object) &&
      stagesOf(object, "install").length > 0,
  );
  return groupBy(secrets, ({ object }) => idOf(object)).some((variants) => !variants.some(cluster.wasApplied));
}

/**
 * Whether this is the first install. That starts with no existing objects, and lasts until it is done and the content
 * changes.
 */
function isInstall(change: StackChange, found: readonly Child[], ledger: Ledger, cluster: Cluster): boolean {
  const { install, inventory } = ledger;
  if (install) {
    const isLater = ledger.change ? ledger.change.number !== change.number : hasChangedSecret(found, cluster);
    return !install.done || (install.content === change.content && !isLater);
  }
  const isAdoption = found.some(
    ({ live }) => live && !isOneOf(live, [kinds.Namespace, kinds.CustomResourceDefinition]),
  );
  return !isAdoption && inventory.list().length === 0;
}

export function occasionOf(change: StackChange, found: readonly Child[], { stack, ledger, cluster }: Work): Occasion {
  if (stack.metadata.deletionTimestamp) return "delete";
  if (isInstall(change, found, ledger, cluster)) return "install";
  return change.isRollback ? "rollback" : "upgrade";
}
