// Works out the state of each hook in a change: due, done or to be deleted. Hooks that share a kind, namespace and name
// cannot exist at the same time, so they take turns.

import type { Live, Manifest } from "../../../core/objects/object.ts";
import type { Child } from "../../../sdk/children.ts";
import type { Pass } from "../../../sdk/contract.ts";
import type { StackChange } from "../history.ts";
import { comparePhases, compareStages, goesOn, isHook, isOneShot, isTransient, type Stage } from "../render/hooks.ts";
import { isSuspended, withRunDigest } from "./runs.ts";

type Step<T> = T & { stage: Stage };

/**
 * The state of the objects that share one key. `item` is the current one, and has no stage if it is not to be applied.
 */
export type Turn<T> = {
  item: T & { stage: Stage | undefined };
  /** The object that comes first. Workloads' digests use this one, so that they do not change from turn to turn. */
  first: T & { stage: Stage | undefined };
  /** The stages of those that come after `item`. */
  later: Stage[];
  /**
   * `skipped` is a hook for another occasion, such as install-only in an upgrade. `done` has finished in this change.
   */
  standing: "due" | "skipped" | "done";
};

type Staging = (object: Manifest) => Stage[];

function stepsOf<T extends Child>(variants: readonly T[], stagesFor: Staging): Step<T>[] {
  const steps = variants
    .flatMap((item) => stagesFor(item.object).map((stage) => ({ ...item, stage })))
    .sort((left, right) => compareStages(left.stage, right.stage));
  return steps.map((step, index) => {
    const turn = steps.slice(0, index).filter(({ stage }) => compareStages(stage, step.stage) === 0).length;
    return turn > 0 ? { ...step, stage: { ...step.stage, turn } } : step;
  });
}

const isPast = (stage: Stage, { reached }: StackChange): boolean => compareStages(stage, reached) < 0;

/** Whether the hook may be deleted. As in Helm, its whole phase must have ended: an account must outlast its Job. */
function hasServed(object: Manifest, stage: Stage, { number, reached, hasFailed }: StackChange): boolean {
  if (number === 0) return false;
  return hasFailed ? isTransient(object) : goesOn("succeeded", object) && comparePhases(stage, reached) < 0;
}

/**
 * An ordinary object wins over hooks of its key, and takes the earliest of their stages. Hooks of one key take turns.
 */
export function turnOf<T extends Child>(variants: [T, ...T[]], stagesFor: Staging, change: StackChange): Turn<T> {
  const all = stepsOf(variants, stagesFor);
  const [first] = all;
  if (!first) {
    const item = { ...variants[0], stage: undefined };
    return { item, first: item, later: [], standing: "skipped" };
  }
  const ordinary = all.find(({ object }) => !isHook(object));
  if (ordinary) {
    const item = { ...ordinary, object: withRunDigest(ordinary.object), stage: first.stage };
    return { item, first: item, later: [], standing: "due" };
  }
  // Change 0 is from a wakeline that ran only the first hook of a key. Upgrading wakeline must not start the others.
  const steps = change.number === 0 ? [first] : all;
  const index = Math.min(steps.filter(({ stage }) => isPast(stage, change)).length, steps.length - 1);
  const step = steps[index] ?? first;
  const isDone = isOneShot(step.object) ? isPast(step.stage, change) : hasServed(step.object, step.stage, change);
  const object = withRunDigest(step.object, { change: change.number, step: index });
  const later = steps.slice(index + 1).map(({ stage }) => stage);
  return { item: { ...step, object }, first, later, standing: isDone ? "done" : "due" };
}

/** The live hooks that their delete policies ask to have deleted now. */
export function expiredHooks(turns: readonly Turn<Child>[], change: StackChange, { readinessOf }: Pass): Live[] {
  const stateOf = (live: Live): string => readinessOf({ ...live, metadata: {} }).state;
  const isRunning = ({ item: { object, live } }: Turn<Child>): boolean =>
    isHook(object) && isOneShot(object) && live !== undefined && !isSuspended(live) && stateOf(live) === "progressing";
  const isAnyRunning = turns.some(isRunning);
  return turns.flatMap(({ item: { object, live, stage }, standing }) => {
    if (!live || live.metadata.deletionTimestamp) return [];
    // A stalled instance of wakeline created this finished hook again. It was never started, so delete it.
    if (standing === "done" && isOneShot(object) && isSuspended(live)) return [live];
    // Hooks left by change 0 are deleted with the Stack's next change, so that upgrading wakeline deletes nothing.
    if (!isTransient(object) || change.number === 0) return [];
    // After a failure, or for a skipped hook, wait until no hook is running: a running one may still need its account.
    if (isAnyRunning && (change.hasFailed || !stage)) return [];
    if (isOneShot(object) && stateOf(live) === "failed")
      return goesOn("failed", object) && (standing !== "due" || change.hasFailed) ? [live] : [];
    if (!stage) return goesOn("succeeded", object) ? [live] : [];
    const mayGo = !isOneShot(object) || goesOn("succeeded", object);
    return mayGo && standing === "done" && hasServed(object, stage, change) ? [live] : [];
  });
}
