// Makes a changed ConfigMap or Secret reach the pods that use it, by changing their pod template.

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

/** A child and its stage. A hook that is skipped has no stage. */
type Staged = Child & { stage: Stage | undefined };

export type Config<T> = {
  child: T;
  /**
   * Digests of the content that pods get. A Secret's `digest` is keyed. Its `plain` one is only used for comparison.
   */
  digest: string;
  plain: string;
  copy: Manifest | undefined;
  /** Pods get the copy instead of the original, because a workload that is released in batches uses it. */
  isVersioned: boolean;
};

export const isConfig = (object: Manifest): boolean => isOneOf(object, [kinds.ConfigMap, kinds.Secret]);

/**
 * The content that pods get from a ConfigMap or Secret, without the keys that the Stack ignores. If the object is
 * paused, applied once or a skipped hook, that is its live content. So workloads roll only when a pause ends and the
 * object is written.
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
    // The Secret's name is part of the digest, so nobody can test a guessed value by putting it in another Secret.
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
 * Adds a digest of its configuration to the workload, and points it at the copies of versioned configuration.
 *
 * The live workload may have the same configuration in another form: with an unkeyed digest from an earlier release of
 * wakeline, or with other copies from before its label changed. That form is kept until the pods roll anyway.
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
  // A Job's pods cannot be changed, so a Job that has started keeps the ConfigMap and Secret names that it has.
  const isStarted = live !== undefined && isSameRun(object, live);
  const copied = used.filter(({ isVersioned, child: { object: config } }) =>
    isStarted ? !configKeys(live).includes(idOf(config)) : isVersioned,
  );
  const pods = isKind(object, kinds.Pod) ? ["spec"] : ["spec", "template"];
  const more = isStarted && copied.length > 0 ? { leave: [...leave, pods] } : { object: usingCopies(object, copied) };
  return { ...child, ...more };
}
