import { FLEET_ROLLOUT, HOLD_UNTIL } from "../controllers/fleet/names.ts";
import { digestIn } from "../controllers/fleet/steering.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { PIN, pinFor, SOURCE } from "../controllers/sources/names.ts";
import { source, withPin } from "../controllers/sources/schema.ts";
import { STACK } from "../controllers/stacks/names.ts";
import type { Located } from "../core/objects/documents.ts";
import {
  annotationOf,
  describe,
  formatKey,
  idOf,
  isKind,
  type Key,
  keyOf,
  type Live,
  type Manifest,
  patched,
  refOf,
  sameKind,
} from "../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness } from "../core/objects/readiness.ts";
import { kinds } from "../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
import { inApplyOrder } from "../core/render/apply-order.ts";
import { InputError } from "../core/values/errors.ts";
import { textAt } from "../core/values/json.ts";
import { formatFieldError, parse } from "../core/values/validation.ts";
import { intentOf } from "../sdk/applied.ts";
import type { Cluster, Written } from "../sdk/contract.ts";
import { accepted, rerunIfStale, unlessForbidden } from "../sdk/failures.ts";
import { errorsOfOwnKind } from "../sdk/module.ts";
import { inParallel } from "../sdk/parallel.ts";
import { isRefreshed } from "../sdk/refresh.ts";
import { DeployLock } from "./deploy-lock.ts";
import { readersOf } from "./readers.ts";
import { existing, refreshSource, requestRefresh } from "./refresh.ts";
import { placed } from "./render/render.ts";
import { type RolloutReport, reportOf } from "./rollout.ts";
import { sourcesOf } from "./rollout-result.ts";
import { waitFor } from "./wait.ts";

const FETCH_TIMEOUT_MS = 180_000;

/** A rollout or Stack whose progress to follow. For a rollout, `revision` is the one that this deploy made. */
export type Followed = { key: Key; revision?: string };

export type Step = (object: string, what: string) => void;

/** Whether the files are meant for the hub. Their default namespace is then `wakeline-system`. */
export const isForHub = (input: Located[]): boolean =>
  input.some(({ object }) => isKind(object, FLEET_ROLLOUT) || isKind(object, SOURCE));

const apply = (cluster: Cluster, object: Manifest, dryRun?: true): Promise<Written> =>
  rerunIfStale(async () =>
    cluster.write({ do: "apply", object, live: await cluster.get(refOf(object)), takeOver: true, dryRun }),
  );

async function flawsOf(cluster: Cluster, { object, locate }: Located, all: Manifest[]): Promise<string[]> {
  const errors = await errorsOfOwnKind(object, modules);
  if (errors) return errors.map((error) => `${locate(error.path)}: ${describe(object)}: ${formatFieldError(error)}`);
  if (isKind(object, FLEET_ROLLOUT) && object.metadata.namespace !== SYSTEM_NAMESPACE)
    return [`${locate()}: ${describe(object)}: a FleetRollout is honoured only in ${SYSTEM_NAMESPACE}`];
  const tried = await apply(cluster, object, true);
  if (tried.result === "paused") return [`${locate()}: ${describe(object)} is paused`];
  const mayBringIt = all.some(
    (other) => isKind(other, kinds.Namespace) || isKind(other, kinds.CustomResourceDefinition),
  );
  return tried.result === "refused" && !(tried.cause === "missing" && mayBringIt)
    ? [`${locate()}: ${tried.message}`]
    : [];
}

/** The objects as they are to be applied. Throws, with nothing written, if any would be refused. */
async function checked(cluster: Cluster, input: Located[], namespace: string): Promise<Manifest[]> {
  const items = await inParallel(input, async (item) => ({
    ...item,
    object: intentOf(await placed(item.object, cluster, namespace)),
  }));
  const objects = items.map(({ object }) => object);
  const flaws = (await inParallel(items, (item) => flawsOf(cluster, item, objects))).flat();
  if (flaws.length > 0) throw new InputError(flaws.join("\n"));
  return objects;
}

const distinct = (keys: Key[]): Key[] => [...new Map(keys.map((key) => [formatKey(key), key])).values()];

const isFollowed = (object: Manifest): boolean => isKind(object, FLEET_ROLLOUT) || isKind(object, STACK);

export type DeployOptions = {
  namespace: string;
  /** By the name of a Source: the tag, digest or commit to deliver. Every other Source follows its spec again. */
  versions?: ReadonlyMap<string, string>;
  onStep: Step;
};

/** Throws unless each name belongs to one of the Sources, and its version is valid for that Source. */
export function checkVersions(versions: ReadonlyMap<string, string | undefined>, sources: readonly Manifest[]): void {
  for (const [name, version] of versions) {
    const named = sources.filter(({ metadata }) => metadata.name === name);
    const known = sources.map(({ metadata }) => metadata.name).join(", ") || "none";
    if (named.length === 0)
      throw new InputError(`--source ${name}: the files hold or name no such Source; they have ${known}`);
    for (const object of named) withPin(parse(source.spec, object.spec, describe(object)), version);
  }
}

/**
 * Sets or removes each Source's pin, and makes it fetch. If one fails, all the pins are restored, since a partial
 * change would otherwise roll out with nobody following it.
 */
