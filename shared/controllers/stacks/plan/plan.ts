import { describe, formatKey, idOf, type Key, type Live, type Manifest } from "../../../core/objects/object.ts";
import { failed, progressing, ready } from "../../../core/objects/readiness.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { accepted } from "../../../sdk/failures.ts";
import { allOf } from "../../../sdk/parallel.ts";
import { type Finding, isHealthIgnored } from "../health/health.ts";
import type { StackChange } from "../history.ts";
import type { Ledger } from "../ledger.ts";
import type { Composition, Wanted } from "../render/compose.ts";
import { FIRST_STAGE, isHook, isHookFor, isOneShot, type Occasion, skipNote, weightNotes } from "../render/hooks.ts";
import { FORMER_LABELS_NOTE, formerLabels } from "../rollout/placement.ts";
import { wouldRunAgain } from "../rollout/rollback.ts";
import { beginsChange, changeAfter, changeFor, occasionOf } from "./change.ts";
import { type Arranged, arrange, missingNamespace, readLive, type StackChild } from "./children.ts";
import { checkClaims } from "./claims.ts";
import { leftByHelm, leftoverNote } from "./helm-leftovers.ts";
import { isLateCopy, isSpent } from "./runs.ts";
import { secretKeyFor } from "./secret-key.ts";
import { expiredHooks } from "./turns.ts";
import type { Work } from "./work.ts";

// Compares what a Stack wants with what the cluster has, and plans what the reconcile must do.

export type Plan = {
  composition: Composition;
  occasion: Occasion;
  change: StackChange;
  /** The objects that are the Stack's. */
  children: StackChild[];
  /**
   * `due` are the objects to write, including the target namespace. `spent` are the Jobs and Restarts that must not
   * run.
   */
  due: StackChild[];
  spent: Finding[];
  /** Hooks that have finished, hooks that wait for another hook of the same name, and hooks to delete. */
  hooks: { done: Wanted[]; later: Finding[]; expired: Live[] };
  /** `named` has the ids of all wanted objects. `leaving` has the inventory's other objects, which are to be pruned. */
  named: Set<string>;
  leaving: Key[];
  /** There is new content to apply, and not only drift to repair. */
  isChange: boolean;
  warnings: string[];
};

function spentFinding(child: StackChild, ledger: Ledger): Finding {
  const isFailed = ledger.runOf(child.object)?.state === "Failed" && !isHealthIgnored(child.object);
  return {
    child,
    live: undefined,
    health: isFailed
      ? failed(
          "Failed",
          `it failed and is gone; change ${isHook(child.object) ? "the Stack's content" : "it"} to run it again`,
        )
      : ready(),
  };
}

/** Separates the children to write from the Jobs and Restarts that must not run. */
async function sortRuns(
  children: StackChild[],
  occasion: Occasion,
  { stack, cluster, ledger }: Work,
): Promise<{ due: StackChild[]; spent: Finding[]; notes: string[] }> {
  const sorted = { due: [] as StackChild[], spent: [] as Finding[], notes: [] as string[] };
  for (const child of children) {
    const run = isOneShot(child.object) ? ledger.runOf(child.object) : undefined;
    const isCopy = run !== undefined && isLateCopy(child, run, ledger.inventory.find(child.object)?.uid);
    if (isCopy && child.live) accepted(await cluster.write({ do: "delete", live: child.live }));
    if (isCopy || isSpent(child, run)) {
      // After a restore, this brings the run back into the inventory.
      ledger.expect(child.object);
      sorted.spent.push(spentFinding(child, ledger));
      if (run?.state === "Started") sorted.notes.push(`${describe(child.object)} went before its result was seen`);
    } else if (wouldRunAgain(stack, child, occasion))
      sorted.notes.push(`${describe(child.object)} is not run again in a rollback`);
    else sorted.due.push(child);
  }
  return sorted;
}

/** Holds back the stages after a hook that must wait for another of its name. */
function laterFindings(turns: Arranged["turns"]): Finding[] {
  const health = progressing("Waiting", "another hook of its name comes first");
  return turns.flatMap(({ item: { object }, later }) =>
    later.map((stage) => ({ child: { object, live: undefined, stage, isPending: true }, live: undefined, health })),
  );
}

