// How a changed ConfigMap or Secret reaches the pods that use it: through their template.

import { configKeys, withConfigNames } from "../../../core/objects/config-uses.ts";
import { idOf, isKind, isOneOf, type Manifest, patched } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPaused } from "../../../core/objects/well-known.ts";
import { isRollingWorkload } from "../../../core/objects/workload.ts";
import { digest, type JsonObject, objectAt, textAt, without } from "../../../core/values/json.ts";
import { appliedTemplateOf, intentOf, templateDigest } from "../../../sdk/applied.ts";
import type { Child } from "../../../sdk/children.ts";
import type { KeyedDigest } from "../../../sdk/digest-key.ts";
import { isBatched } from "../../releases/names.ts";
import { CONFIG_DIGEST, isAppliedOnce } from "../names.ts";
import { isOneShot, type Stage } from "../render/hooks.ts";
import { copyOf, isCopyable, isFilledByOthers } from "./config-copies.ts";
import { isSameRun } from "./runs.ts";

/** A hook that is skipped has no stage. */
type Staged = Child & { stage: Stage | undefined };

export type Config<T> = {
  child: T;
  /** Of what pods get from it. A Secret's `digest` is keyed, and its `plain` one is only ever compared. */
  digest: string;
  plain: string;
  copy: Manifest | undefined;
  /** Pods get the copy in its place, since a workload that is released in batches uses it. */
  isVersioned: boolean;
};

export const isConfig = (object: Manifest): boolean => isOneOf(object, [kinds.ConfigMap, kinds.Secret]);

/**
 * What pods get from a ConfigMap or Secret, less what the Stack ignores. A paused one keeps its live content, and its
 * workloads roll when the pause ends and it is written. A hook that is skipped keeps it too.
 */
function contentOf({ object, live, leave = [], stage }: Staged): JsonObject[] {
  const config = intentOf(live && (isPaused(live) || isAppliedOnce(object) || !stage) ? live : object);
  return ["data", "binaryData"].map((field) => {
    const ignored = leave.filter(([first]) => first === field).map(([, key = "*"]) => key);
    return ignored.includes("*") ? {} : without(objectAt(config, field), ...ignored);
  });
}

/** The ConfigMaps and Secrets among the children, by id. */
export function configsAmong<T extends Staged>(children: readonly T[], keyed: KeyedDigest): Map<string, Config<T>> {
  const batched = new Set(
    children.flatMap(({ object }) => (isRollingWorkload(object) && isBatched(object) ? configKeys(object) : [])),
  );
  const configOf = (child: T): Config<T> => {
    const [id, content] = [idOf(child.object), contentOf(child)];
    const plain = digest(content);
    // With the Secret's name in it, a guess cannot be tested by putting it into another Secret.
    const own = isKind(child.object, kinds.Secret) ? keyed([id, content]) : plain;
    const copy = isCopyable(child) ? copyOf(child.object, content, own) : undefined;
    return { child, digest: own, plain, copy, isVersioned: batched.has(id) && !!copy && !isFilledByOthers(child) };
  };
  return new Map(children.filter(({ object }) => isConfig(object)).map((item) => [idOf(item.object), configOf(item)]));
}

function usingCopies(object: Manifest, configs: readonly Config<Staged>[]): Manifest {
  const names = new Map(configs.map(({ child, copy }) => [idOf(child.object), copy?.metadata.name]));
  return configs.length > 0 ? withConfigNames(object, (id) => names.get(id)) : object;
}

const digestIn = (workload: Manifest): string | undefined =>
  textAt(workload, "spec", "template", "metadata", "annotations", CONFIG_DIGEST);

/** Whether the live workload's template was applied as `form` has it. */
function isInForce(form: Manifest, live: Manifest): boolean {
  const applied = appliedTemplateOf(live);
  return applied ? applied === templateDigest(form) : digestIn(live) === digestIn(form);
}

/**
 * The workload with a digest of its configuration, and with the copies where it is versioned.
 *
 * The same configuration can be written in other forms: with an unkeyed digest, as earlier releases did, or with other
 * copies, as before a workload's label changed. Such a form stays until the pods roll anyway.
 */
function workloadWith({ object, live }: Child, used: readonly Config<Staged>[]): Manifest {
  const form = (field: "digest" | "plain", copied: readonly Config<Staged>[]): Manifest => {
    const annotations = { [CONFIG_DIGEST]: digest(used.map((config) => config[field])) };
    return patched(usingCopies(object, copied), { spec: { template: { metadata: { annotations } } } });
  };
  const wanted = form(
    "digest",
    used.filter(({ isVersioned }) => isVersioned),
  );
  if (!live || (appliedTemplateOf(live) && isInForce(wanted, live))) return wanted;
  const others = [form("plain", []), form("digest", []), form("digest", used)];
  return others.find((other) => isInForce(other, live)) ?? wanted;
}

export function withConfigs<T extends Child>(child: T, configs: ReadonlyMap<string, Config<Staged>>): T {
  const { object, live, leave = [] } = child;
  const hasPods = isRollingWorkload(object) || isOneShot(object);
  const used = hasPods ? configKeys(object).flatMap((id) => configs.get(id) ?? []) : [];
  if (used.length === 0) return child;
  if (isRollingWorkload(object)) return { ...child, object: workloadWith(child, used) };
  // A Job's pods cannot be changed, so one that has been started keeps the names that it has.
  const isStarted = live !== undefined && isSameRun(object, live);
  const copied = used.filter(({ isVersioned, child: { object: config } }) =>
    isStarted ? !configKeys(live).includes(idOf(config)) : isVersioned,
  );
  const pods = isKind(object, kinds.Pod) ? ["spec"] : ["spec", "template"];
  const more = isStarted && copied.length > 0 ? { leave: [...leave, pods] } : { object: usingCopies(object, copied) };
  return { ...child, ...more };
}
