import { randomBytes } from "node:crypto";
import { type Difference, OverlayStore } from "../../adapters/memory/overlay-store.ts";
import { FLEET_ROLLOUT } from "../../controllers/fleet/names.ts";
import { SOURCE } from "../../controllers/sources/names.ts";
import { applyOver } from "../../core/merge/apply.ts";
import type { Located } from "../../core/objects/documents.ts";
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
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { formatFieldError } from "../../core/values/validation.ts";
import { admit } from "../../engine/admission/admit.ts";
import { bindingsOf } from "../../engine/catalog.ts";
import type { Task } from "../../engine/pass/environment.ts";
import { runPass } from "../../engine/pass/pass.ts";
import { Router } from "../../engine/watch/router.ts";
import type { Store } from "../../engine/write/store.ts";
import { intentOf } from "../../sdk/applied.ts";
import type { Failure, Reader } from "../../sdk/contract.ts";
import { CONTENT_OF } from "../../sdk/fetched-content.ts";
import type { FleetSettings } from "../../sdk/fleet-settings.ts";
import type { Member } from "../../sdk/member.ts";
import { declaredResources, listSubjects, type Module, modulesOf } from "../../sdk/module.ts";
import type { Outside } from "../../sdk/outside.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { placed } from "../render/render.ts";
import { sourcesOf } from "../rollout-result.ts";

export type PreviewOptions = {
  modules: readonly Module[];
  member: Member;
  fleetRevision: number;
  store: Store;
  /** For namespaced objects that name none. */
  namespace: string;
  now: Date;
  /** For Sources, which fetch as they would in the cluster. */
  outside?: Outside;
  settings?: FleetSettings;
};

export type Preview = {
  differences: Difference[];
  failures: { key: Key; failure: Failure }[];
  warnings: string[];
  /** The FleetRollouts that the input concerns, and the cluster as they would find it. */
  rollouts: Live[];
  overlay: Reader;
};

/** Enough for one subject's work to reach another's. No workload progresses, so more would show nothing new. */
const MOST_ROUNDS = 5;

/** What controllers read is taken as given, so that a removed field counts. The rest keeps the server's defaults. */
function laidOver(given: Manifest, live: Live | undefined, modules: readonly Module[]): Manifest {
  const merged = applyOver(live ?? {}, {}, given) as Manifest;
  if (isKind(given, kinds.ConfigMap) || isKind(given, kinds.Secret))
    return { ...merged, data: given.data, binaryData: given.binaryData };
  const isCustom = !Object.values(kinds).some((type) => isKind(given, type));
  return isCustom && declaredResources(modules).some((type) => isKind(given, type))
    ? { ...merged, spec: given.spec }
    : merged;
}

const isRollout = ({ key }: { key: Key }): boolean => sameKind(key, FLEET_ROLLOUT);

/** The passes that the forwarder would cause for these objects. */
async function wokenBy(objects: Live[], store: Store, modules: readonly Module[]): Promise<Omit<Task, "member">[]> {
  const tasks = await inParallel(bindingsOf(modules), async (binding) => {
    const router = new Router();
    for (const subject of await listSubjects(store, binding.controller))
      router.setSubject(subject, binding.controller.interests?.(subject) ?? []);
    const keys = objects.flatMap((live) =>
      router.wokenBy(keyOf(live), { digest: "", labels: live.metadata.labels, concerns: [] }, true),
    );
    return [...new Set(keys)].map((key) => ({ binding, key }));
  });
  return tasks.flat();
}

/** Runs the passes that these objects would cause. A FleetRollout's work is in other clusters, so it is only named. */
export async function answer(
  given: Live[],
  store: OverlayStore,
  options: Omit<PreviewOptions, "store" | "namespace">,
  isDue = (key: Key): boolean => !sameKind(key, SOURCE),
): Promise<Pick<Preview, "failures" | "warnings"> & { rollouts: Key[] }> {
  const { member, now, outside, settings } = options;
  const environment = {
    modules: options.modules,
    fleet: { revision: options.fleetRevision, members: [member], settings },
    connect: () => store,
    outside,
    now: () => now,
    random: randomBytes,
    budgetMs: 1,
    isRehearsal: true,
  };
  const woken = await wokenBy(given, store, modulesOf(member, options.modules));
  const failures = new Map<Key, Failure | undefined>();
  const warnings = new Set<string>();
  for (let round = 0, writes = -1; round < MOST_ROUNDS && writes !== store.recorded.writes; round++) {
    writes = store.recorded.writes;
    for (const { key, binding } of woken.filter((task) => !isRollout(task) && isDue(task.key))) {
      const report = await runPass({ member, key, binding }, environment);
      failures.set(key, report.failure);
      for (const warning of report.warnings ?? []) warnings.add(`${formatKey(key)}: ${warning}`);
    }
  }
  return {
    failures: [...failures].flatMap(([key, failure]) => (failure ? [{ key, failure }] : [])),
    warnings: [...warnings],
    rollouts: woken.filter(isRollout).map(({ key }) => key),
  };
}

/** The Sources among the objects and those that they name, which `wakeline deploy` would refresh. */
async function sourcesAmong(given: Live[], store: Store): Promise<Live[]> {
  const keys = given.flatMap((live) => (isKind(live, SOURCE) ? [keyOf(live)] : sourcesOf(live)));
  return (await inParallel(keys, (key) => store.get(key))).flatMap((live) => live ?? []);
}

const isContent = ({ before, after }: Difference): boolean =>
  (after ?? before)?.metadata.labels?.[CONTENT_OF] !== undefined;

/** What applying `input` would change in a live cluster, once the controllers have answered it. Nothing is written. */
export async function preview(input: Located[], options: PreviewOptions): Promise<Preview> {
  const { member } = options;
  const modules = modulesOf(member, options.modules);
  const store = new OverlayStore(options.store);
  const given: Live[] = [];
  for (const { object, locate } of input) {
    const wanted = intentOf(await placed(object, store, options.namespace));
    const oldObject = await store.get(refOf(wanted));
    const merged = laidOver(wanted, oldObject, modules);
    const review = { operation: oldObject ? "UPDATE" : "CREATE", object: merged, oldObject, dryRun: true } as const;
    const { errors = [], object: admitted = merged } = await admit(review, { member, modules, reads: store });
    const refusals = errors.map((error) => `${locate(error.path)}: ${describe(wanted)}: ${formatFieldError(error)}`);
    if (refusals.length > 0) throw new InputError(refusals.join("\n"));
    given.push((await store.put(wanted, admitted)) as Live);
  }

  // Nothing but a Source may call outside: a preview measures no metrics and tells nobody.
  const fetched = await answer(await sourcesAmong(given, store), store, options, (key) => sameKind(key, SOURCE));
  const contents = [...store.recorded.differences.values()].filter(isContent).flatMap(({ after }) => after ?? []);
  const answered = await answer([...given, ...contents], store, {
    ...options,
    outside: undefined,
  });
  return {
    differences: [...store.recorded.differences.values()].filter((difference) => !isContent(difference)),
    failures: [...fetched.failures, ...answered.failures],
    warnings: [...fetched.warnings, ...answered.warnings],
    rollouts: (await inParallel(answered.rollouts, (key) => store.get(key))).flatMap((live) => live ?? []),
    overlay: store,
  };
}