async function fetchVersions(cluster: Cluster, keys: Key[], { versions, onStep }: DeployOptions): Promise<void> {
  const before = await inParallel(keys, async (key) => ({
    key,
    earlier: annotationOf(await existing(cluster, key), PIN) ?? null,
    pin: pinFor(versions?.get(key.name), new Date()),
  }));
  const fetchWith = (key: Key, pin: string | null): Promise<string> =>
    refreshSource(cluster, key, FETCH_TIMEOUT_MS, { [PIN]: pin });
  try {
    await inParallel(before, async ({ key, pin }) =>
      onStep(`${key.kind} ${key.namespace}/${key.name}`, await fetchWith(key, pin)),
    );
  } catch (error) {
    const changed = before.filter(({ pin, earlier }) => pin !== earlier);
    // Ignore failures here. The pin is restored even if the fetch fails.
    await Promise.allSettled(changed.map(({ key, earlier }) => fetchWith(key, earlier)));
    throw error;
  }
}

/** Lifts the hold, waits until the rollout has reread its inputs, and returns its revision. */
async function revisionMade(cluster: Cluster, key: Key): Promise<string | undefined> {
  await requestRefresh(cluster, key, { [HOLD_UNTIL]: null });
  const answer = async (): Promise<Live | undefined> => {
    const live = await existing(cluster, key);
    return isRefreshed(live) ? live : undefined;
  };
  return textAt(
    await waitFor(`an answer from ${formatKey(key)}`, answer, { timeoutMs: FETCH_TIMEOUT_MS }),
    "status",
    "revision",
  );
}

/**
 * Applies the files, refreshes their Sources, and returns the objects to follow. Rollouts that read any of them are
 * held meanwhile. So no partial change becomes a revision, and no other deploy's change is mixed in.
 */
export async function deploy(cluster: Cluster, input: Located[], options: DeployOptions): Promise<Followed[]> {
  const { namespace, versions = new Map<string, string>(), onStep } = options;
  const objects = await checked(cluster, input, namespace);
  const [subjects, inputs] = [objects.filter(isFollowed), objects.filter((object) => !isFollowed(object))];
  const homes = [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))];
  const lists = await inParallel(
    homes.flatMap((home) => [FLEET_ROLLOUT, STACK].map((type) => ({ ...type, namespace: home }))),
    (query) => unlessForbidden(cluster.list(query)),
  );
  const present = lists.flatMap((list) => list ?? []);
  const givenSources = inputs.filter((object) => isKind(object, SOURCE));
  const keys = distinct([
    ...givenSources.map(keyOf),
    ...[...subjects, ...readersOf(inputs, present)].flatMap(sourcesOf),
  ]);
  const sources = await inParallel(
    keys,
    async (key) => givenSources.find((object) => idOf(object) === formatKey(key)) ?? existing(cluster, key),
  );
  checkVersions(versions, sources);
  const repinned = sources.filter((object) => versions.has(object.metadata.name ?? "") || annotationOf(object, PIN));
  const followed = distinct([...subjects, ...readersOf([...inputs, ...repinned], present)].map(keyOf));

  const lock = new DeployLock(cluster, (live) =>
    onStep(describe(live), "waiting for another deploy to apply its files"),
  );
  const created = new Set<Manifest>();
  const create = async (key: Key): Promise<void> => {
    const given = subjects.find((object) => idOf(object) === formatKey(key));
    if (!given) return;
    accepted(
      await cluster.write({
        do: "apply",
        object: patched(given, { metadata: { annotations: lock.annotations() } }),
        live: undefined,
      }),
    );
    created.add(given);
  };
  const applyAll = async (some: Manifest[]): Promise<void> => {
    await lock.renew();
    for (const step of inApplyOrder(some, keyOf))
      await inParallel(step, async (object) =>
        onStep(describe(object), created.has(object) ? "created" : accepted(await apply(cluster, object)).result),
      );
  };
  // Objects that a rollout or Stack reads directly are applied after the Sources have fetched. Otherwise a failed fetch
  // would let them roll out alone.
  const plain = inputs.filter((object) => !isKind(object, SOURCE));
  const read = plain.filter((object) => readersOf([object], [...present, ...subjects]).length > 0);
  try {
    await lock.acquire(
      followed.filter((key) => sameKind(key, FLEET_ROLLOUT)),
      create,
    );
    await applyAll(plain.filter((object) => !read.includes(object)));
    await applyAll(givenSources);
    await fetchVersions(cluster, keys, options);
    await applyAll(read);
    await applyAll(subjects);
    created.clear();
    return await inParallel(followed, async (key) =>
      sameKind(key, FLEET_ROLLOUT)
        ? { key, revision: await revisionMade(cluster, key) }
        : requestRefresh(cluster, key).then(() => ({ key })),
    );
  } finally {
    // After a failure, delete the rollouts that were created only to be locked. They have delivered nothing.
    await inParallel([...created], (object) =>
      rerunIfStale(async () => cluster.write({ do: "delete", live: await existing(cluster, keyOf(object)) })),
    );
    await lock.release();
  }
}

export type Standing = { live: Live; result: Readiness; report?: RolloutReport };

/** The current result of a deploy. If a later change has superseded it, it counts as failed. */
export async function standingOf(cluster: Cluster, { key, revision }: Followed): Promise<Standing> {
  const live = await existing(cluster, key);
  if (!sameKind(key, FLEET_ROLLOUT))
    return {
      live,
      result: isRefreshed(live) ? readinessOf(live) : progressing(PENDING, "the change has not been handled yet"),
    };
  const report = reportOf(live);
  // Compare only the digests, because a retry gives the same content a new revision number.
  const isOurs = digestIn(report.status.revision ?? "") === digestIn(revision ?? "");
  return {
    live,
    report,
    result: isOurs ? report.readiness : failed("Superseded", "a later change has taken the place of this one"),
  };
}
