import { randomBytes } from "node:crypto";
import { type Difference, OverlayStore } from "../../adapters/memory/overlay-store.ts";
import { FLEET_ROLLOUT } from "../../controllers/fleet/names.ts";
import { PIN, pinFor, SOURCE } from "../../controllers/sources/names.ts";
import { holdsCopies, isKeptOutput, isPinned, KMS_HOST } from "../../controllers/stacks/names.ts";
import { applyOver } from "../../core/merge/apply.ts";
import type { Located } from "../../core/objects/documents.ts";
import {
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
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { InputError } from "../../core/values/errors.ts";
import { groupBy } from "../../core/values/groups.ts";
import { textAt } from "../../core/values/json.ts";
import { formatFieldError } from "../../core/values/validation.ts";
import { admit } from "../../engine/admission/admit.ts";
import { bindingsOf } from "../../engine/catalog.ts";
import type { Task } from "../../engine/pass/environment.ts";
import { offline } from "../../engine/pass/offline.ts";
import { runPass } from "../../engine/pass/pass.ts";
import { Router } from "../../engine/watch/router.ts";
import type { Store } from "../../engine/write/store.ts";
import { intentOf } from "../../sdk/applied.ts";
import type { Failure } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { CONTENT_OF } from "../../sdk/fetched-content.ts";
import { type FleetSettings, NO_FLEET_SETTINGS } from "../../sdk/fleet-settings.ts";
import type { Member } from "../../sdk/member.ts";
import { type Controller, declaredResources, listSubjects, type Module, modulesOf } from "../../sdk/module.ts";
import type { Outside, Requester } from "../../sdk/outside.ts";
import { inParallel } from "../../sdk/parallel.ts";
import type { Renderer } from "../../sdk/renderer.ts";
import { checkVersions } from "../deploy.ts";
import { type LocalFiles, storeLocalFiles } from "../render/local-files.ts";
import { placed } from "../render/render.ts";
import { sourcesOf } from "../rollout-result.ts";
import { lastChecks } from "./last-checks.ts";

/** A tag, digest or commit, or the files of a local path. */
export type SourceChoice = { version: string } | LocalFiles;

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
  renderer?: Renderer;
  settings?: FleetSettings;
  /** By the name of a Source: what to compare in place of what its spec selects. */
  sources?: ReadonlyMap<string, SourceChoice>;
};

export type Preview = {
  differences: Difference[];
  failures: { key: Key; failure: Failure }[];
  warnings: string[];
  /** The FleetRollouts that the input affects. `overlay` is the cluster with the previewed writes applied. */
  rollouts: Live[];
  overlay: Store;
  /** Which version of each Source was compared. */
  compared: string[];
};

/** Enough rounds for one subject's writes to reach another. No workload progresses, so more would show nothing new. */
const MOST_ROUNDS = 5;

/**
 * Merges a given object over the live one. The part that controllers read is replaced whole, so that a removed field
 * counts. The rest keeps the server's defaults.
 */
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

/** Lists a controller's subjects. A user who may not list them everywhere gets those in the objects' namespaces. */
async function readableSubjects(store: Store, controller: Controller, objects: Live[]): Promise<Live[]> {
  const all = await unlessForbidden(listSubjects(store, controller));
  if (all) return all;
  const namespaces = [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))];
  const { resource } = controller.for;
  const lists = await inParallel(resource.namespaced ? namespaces : [], (namespace) => {
    const listing = listSubjects(store, controller, namespace);
    // If the input has this kind, a refusal is an error. The preview would otherwise silently miss its effects.
    return objects.some((live) => isKind(live, resource)) ? listing : unlessForbidden(listing);
  });
  return lists.flatMap((list) => list ?? []);
}

/** The reconciles that the forwarder would trigger for these objects. */
async function wokenBy(objects: Live[], store: Store, modules: readonly Module[]): Promise<Omit<Task, "member">[]> {
  const tasks = await inParallel(bindingsOf(modules), async (binding) => {
    const router = new Router();
    for (const subject of await readableSubjects(store, binding.controller, objects))
      router.setSubject(subject, binding.controller.interests?.(subject) ?? []);
    const keys = objects.flatMap((live) =>
      router.wokenBy(keyOf(live), { digest: "", labels: live.metadata.labels, concerns: [] }, true),
    );
    return [...new Set(keys)].map((key) => ({ binding, key }));
  });
  return tasks.flat();
}

