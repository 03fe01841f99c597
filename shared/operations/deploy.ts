import { FLEET_ROLLOUT } from "../controllers/fleet/names.ts";
import { HOLD_UNTIL } from "../controllers/fleet/schema.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { SOURCE } from "../controllers/sources/names.ts";
import { STACK } from "../controllers/stacks/names.ts";
import type { Located } from "../core/objects/documents.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/marks.ts";
import {
  describe,
  formatKey,
  isKind,
  type Key,
  keyOf,
  type Live,
  type Manifest,
  refOf,
  sameKind,
} from "../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness } from "../core/objects/readiness.ts";
import { kinds } from "../core/objects/resources.ts";
import { inApplyOrder } from "../core/render/apply-order.ts";
import { InputError } from "../core/values/errors.ts";
import { after } from "../core/values/time.ts";
import { formatFieldError } from "../core/values/validation.ts";
import { intentOf } from "../sdk/applied.ts";
import type { Cluster, Written } from "../sdk/contract.ts";
import { validate } from "../sdk/definition.ts";
import { accepted, rerunIfStale, unlessForbidden } from "../sdk/failures.ts";
import { annotate } from "../sdk/metadata-writes.ts";
import { inParallel } from "../sdk/parallel.ts";
import { readersOf } from "./readers.ts";
import { existing, isRefreshed, refreshSource, requestRefresh } from "./refresh.ts";
import { placed } from "./render/render.ts";
import { type RolloutReport, reportOf } from "./rollout.ts";
import { presentDigest, resultOf, sourcesOf } from "./rollout-result.ts";

const FETCH_TIMEOUT_MS = 180_000;
/** If the command is killed, the rollouts go on by themselves after this long. */
const HOLD_MS = FETCH_TIMEOUT_MS + 60_000;

/** A rollout or Stack to follow. `digest` ends the name of the rollout's revision that the files cause. */
export type Followed = { key: Key; digest?: string };

export type Step = (object: string, what: string) => void;

/** Files for the hub mean `wakeline-system` where they name no namespace. */
export const isForHub = (input: Located[]): boolean =>
  input.some(({ object }) => isKind(object, FLEET_ROLLOUT) || isKind(object, SOURCE));

const apply = (cluster: Cluster, object: Manifest, dryRun?: true): Promise<Written> =>
  rerunIfStale(async () =>
    cluster.write({ do: "apply", object, live: await cluster.get(refOf(object)), takeOver: true, dryRun }),
  );

async function flawsOf(cluster: Cluster, { object, locate }: Located, all: Manifest[]): Promise<string[]> {
  const module = modules.find(({ kinds: own }) => own?.some(({ resource }) => isKind(object, resource)));
  const definition = await module?.kinds?.find(({ resource }) => isKind(object, resource))?.load();
  const settings = module?.localSettings ?? {};
  const { errors } = definition ? validate(definition, { object, oldObject: object, settings }) : {};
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

/**
 * Applies the files, refreshes their Sources, and says what is to be followed. The rollouts that read any of it are held
 * meanwhile, so that no half of the change becomes a revision.
 */
export async function deploy(
  cluster: Cluster,
  input: Located[],
  { namespace, now, onStep }: { namespace: string; now: Date; onStep: Step },
): Promise<Followed[]> {
  const objects = await checked(cluster, input, namespace);
  const [subjects, inputs] = [objects.filter(isFollowed), objects.filter((object) => !isFollowed(object))];
  const homes = [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))];
  const lists = await inParallel(
    homes.flatMap((home) => [FLEET_ROLLOUT, STACK].map((type) => ({ ...type, namespace: home }))),
    (query) => unlessForbidden(cluster.list(query)),
  );
  const present = lists.flatMap((list) => list ?? []);
  const given = new Set(subjects.map((object) => formatKey(keyOf(object))));
  const others = readersOf(inputs, present).filter((live) => !given.has(formatKey(keyOf(live))));
  const followed = [...subjects, ...others];
  const sources = distinct([
    ...inputs.filter((object) => isKind(object, SOURCE)).map(keyOf),
    ...followed.flatMap(sourcesOf),
  ]);

  const rollouts = followed.filter((object) => isKind(object, FLEET_ROLLOUT)).map(keyOf);
  const hold = (until: string | null): Promise<unknown> =>
    inParallel(rollouts, (key) =>
      rerunIfStale(async () => {
        const live = await cluster.get(key);
        return live && annotate(cluster, live, { [HOLD_UNTIL]: until });
      }),
    );
  const applyAll = async (some: Manifest[]): Promise<void> => {
    for (const step of inApplyOrder(some, keyOf))
      await inParallel(step, async (object) => onStep(describe(object), accepted(await apply(cluster, object)).result));
  };
  // What is read directly waits for the Sources. If one of those fails, it would otherwise go out without them.
  const plain = inputs.filter((object) => !isKind(object, SOURCE));
  const read = plain.filter((object) => readersOf([object], [...present, ...subjects]).length > 0);
  await hold(after(now, HOLD_MS).toISOString());
  try {
    await applyAll(plain.filter((object) => !read.includes(object)));
    await applyAll(inputs.filter((object) => isKind(object, SOURCE)));
    await inParallel(sources, async (key) =>
      onStep(`${key.kind} ${key.namespace}/${key.name}`, await refreshSource(cluster, key, FETCH_TIMEOUT_MS)),
    );
    await applyAll(read);
    await applyAll(subjects);
    return await inParallel(followed.map(keyOf), async (key) => {
      const live = await requestRefresh(cluster, key, { [HOLD_UNTIL]: null });
      return { key, digest: sameKind(key, FLEET_ROLLOUT) ? await presentDigest(cluster, reportOf(live)) : undefined };
    });
  } finally {
    await hold(null);
  }
}

export type Standing = { live: Live; result: Readiness; report?: RolloutReport };

/** How what was deployed stands. A later edit that takes its place is a failure, whatever becomes of that edit. */
export async function standingOf(cluster: Cluster, { key, digest }: Followed, now: Date): Promise<Standing> {
  const live = await existing(cluster, key);
  const report = sameKind(key, FLEET_ROLLOUT) ? reportOf(live) : undefined;
  if (!isRefreshed(live)) return { live, report, result: progressing(PENDING, "the change has not been handled yet") };
  if (!report) return { live, result: readinessOf(live) };
  const { revision } = report.status;
  if (revision?.endsWith(`-${digest}`)) return { live, report, result: report.readiness };
  if ((await presentDigest(cluster, report)) !== digest)
    return { live, report, result: failed("Superseded", "a later change has taken the place of this one") };
  return { live, report, result: await resultOf(cluster, report, now) };
}
