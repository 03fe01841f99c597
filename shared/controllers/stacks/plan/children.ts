// Turns the objects that a Stack wants into its children. A child is a wanted object together with its live object, its
// stage and the fields to leave alone.

import { configKeys } from "../../../core/objects/config-uses.ts";
import { fieldRecordsOf } from "../../../core/objects/field-sets.ts";
import { hasFluxOption } from "../../../core/objects/foreign-options.ts";
import {
  idOf,
  isKind,
  type Key,
  keyOf,
  type Live,
  type Manifest,
  patched,
  refOf,
  sameKind,
} from "../../../core/objects/object.ts";
import { kinds, type Resource } from "../../../core/objects/resources.ts";
import { isPaused } from "../../../core/objects/well-known.ts";
import { groupBy } from "../../../core/values/groups.ts";
import { equal } from "../../../core/values/json.ts";
import { type Child, readAll } from "../../../sdk/children.ts";
import type { Cluster, Pass, Reader } from "../../../sdk/contract.ts";
import type { KeyedDigest } from "../../../sdk/digest-key.ts";
import { unlessForbidden } from "../../../sdk/failures.ts";
import { isBatched } from "../../releases/names.ts";
import type { StackChange } from "../history.ts";
import { isAppliedOnce, owningStack, STACKS_MANAGER } from "../names.ts";
import { selectorOf } from "../ownership.ts";
import type { Composition, Wanted } from "../render/compose.ts";
import {
  dependsOnOccasion,
  earliestStage,
  FIRST_STAGE,
  isOneShot,
  latestStage,
  neverRuns,
  type Occasion,
  type Stage,
  stagesOf,
} from "../render/hooks.ts";
import { withoutSoak } from "../rollout/rollback.ts";
import type { StackSpec } from "../schema.ts";
import { type Config, configsAmong, withConfigs } from "./config-digest.ts";
import { fieldsOfOthers, leavingSizes } from "./others-fields.ts";
import { isEarlierRun } from "./runs.ts";
import { type Turn, turnOf } from "./turns.ts";
import type { Work } from "./work.ts";

export type StackChild = Child & {
  resource: Resource;
  stage: Stage;
  /** The object is missing from the cluster, or was last applied with other content. Drift alone does not count. */
  isPending: boolean;
  /**
   * The target namespace or the digest key, which are not in the sources. It is created, but the Stack never owns it.
   */
  isImplied?: true;
  /**
   * A changed ConfigMap or Secret that old pods of a batched release may still read. It is written after the release.
   */
  followsRelease?: true;
};

type Found = Wanted & Child;

/** Later than any turn that hooks of one name can take. */
const LAST_TURN = Number.MAX_SAFE_INTEGER;

/**
 * Whether only we manage the object's content. Then `managedFields` shows any drift, and the values need not be read.
 */
function hasOnlyOurContent(live: Live): boolean {
  const writers = fieldRecordsOf(live).filter(({ fields }) =>
    Object.keys(fields).some((step) => step !== "f:metadata"),
  );
  return fieldRecordsOf(live).length > 0 && writers.every(({ manager }) => manager === STACKS_MANAGER);
}

/** People set this on a live object to stop Flux from writing to it. */
const isHandsOff = (live: Live): boolean => hasFluxOption(live, "reconcile", "disabled");
const APPLIED_ONCE = { metadata: { annotations: { "wakeline.dev/apply": "once" } } };

export async function readLive(
  reader: Reader,
  stack: Live,
  spec: StackSpec,
  { wanted, also }: Pick<Composition, "wanted" | "also">,
  pass: Pass,
): Promise<Found[]> {
  const marked = wanted.map((item) => ({ ...item, leave: fieldsOfOthers(item.object, spec.ignore) }));
  const needed = marked.filter(
    ({ object, leave }) => leave.length > 0 || isAppliedOnce(object) || dependsOnOccasion(object),
  );
  const whole = new Set(needed.map(({ object }) => idOf(object)));
  const refs = wanted.filter(({ object }) => !neverRuns(object, also)).map(({ object }) => refOf(object));
  const found = await readAll(reader, refs, {
    selector: selectorOf(stack),
    metadataFirst: (type) =>
      !pass.isRehearsal &&
      [kinds.ConfigMap, kinds.Secret].some((config) => sameKind(config, type)) &&
      !spec.healthChecks?.some(({ kind }) => kind === type.kind),
    needsContent: (live) => whole.has(idOf(live)) || isPaused(live) || isHandsOff(live) || !hasOnlyOurContent(live),
  });
  return marked.map((item) => {
    const live = found.get(idOf(item.object));
    return { ...item, live, object: live && isHandsOff(live) ? patched(item.object, APPLIED_ONCE) : item.object };
  });
}

