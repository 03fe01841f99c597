// Finds the workloads that use a changed ConfigMap or Secret, and whether their pods would get the change.

import type { Difference } from "../../adapters/memory/overlay-store.ts";
import { asksForReloads, type InputKind } from "../../controllers/reloads/annotations.ts";
import { counts, isListed, readRules } from "../../controllers/reloads/rules.ts";
import { obstacleOf } from "../../controllers/restarts/eligibility.ts";
import { RESTARTS_MODULE } from "../../controllers/restarts/names.ts";
import { picks, restartSpecSchema } from "../../controllers/restarts/schema.ts";
import { isCopyName } from "../../controllers/stacks/names.ts";
import { configUses } from "../../core/objects/config-uses.ts";
import { byName, controllerOf, describe, idOf, isOneOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isRollingWorkload, ROLLING_KINDS } from "../../core/objects/workload.ts";
import { at, equal, type Json } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { hasModule, type Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import type { ObjectChange } from "./changes.ts";

const USER_KINDS = [...ROLLING_KINDS, kinds.CronJob, kinds.Job];

const contentOf = (config: Live): Json => [config.data ?? {}, config.binaryData ?? {}];

async function reloadsFor(workload: Live, config: Live, isUsed: boolean): Promise<boolean> {
  const rules = asksForReloads(workload) ? await readRules(workload).catch(() => undefined) : undefined;
  const rule = rules?.[config.kind as InputKind];
  if (!rule || rule.excluded.includes(config.metadata.name)) return false;
  return ((isUsed && rule.used !== "none") || isListed(rule, config.metadata.name)) && counts(rule, config);
}

type Context = { differences: readonly Difference[]; member: Member };

/** Whether the change itself gives the workload a new template, or makes a Restart for it. */
function isRolledBy({ differences }: Context, workload: Live): boolean {
  return differences.some(({ before, after }) => {
    if (after && idOf(after) === idOf(workload))
      return !equal(at(before, "spec", "template"), at(after, "spec", "template"));
    const isRestart = !before && after?.kind === "Restart" && after.metadata.namespace === workload.metadata.namespace;
    const spec = isRestart ? restartSpecSchema.safeParse(after.spec).data : undefined;
    return spec !== undefined && picks(spec, workload);
  });
}

async function fateOf(workload: Live, config: Live, context: Context): Promise<string | undefined> {
  const { kind, metadata } = config;
  const isUsed = configUses(workload).some(
    (use) => use.kind === kind && (use.name === metadata.name || isCopyName(use.name, metadata.name)),
  );
  const who = describe(workload);
  if (!isRollingWorkload(workload))
    return isUsed && !controllerOf(workload) ? `${who} needs no restart: each new pod reads it` : undefined;
  if (isUsed && isRolledBy(context, workload)) return `${who} will restart`;
  if (!(await reloadsFor(workload, config, isUsed)))
    return isUsed ? `${who} uses it and will not restart: it asks for no reload of it` : undefined;
  const isOn = ["reloads", RESTARTS_MODULE].every((name) => hasModule(context.member, name));
  const obstacle = obstacleOf(workload);
  const hindrance = isOn ? obstacle?.state === "Skipped" && obstacle.message : "reloads are off in this cluster";
  return hindrance ? `${who} uses it and will not restart: ${hindrance}` : `${who} will restart`;
}

/** `cluster` is as it would be after the change. */
export async function withConsumers(
  changes: ObjectChange[],
  context: Context,
  cluster: Reader,
): Promise<ObjectChange[]> {
  const configs = new Map(
    context.differences.flatMap(({ before, after }) =>
      before && after && isOneOf(after, [kinds.ConfigMap, kinds.Secret]) && !equal(contentOf(before), contentOf(after))
        ? [[describe(after), after] as const]
        : [],
    ),
  );
  const lists = new Map<string | undefined, Promise<Live[]>>();
  const listAll = async (namespace: string | undefined): Promise<Live[]> =>
    (await inParallel(USER_KINDS, (type) => unlessForbidden(cluster.list({ ...type, namespace })))).flatMap((found) =>
      (found ?? []).sort(byName),
    );
  return inParallel(changes, async (change) => {
    const config = configs.get(change.object);
    if (!config) return change;
    const { namespace } = config.metadata;
    const listed = lists.get(namespace) ?? listAll(namespace);
    lists.set(namespace, listed);
    const consumers = (await inParallel(await listed, (live) => fateOf(live, config, context))).flatMap(
      (line) => line ?? [],
    );
    return consumers.length > 0 ? { ...change, consumers } : change;
  });
}
