import { createHash } from "node:crypto";
import { MemoryStore } from "../../adapters/memory/memory-store.ts";
import { SOURCE } from "../../controllers/sources/names.ts";
import { isKeptOutput } from "../../controllers/stacks/names.ts";
import { matchesAnnotation } from "../../core/objects/bookkeeping.ts";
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
  refOf,
} from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { APPLIED, FLEET_REVISION, RECORD } from "../../core/objects/well-known.ts";
import type { Capabilities } from "../../core/render/capabilities.ts";
import { InputError } from "../../core/values/errors.ts";
import { textAt, without } from "../../core/values/json.ts";
import { formatFieldError, formatFieldErrors } from "../../core/values/validation.ts";
import { type Admission, admit } from "../../engine/admission/admit.ts";
import { bindingsOf } from "../../engine/catalog.ts";
import { runPass } from "../../engine/pass/pass.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Failure, Random } from "../../sdk/contract.ts";
import { isDigestKey } from "../../sdk/digest-key.ts";
import { CONTENT_OF } from "../../sdk/fetched-content.ts";
import type { Member } from "../../sdk/member.ts";
import { declaredResources, listSubjects, type Module, modulesOf } from "../../sdk/module.ts";
import type { Renderer } from "../../sdk/renderer.ts";
import { misspellingsIn } from "../misspellings.ts";
import { clusterWouldRefuse, refuseMisspeltKind } from "./input-checks.ts";
import { type LocalFiles, storeLocalFiles } from "./local-files.ts";

export type RenderOptions = {
  modules: readonly Module[];
  member: Member;
  /** The clock stands still at this time. */
  now?: Date;
  /** For namespaced objects that name none. */
  namespace: string;
  renderer?: Renderer;
  /** What charts are told of the cluster. */
  capabilities?: Capabilities;
  /** By the name of a Source, the files that stand for what it would fetch. */
  sources?: ReadonlyMap<string, LocalFiles>;
};

export type Rendered = {
  /** The simulated cluster, including the objects that `objects` leaves out. */
  store: MemoryStore;
  objects: Manifest[];
  /** Subjects whose last reconcile failed. Their status says so too. */
  failures: { key: Key; failure: Failure }[];
  warnings: string[];
};

const MOST_ROUNDS = 100;

/** Fixed, so that the same input always gives the same output. */
const DEFAULT_NOW = new Date("2026-01-01T00:00:00Z");

function derivedRandom(seed: string): Random {
  let draws = 0;
  return (byteCount) => createHash("shake256", { outputLength: byteCount }).update(`${seed}/${draws++}`).digest();
}

/** Fills in the namespace, and drops one that a cluster-scoped object should not have. */
export async function placed(object: Manifest, cluster: Pick<Store, "resolve">, fallback: string): Promise<Manifest> {
  const resource = await cluster.resolve(refOf(object));
  const namespace = resource?.namespaced === false ? undefined : object.metadata.namespace || fallback;
  return { ...object, metadata: { ...object.metadata, namespace } };
}

async function seedAll(
  store: MemoryStore,
  input: Located[],
  declared: Resource[],
  fallback: string,
): Promise<{ live: Live; given: Located }[]> {
  const isCrd = ({ object }: Located): boolean => isKind(object, kinds.CustomResourceDefinition);
  const places = new Map<string, Located>();
  const seeded: { live: Live; given: Located }[] = [];
  // CRDs go first, since they say which kinds have a namespace.
  for (const given of [...input.filter(isCrd), ...input.filter((item) => !isCrd(item))]) {
    refuseMisspeltKind(given, declared);
    const live = store.seed(await placed(given.object, store, fallback));
    const first = places.get(idOf(live));
    if (first)
      throw new InputError(`${given.locate()}: ${describe(live)} is given twice; the first is at ${first.locate()}`);
    places.set(idOf(live), given);
    seeded.push({ live, given });
  }
  return seeded;
}

/** Admits the objects. Pods go last, so that defaulted objects size them. A pod on a node was admitted already. */
async function admitAll(
  store: MemoryStore,
  seeded: { live: Live; given: Located }[],
  admission: Admission,
): Promise<string[]> {
  const isPod = ({ live }: { live: Live }): boolean => isKind(live, kinds.Pod);
  const newPods = seeded.filter((item) => isPod(item) && !textAt(item.live, "spec", "nodeName"));
  const refusals: string[] = [];
  const warnings: string[] = [];
  for (const { live, given } of [...seeded.filter((item) => !isPod(item)), ...newPods]) {
    const verdict = await admit({ operation: "CREATE", object: live, dryRun: false }, admission);
    warnings.push(...(verdict.warnings ?? []).map((warning) => `${describe(live)}: ${warning}`));
    refusals.push(
      ...(verdict.errors ?? []).map(
        (error) => `${given.locate(error.path)}: ${describe(live)}: ${formatFieldError(error)}`,
      ),
    );
    if (verdict.object) store.seed(verdict.object);
  }
  if (refusals.length > 0) throw new InputError(refusals.join("\n"));
  return warnings;
}