/** Warnings for skipped hooks. A hook that will run on a later deletion or rollback needs none. */
function skipNotes(hooks: Manifest[], { stack, spec }: Work): string[] {
  const willRun = (hook: Manifest): boolean =>
    (spec.deletionPolicy === "Delete" && isHookFor("delete", hook)) ||
    (stampOf(stack)?.isRollback === false && isHookFor("rollback", hook));
  return hooks.filter((hook) => !willRun(hook)).map(skipNote);
}

/**
 * The Secret with the digest key. It is written after a changed quota, and before any object that holds a keyed digest.
 */
function keyChild(object: Manifest): StackChild {
  const stage = { ...FIRST_STAGE, weight: 1 };
  return { object, live: undefined, resource: kinds.Secret, stage, isPending: true, isImplied: true };
}

export async function planPass(composition: Composition, work: Work): Promise<Plan> {
  const { stack, spec, cluster, authority, inventory, ledger, pass } = work;
  const { wanted, awaited, unrendered, content, onlyPhase } = composition;
  const [found, implied, { keyed, secrets, unstored }] = await allOf([
    readLive(cluster, stack, spec, composition, pass),
    missingNamespace(cluster, stack, spec, wanted),
    secretKeyFor(wanted, authority.namespace, pass),
  ]);
  const given = new Set([...wanted.map(({ object }) => object), ...awaited, ...unrendered].map(idOf));
  const isLeaving = (key: Key): boolean => inventory.has(key) && !given.has(formatKey(key));
  const arrangeFor = async (change: StackChange): Promise<Arranged & Pick<Plan, "change" | "occasion">> => {
    const occasion = occasionOf(change, found, work);
    const arranged = await arrange(found, { occasion, change, onlyPhase, keyed, leaving: isLeaving }, work);
    return { ...arranged, change, occasion };
  };
  const present = await arrangeFor(changeFor({ content, secrets }, found, work));
  const hasHooks = wanted.some(({ object }) => isHook(object));
  const isUnrecorded = hasHooks && !ledger.change && beginsChange(present.children, content, work);
  const arranged = isUnrecorded
    ? await arrangeFor(changeAfter(present.change.number, { content, secrets }, work))
    : present;
  const { change, occasion, turns } = arranged;

  const shared = await checkClaims(arranged.children, work, pass);
  const children = arranged.children.filter((child) => !shared.includes(child));
  const named = new Set([...given, ...children.map(({ object }) => idOf(object))]);
  const extra = [...implied, ...(unstored ? [keyChild(unstored)] : [])];
  const { due, spent, notes } = await sortRuns([...extra, ...children], occasion, work);
  const having = (standing: string): Wanted[] => turns.flatMap((turn) => (turn.standing === standing ? turn.item : []));
  const skipped = having("skipped").flatMap(({ object }) => (inventory.find(object) ? [] : [object]));
  const leftovers = await leftByHelm(found, named, content, work);
  ledger.note({ leftByHelm: leftovers.length > 0 ? leftovers : undefined });
  const warnings = [
    ...(formerLabels(stack, pass.member.labels) ? [FORMER_LABELS_NOTE] : []),
    ...skipNotes([...unrendered, ...skipped], work),
    ...children.flatMap(({ object }) => weightNotes(object)),
    ...shared.map(({ object }) => `${describe(object)} is left to the Stack that has it`),
    ...notes,
    ...leftovers.map(leftoverNote),
  ];
  const isNew = ({ object, live, isPending }: StackChild): boolean =>
    isPending && (live !== undefined || (isHook(object) && isOneShot(object)));
  const isChange = ledger.notes.applied !== content || due.some(isNew);
  const hooks = { done: having("done"), later: laterFindings(turns), expired: expiredHooks(turns, change, pass) };
  const leaving = inventory.keysBeside(named);
  return { composition, occasion, change, children, due, spent, hooks, named, leaving, isChange, warnings };
}