/**
 * Runs the reconciles that these objects would trigger. FleetRollouts work in other clusters, so they are only listed.
 */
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
    renderer: options.renderer,
    now: () => now,
    random: randomBytes,
    budgetMs: 1,
    isRehearsal: true,
  };
  const woken = new Map<string, Omit<Task, "member">>();
  const failures = new Map<Key, Failure | undefined>();
  const warnings = new Set<string>();
  for (let round = 0, writes = -1; round < MOST_ROUNDS && writes !== store.recorded.writes; round++) {
    writes = store.recorded.writes;
    // Objects that a Stack writes on behalf of a rollout trigger reconciles too, like the given ones.
    const copies = [...store.recorded.differences.values()].flatMap(({ after }) =>
      after && stampOf(after) ? after : [],
    );
    const waking = round === 0 ? given : copies.filter((live) => given.some(holdsCopies) && !isPinned(live));
    for (const task of waking.length > 0 ? await wokenBy(waking, store, modulesOf(member, options.modules)) : []) {
      const id = `${task.binding.controller.name} ${formatKey(task.key)}`;
      woken.set(id, woken.get(id) ?? task);
    }
    for (const { key, binding } of [...woken.values()].filter((task) => !isRollout(task) && isDue(task.key))) {
      const report = await runPass({ member, key, binding }, environment);
      failures.set(key, report.failure);
      for (const warning of report.warnings ?? []) warnings.add(`${formatKey(key)}: ${warning}`);
    }
  }
  return {
    failures: [...failures].flatMap(([key, failure]) => (failure ? [{ key, failure }] : [])),
    warnings: [...warnings],
    rollouts: [...woken.values()].filter(isRollout).map(({ key }) => key),
  };
}

/** The Sources among the objects and those that they name, which `wakeline deploy` would refresh. */
async function sourcesAmong(given: Live[], store: Store): Promise<Live[]> {
  const keys = given.flatMap((live) => (isKind(live, SOURCE) ? [keyOf(live)] : sourcesOf(live)));
  return (await inParallel(groupBy(keys, formatKey), ([key]) => store.get(key))).flatMap((live) => live ?? []);
}

/** Stores in the overlay what `wakeline deploy` would make a Source fetch, or the local files given in its place. */
async function fetchSource(
  live: Live,
  store: OverlayStore,
  options: PreviewOptions,
): Promise<Pick<Preview, "failures" | "warnings" | "compared">> {
  const choice = options.sources?.get(live.metadata.name);
  const before = textAt(live, "status", "revision");
  const said = (version: string | undefined): string[] => [
    `${describe(live)}: comparing ${version ?? "nothing"}${before === undefined || before === version ? "" : `, where it last fetched ${before}`}`,
  ];
  if (choice && "files" in choice) {
    const { outside = offline, settings = NO_FLEET_SETTINGS } = options;
    const request: Requester = (call) => outside.request({ ...call, hosts: settings.sourceHosts });
    await storeLocalFiles(store, live, choice, { random: randomBytes, request });
    return { failures: [], warnings: [], compared: said(`the files in ${choice.path}`) };
  }
  const pinned = await store.put(
    live,
    patched(live, { metadata: { annotations: { [PIN]: pinFor(choice?.version, options.now) } } }),
  );
  const fetched = await answer([pinned as Live], store, options, (key) => formatKey(key) === idOf(live));
  return { ...fetched, compared: said(textAt(await store.get(keyOf(live)), "status", "revision")) };
}

const isContent = ({ before, after }: Difference): boolean =>
  (after ?? before)?.metadata.labels?.[CONTENT_OF] !== undefined;

/** Allows only requests to KMS, for decryption. Apart from fetching Sources, a preview must not call other services. */
export function onlyKms(outside: Outside = offline): Outside {
  const request: Outside["request"] = (call) => (new URL(call.url).host === KMS_HOST ? outside : offline).request(call);
  return { ...offline, request, googleToken: () => outside.googleToken() };
}

/** What applying `input` would change in a live cluster, including the controllers' reactions. Nothing is written. */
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

  const sources = await sourcesAmong(given, store);
  const choices = [...(options.sources ?? [])];
  checkVersions(
    new Map(choices.map(([name, choice]) => [name, "version" in choice ? choice.version : undefined])),
    sources,
  );
  const fetched = await inParallel(sources, (live) => fetchSource(live, store, options));
  const contents = [...store.recorded.differences.values()].filter(isContent).flatMap(({ after }) => after ?? []);
  const answered = await answer([...given, ...contents], store, {
    ...options,
    outside: onlyKms(options.outside),
  });
  const checked = await lastChecks(store, options);
  return {
    differences: [...store.recorded.differences.values()].filter(
      (difference) => !isContent(difference) && !isKeptOutput(difference.after ?? difference.before),
    ),
    failures: [...fetched.flatMap(({ failures }) => failures), ...answered.failures, ...checked.failures],
    warnings: [...fetched.flatMap(({ warnings }) => warnings), ...answered.warnings, ...checked.warnings],
    rollouts: (await inParallel(answered.rollouts, (key) => store.get(key))).flatMap((live) => live ?? []),
    overlay: store,
    compared: fetched.flatMap(({ compared }) => compared),
  };
}