/** Refuses to evict or resize pods, since offline nothing would replace them. */
function sparingPods(store: MemoryStore): Store {
  const spared: Store = {
    resolve: (type) => store.resolve(type),
    capabilities: () => store.capabilities(),
    get: (ref, options) => store.get(ref, options),
    list: (query) => store.list(query),
    actingAs: () => spared,
    async send(change) {
      const disrupts = change.do === "evict" || (change.do === "patch" && change.subresource === "resize");
      return disrupts
        ? { ok: false, code: 405, message: "render neither evicts nor resizes pods" }
        : store.send(change);
    },
  };
  return spared;
}

async function settle(
  memory: MemoryStore,
  { modules, member, now = DEFAULT_NOW, renderer, sources }: RenderOptions,
): Promise<Omit<Rendered, "objects" | "store">> {
  const store = sparingPods(memory);
  const bindings = bindingsOf(modulesOf(member, modules));
  const environment = {
    modules,
    fleet: { revision: 0, members: [member] },
    connect: () => store,
    now: () => now,
    renderer,
    budgetMs: 1,
    isRehearsal: true,
  };
  const warnings = new Set<string>();
  const randoms = new Map<string, Random>();
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const before = memory.version;
    const failures: Rendered["failures"] = [];
    for (const binding of bindings) {
      for (const subject of await listSubjects(store, binding.controller)) {
        if (isKind(subject, SOURCE) && sources?.has(subject.metadata.name)) continue;
        const key = keyOf(subject);
        const random = randoms.get(formatKey(key)) ?? derivedRandom(formatKey(key));
        randoms.set(formatKey(key), random);
        const { failure, ...report } = await runPass({ member, binding, key }, { ...environment, random });
        for (const warning of report.warnings ?? []) warnings.add(`${describe(subject)}: ${warning}`);
        if (failure) failures.push({ key, failure });
      }
    }
    if (memory.version === before) return { failures, warnings: [...warnings] };
  }
  throw new InputError(`the objects have not settled after ${MOST_ROUNDS} rounds`);
}

async function storeSources(store: MemoryStore, sources: ReadonlyMap<string, LocalFiles>): Promise<void> {
  const all = await store.list(SOURCE);
  for (const [name, files] of sources) {
    const named = all.filter(({ metadata }) => metadata.name === name);
    if (named.length === 0) throw new InputError(`--source ${name}: no Source of that name is among the objects`);
    for (const live of named) await storeLocalFiles(store, live, files, { random: derivedRandom(name) });
  }
}

/** Whether the object is an internal Secret that holds packed files, which are of no use in the output. */
const isPacking = (object: Live): boolean => isKeptOutput(object) || object.metadata.labels?.[CONTENT_OF] !== undefined;

/** Strips the metadata that is meaningful only inside the simulated cluster. */
function forOutput(live: Live): Manifest {
  const keys = Object.keys(live.metadata.annotations ?? {}).filter(
    (name) => matchesAnnotation(name, APPLIED) || matchesAnnotation(name, RECORD),
  );
  const annotations = without(live.metadata.annotations, ...keys, FLEET_REVISION);
  const kept = Object.keys(annotations).length > 0 ? annotations : undefined;
  return {
    ...live,
    metadata: { ...live.metadata, annotations: kept, resourceVersion: undefined, managedFields: undefined },
  };
}

/** Treats `input` as a cluster, runs every controller until nothing changes, and returns what the cluster then holds. */
export async function render(input: Located[], { member, ...rest }: RenderOptions): Promise<Rendered> {
  // Only one cluster is simulated. So it acts as its own hub, and a FleetRollout gives it what the real hub would.
  const options = { ...rest, member: { ...member, hub: true, connection: undefined } };
  const modules = modulesOf(options.member, options.modules);
  const store: MemoryStore = new MemoryStore({
    now: () => options.now ?? DEFAULT_NOW,
    declared: declaredResources(options.modules),
    capabilities: options.capabilities,
    async admit(object, oldObject, manager) {
      const verdict = await admit(
        { operation: oldObject ? "UPDATE" : "CREATE", object, oldObject, manager, dryRun: false },
        admission,
      );
      return verdict.errors ? formatFieldErrors(verdict.errors) : (verdict.object ?? object);
    },
  });
  const admission: Admission = { member: options.member, modules, reads: store };
  const given = input.map(({ object, locate }) => ({
    locate,
    object: { ...object, metadata: { ...object.metadata, managedFields: undefined } },
  }));
  const warnings = await admitAll(
    store,
    await seedAll(store, given, declaredResources(options.modules), options.namespace),
    admission,
  );
  const doubts = input.flatMap((located) => clusterWouldRefuse(located, declaredResources(options.modules)));
  await storeSources(store, options.sources ?? new Map());
  const settled = await settle(store, options);
  const isOurEvent = (object: Live): boolean =>
    isKind(object, kinds.Event) && textAt(object, "source", "component") === "wakeline";
  const objects = store.all().filter((object) => !isOurEvent(object) && !isDigestKey(object) && !isPacking(object));
  return {
    store,
    objects: objects.map(forOutput),
    failures: settled.failures,
    warnings: [...doubts, ...warnings, ...settled.warnings, ...(await misspellingsIn(objects, store))],
  };
}
