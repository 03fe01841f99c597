import { mergePatch } from "../../core/merge/merge-patch.ts";
import type { Live, Manifest } from "../../core/objects/object.ts";
import { RESTART_ANNOTATIONS } from "../../core/objects/well-known.ts";
import { digest, objectAt, textAt } from "../../core/values/json.ts";
import { after, timestamp } from "../../core/values/time.ts";
import type { Input } from "./inputs.ts";
import { createdAt, mayPredate, type Traces } from "./pod-order.ts";
import type { Owed, Seen } from "./schema.ts";

// Tracks a workload's pending restart, which the status calls `owed`: the changes of ConfigMaps and Secrets that some
// of its pods do not have yet. These functions need no I/O.

/** A digest of the pod template without the restart annotations, since a restart does not change its configuration. */
export function templateDigestOf(workload: Manifest): string {
  const annotations = Object.fromEntries(RESTART_ANNOTATIONS.map((annotation) => [annotation, null]));
  return digest(mergePatch(objectAt(workload, "spec", "template"), { metadata: { annotations } }), 10);
}

const newestOf = (pods: Live[]): string => pods.map(createdAt).sort().at(-1) ?? timestamp(new Date(0));

const sameInput =
  (left: Pick<Seen, "kind" | "name">) =>
  (right: Pick<Seen, "kind" | "name">): boolean =>
    left.kind === right.kind && left.name === right.name;

export type InputChange = { before: Seen; input: Input };

/** The inputs whose content has changed, and for which no other module restarts the workload. */
export function changesSince(known: Seen[], inputs: Input[]): InputChange[] {
  return inputs.flatMap((input) => {
    const before = known.find(sameInput(input));
    if (!before || !input.counts || input.fingerprint === before.fingerprint) return [];
    if (before.fingerprint === undefined && !input.isOptional) return [];
    return input.others !== undefined && input.others === before.others ? [] : [{ before, input }];
  });
}

/** The inputs to store in the status. A deleted one keeps its fingerprint, so coming back unchanged is no change. */
export function remembered(known: Seen[], inputs: Input[]): Seen[] {
  return inputs.map((input) => {
    const seen = input.exists ? input : (known.find(sameInput(input)) ?? input);
    const { kind, name, fingerprint, others, keys, keyNames } = seen;
    return { kind, name, fingerprint, others, keys, keyNames };
  });
}

/** `templates` are the digests of the pod template at the last reconcile and now. */
type Observation = { changes: InputChange[]; pods: Live[]; templates: { before: string; now: string }; now: Date };

/** Whether the pod was running before the object was last written, by the order in which etcd numbers writes. */
const ranBefore = (pod: Live, { resourceVersion }: Input): boolean =>
  textAt(pod, "status", "phase") === "Running" && Number(pod.metadata.resourceVersion) < Number(resourceVersion);

/** Whether a key may have been removed. The count alone does not tell, since another key may have replaced it. */
const mayHaveLostKey = ({ before, input }: InputChange): boolean =>
  (input.keys ?? 0) < (before.keys ?? 0) || (before.keyNames !== undefined && before.keyNames !== input.keyNames);

/** When a change was made. Pods created up to `at` may lack it, and pods created from `usedFrom` on may have it. */
type Dating = { at: string; usedFrom: string };

function dated(change: InputChange, pods: Live[]): Dating {
  const { input } = change;
  if (input.writtenAt && !mayHaveLostKey(change)) return { at: input.writtenAt, usedFrom: input.writtenAt };
  // Removing a key leaves no timestamp in the object, so any existing pod may be older than the change.
  const at = newestOf(pods);
  const [firstUser] = pods
    .filter((pod) => !ranBefore(pod, input))
    .map(createdAt)
    .sort();
  return { at, usedFrom: firstUser ?? timestamp(after(new Date(at), 1000)) };
}

/** Adds changes to the pending restart. A change is dropped if it is reverted before any pod has started with it. */
export function withChanges(owed: Owed | undefined, { changes, pods, templates, now }: Observation): Owed | undefined {
  if (changes.length === 0) return owed;
  const newestPod = newestOf(pods);
  const datings = changes.map((change) => dated(change, pods));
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
    // This time also identifies the change, so it must be later than the previous one even if clocks disagree.
    changedAt: new Date(Math.max(now.getTime(), owed ? Date.parse(owed.changedAt) + 1 : 0)).toISOString(),
    firstWrittenAt: owed?.firstWrittenAt ?? firstWrittenAt ?? newestPod,
    writtenAt,
    version: String(
      Math.max(...changes.map(({ input }) => Number(input.resourceVersion) || 0), Number(owed?.version) || 0),
    ),
    template: templates.before,
  };
}

/** Drops the pending changes of objects that the workload no longer follows, or has been told to ignore. */
export function stillFollowed(owed: Owed | undefined, inputs: Input[]): Owed | undefined {
  const kept = owed?.inputs.filter((entry) =>
    inputs.some((input) => sameInput(entry)(input) && (input.counts || !input.exists)),
  );
  return owed && kept?.length ? { ...owed, inputs: kept } : undefined;
}

/** The pods that may be older than the last change, going by timestamps alone. */
export const doubtfulPods = ({ writtenAt }: Owed, pods: Live[]): Live[] =>
  pods.filter((pod) => createdAt(pod) <= writtenAt);

/**
 * Whether some pod may have started without the last change. A pod whose timestamp leaves doubt counts as current only
 * if the template has changed too, as when Helm writes both, and the pod is proven to have been created later.
 */
export function hasStalePods(owed: Owed, pods: Live[], templateNow: string, traces?: Traces): boolean {
  const doubtful = doubtfulPods(owed, pods);
  if (templateNow === owed.template) return doubtful.length > 0;
  // An earlier release of wakeline stored no version.
  if (owed.version === undefined) return doubtful.some((pod) => createdAt(pod) < owed.writtenAt);
  return (traces ? mayPredate(owed.version, doubtful, traces) : doubtful).length > 0;
}

type Pace = { settleMs: number; cooldownMs: number; pauseMs: number; lastRestartAt: Date | undefined };

/**
 * When to restart: once the changes have settled and the cooldown is over. Constant changes delay it one cooldown at
 * most.
 */
export function dueAt(owed: Owed, { settleMs, cooldownMs, pauseMs, lastRestartAt }: Pace): Date {
  const [first, last] = [Date.parse(owed.since), Date.parse(owed.changedAt)];
  const settled = Math.min(last + settleMs, first + Math.max(settleMs, cooldownMs));
  return new Date(Math.max(settled, first + pauseMs, lastRestartAt ? lastRestartAt.getTime() + cooldownMs : 0));
}