/** Whether the object is a Namespace or CRD that is not yet usable. It goes first, since even a hook may need it. */
function isAwaitedByAll({ object, live }: Child, { readinessOf }: Pass): boolean {
  if (isKind(object, kinds.Namespace)) return !live;
  return isKind(object, kinds.CustomResourceDefinition) && (!live || readinessOf(live).state !== "ready");
}

function isPending(child: Child, cluster: Cluster): boolean {
  const { object, live } = child;
  if (!live) return true;
  if (isAppliedOnce(object)) return !belongsToSame(live, object);
  return isOneShot(object) ? isEarlierRun(child, live) : !cluster.wasApplied(child);
}

const belongsToSame = (live: Live, object: Manifest): boolean => equal(owningStack(live), owningStack(object));

export type Arranging = {
  occasion: Occasion;
  change: StackChange;
  onlyPhase: string | undefined;
  keyed: KeyedDigest;
  leaving: (key: Key) => boolean;
};

export type Arranged = { children: StackChild[]; turns: Turn<Found>[] };

type Staged = Found & { stage: Stage };

const usersOf = (id: string, children: readonly Staged[]): Staged[] =>
  children.filter(({ object }) => configKeys(object).includes(id));

/** The copies of ConfigMaps and Secrets that the children's pods name. Each goes in the stage of its first user. */
async function copiesFor(children: Staged[], configs: Iterable<Config<Found>>, work: Work): Promise<Staged[]> {
  const named = new Set(children.flatMap(({ object }) => configKeys(object)));
  const wanted = [...configs].flatMap(({ child, copy }) =>
    copy && named.has(idOf(copy)) ? [{ ...child, object: copy }] : [],
  );
  const copies = await readLive(work.cluster, work.stack, work.spec, { wanted }, work.pass);
  return copies.map((copy) => ({
    ...copy,
    stage: earliestStage(usersOf(idOf(copy.object), children).map(({ stage }) => stage)),
  }));
}

/**
 * Moves a changed ConfigMap or Secret to after the batched releases that use its copy. Pods from before a workload
 * first used copies still read the original, and so does anything outside the Stack.
 */
function afterRelease(child: StackChild, config: Config<Found> | undefined, children: Staged[]): StackChild {
  if (!config?.isVersioned || !config.copy || !child.isPending || !child.live) return child;
  const users = usersOf(idOf(config.copy), children).filter(({ object, live }) => live && isBatched(object));
  if (users.length === 0) return child;
  const last = latestStage(users.map(({ stage }) => stage));
  return { ...child, stage: latestStage([child.stage, { ...last, turn: LAST_TURN }]), followsRelease: true };
}

export async function arrange(found: Found[], arranging: Arranging, work: Work): Promise<Arranged> {
  const { occasion, change, onlyPhase, keyed, leaving } = arranging;
  const { stack, spec, pass } = work;
  const stagesFor = (object: Manifest): Stage[] =>
    stagesOf(object, occasion).filter(({ phase }) => (onlyPhase ?? phase) === phase);
  const turns = groupBy(found, ({ object }) => idOf(object)).map((variants) => turnOf(variants, stagesFor, change));
  // Skipped hooks count in the digests, so that no workload rolls only because the first install is over.
  const configs = configsAmong(
    turns.map(({ first }) => first),
    keyed,
  );
  const active = turns.flatMap(({ item: { stage, ...item }, standing }) =>
    stage && standing === "due" ? [withoutSoak(stack, withConfigs({ ...item, stage }, configs))] : [],
  );
  const all = [...active, ...(await copiesFor(active, configs.values(), work))];
  const children = (await leavingSizes(all, leaving, pass.cluster)).map((child) => ({
    ...child,
    stage: isAwaitedByAll(child, pass) ? FIRST_STAGE : child.stage,
    // Without `adopt`, do not take over a Namespace's fields. Whoever created it keeps their labels.
    takeOver: spec.adopt || !isKind(child.object, kinds.Namespace),
    isPending: isPending(child, pass.cluster),
  }));
  return { children: children.map((child) => afterRelease(child, configs.get(idOf(child.object)), active)), turns };
}

/** The target namespace, if it must be created. An account that may not read it cannot create it either. */
export async function missingNamespace(
  reader: Reader,
  stack: Live,
  spec: StackSpec,
  wanted: Wanted[],
): Promise<StackChild[]> {
  const name = spec.targetNamespace;
  const object = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
  if (!name || name === stack.metadata.namespace || wanted.some((item) => idOf(item.object) === idOf(object)))
    return [];
  const exists = await unlessForbidden(reader.get(keyOf(object), { metadataOnly: true }).then(Boolean));
  if (exists !== false) return [];
  return [{ object, live: undefined, resource: kinds.Namespace, stage: FIRST_STAGE, isPending: true, isImplied: true }];
}
