import { mergePatch } from "../../core/merge/merge-patch.ts";
import { RESTART_MARKS } from "../../core/objects/marks.ts";
import type { Live, Manifest } from "../../core/objects/object.ts";
import { digest, objectAt, textAt } from "../../core/values/json.ts";
import { after, timestamp } from "../../core/values/time.ts";
import type { Input } from "./inputs.ts";
import type { Owed, Seen } from "./schema.ts";

// What a workload owes: the changes that some of its pods do not have. These decisions need no I/O.

/** Restart marks are left out, since a restart says nothing of which configuration a template was written with. */
export function templateDigestOf(workload: Manifest): string {
  const annotations = Object.fromEntries(RESTART_MARKS.map((mark) => [mark, null]));
  return digest(mergePatch(objectAt(workload, "spec", "template"), { metadata: { annotations } }), 10);
}

const createdAt = (pod: Live): string => pod.metadata.creationTimestamp ?? "";
const newestOf = (pods: Live[]): string => pods.map(createdAt).sort().at(-1) ?? timestamp(new Date(0));

const sameInput =
  (left: Pick<Seen, "kind" | "name">) =>
  (right: Pick<Seen, "kind" | "name">): boolean =>
    left.kind === right.kind && left.name === right.name;

export type InputChange = { before: Seen; input: Input };

/** The inputs whose content is not what it was, and for which nothing else restarts the workload. */
export function changesSince(known: Seen[], inputs: Input[]): InputChange[] {
  return inputs.flatMap((input) => {
    const before = known.find(sameInput(input));
    if (!before || !input.counts || input.fingerprint === before.fingerprint) return [];
    if (before.fingerprint === undefined && !input.isOptional) return [];
    return input.others !== undefined && input.others === before.others ? [] : [{ before, input }];
  });
}

/** An object that is gone keeps its fingerprint, so that it is no change if it comes back the same. */
export function remembered(known: Seen[], inputs: Input[]): Seen[] {
  return inputs.map((input) => {
    const { kind, name, fingerprint, others, keys } = input.exists ? input : (known.find(sameInput(input)) ?? input);
    return { kind, name, fingerprint, others, keys };
  });
}

/** `templates` are the digests of the pod template at the last pass and now. */
type Sighting = { changes: InputChange[]; pods: Live[]; templates: { before: string; now: string }; now: Date };

/** How long after a tool has removed a key and changed the template the pass may come, and still take the two as one. */
const TOGETHER_MS = 5000;

/**
 * Whether the pod was running before the object was last written. Times are whole seconds, but etcd numbers the writes of all
 * kinds in one order. Kubernetes does not promise that, so the answer is only ever used as a reason to restart.
 */
const ranBefore = (pod: Live, { resourceVersion }: Input): boolean =>
  textAt(pod, "status", "phase") === "Running" && Number(pod.metadata.resourceVersion) < Number(resourceVersion);

/** When a change was written, the first second in which a pod may have it, and whether some pod of `at` surely lacks it. */
type Dating = { at: string; usedFrom: string; isAfterPod: boolean };

function dated({ before, input }: InputChange, pods: Live[], now: Date): Dating {
  const at = (input.keys ?? 0) < (before.keys ?? 0) ? undefined : input.writtenAt;
  if (at) return { at, usedFrom: at, isAfterPod: pods.some((pod) => createdAt(pod) === at && ranBefore(pod, input)) };
  // Removing a key leaves no time in the object. Every pod may be older than that, unless it has only just come.
  const isFresh = (pod: Live): boolean =>
    createdAt(pod) >= timestamp(after(now, -TOGETHER_MS)) && !ranBefore(pod, input);
  const newestOld = newestOf(pods.filter((pod) => !isFresh(pod)));
  const [firstFresh] = pods.filter(isFresh).map(createdAt).sort();
  if (firstFresh && firstFresh > newestOld) return { at: firstFresh, usedFrom: firstFresh, isAfterPod: false };
  return { at: newestOld, usedFrom: firstFresh ?? timestamp(after(new Date(newestOld), 1000)), isAfterPod: true };
}

/** Adds changes to what is owed. Nothing is owed for a change that is taken back before any pod has started with it. */
export function withChanges(owed: Owed | undefined, { changes, pods, templates, now }: Sighting): Owed | undefined {
  if (changes.length === 0) return owed;
  const newestPod = newestOf(pods);
  const datings = changes.map((change) => dated(change, pods, now));
  const isUnused = owed !== undefined && newestPod < owed.firstWrittenAt;
  const isTakenBack = (entry: Owed["inputs"][number]): boolean =>
    isUnused && changes.some(({ input }) => sameInput(entry)(input) && input.fingerprint === entry.was);
  const earlier = owed?.inputs ?? [];
  const added = changes.filter(({ input }) => !earlier.some(sameInput(input)));
  const inputs = [
    ...earlier.filter((entry) => !isTakenBack(entry)),
    ...added.map(({ before: { kind, name, fingerprint } }) => ({ kind, name, was: fingerprint })),
  ];
  if (inputs.length === 0) return undefined;
  const [firstWrittenAt] = datings.map(({ usedFrom }) => usedFrom).sort();
  const writtenAt = [...datings.map(({ at }) => at), owed?.writtenAt ?? ""].sort().at(-1) ?? newestPod;
  return {
    inputs,
    since: owed?.since ?? now.toISOString(),
    // It also names the change, so it must differ from the one before even where clocks disagree.
    changedAt: new Date(Math.max(now.getTime(), owed ? Date.parse(owed.changedAt) + 1 : 0)).toISOString(),
    firstWrittenAt: owed?.firstWrittenAt ?? firstWrittenAt ?? newestPod,
    writtenAt,
    template: datings.some(({ at, isAfterPod }) => at === writtenAt && isAfterPod) ? templates.now : templates.before,
  };
}

/** Leaves out what the workload no longer follows, or has been told to ignore. */
export function stillFollowed(owed: Owed | undefined, inputs: Input[]): Owed | undefined {
  const kept = owed?.inputs.filter((entry) =>
    inputs.some((input) => sameInput(entry)(input) && (input.counts || !input.exists)),
  );
  return owed && kept?.length ? { ...owed, inputs: kept } : undefined;
}

/**
 * Whether some pod may have started without the last change. Times are whole seconds. A pod from the very second of the
 * change has it only if its template came with or after the change, as when Helm writes both.
 */
export function hasStalePods({ writtenAt, template }: Owed, pods: Live[], templateNow: string): boolean {
  return pods.map(createdAt).some((time) => time < writtenAt || (time === writtenAt && templateNow === template));
}

type Pace = { settleMs: number; cooldownMs: number; pauseMs: number; lastRestartAt: Date | undefined };

/** When the changes have settled and the cooldown is over. Changes that never settle wait for one cooldown at most. */
export function dueAt(owed: Owed, { settleMs, cooldownMs, pauseMs, lastRestartAt }: Pace): Date {
  const [first, last] = [Date.parse(owed.since), Date.parse(owed.changedAt)];
  const settled = Math.min(last + settleMs, first + Math.max(settleMs, cooldownMs));
  return new Date(Math.max(settled, first + pauseMs, lastRestartAt ? lastRestartAt.getTime() + cooldownMs : 0));
}
