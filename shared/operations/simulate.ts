// The fault simulation, as a project's tests use it.

import { modulesWith } from "../controllers/index.ts";
import { withoutBookkeeping } from "../core/objects/bookkeeping.ts";
import { conditionsOf } from "../core/objects/conditions.ts";
import { parseManifests } from "../core/objects/documents.ts";
import { formatKey, idOf, isKind, keyFor, type Live, type Manifest, sameKind } from "../core/objects/object.ts";
import { kinds, type Resource } from "../core/objects/resources.ts";
import { InputError, messageOf } from "../core/values/errors.ts";
import { changedFields } from "../core/values/field-changes.ts";
import { formatPath, type Json, type JsonObject, objectAt, stringify, without } from "../core/values/json.ts";
import { shorten, summarize } from "../core/values/text.ts";
import { HEARTBEAT_KEY } from "../engine/watch/heartbeat.ts";
import { declaredResources, kindsOf, type Module } from "../sdk/module.ts";
import type { SimulatedCluster } from "../simulation/cluster.ts";
import { playOut } from "../simulation/play.ts";
import { preloaded, Simulation } from "../simulation/simulation.ts";
import { runGarbageCollector } from "../simulation/workloads.ts";
import { checkedModules } from "./project.ts";
import { placed } from "./render/render.ts";

/** `name` may be `namespace/name`; the default namespace is `default`. `patch` and `delete` ignore a missing object. */
export type TestCluster = {
  /** YAML text, or an object. */
  apply(objects: string | Manifest): Promise<void>;
  /** A JSON merge patch. Its `status` goes to the status. */
  patch(kind: Resource, name: string, patch: JsonObject): Promise<void>;
  delete(kind: Resource, name: string): Promise<void>;
};

export type SimulateOptions = {
  modules: readonly Module[];
  /** What users do, in order. Under faults, a step may run before the previous one has taken effect. */
  steps: readonly ((cluster: TestCluster) => Promise<unknown>)[];
  /** How many runs with faults to make, or the seeds of those runs. Default 20. */
  seeds?: number | readonly number[];
  /** Picks the state that must be equal after every run. By default the objects, without uids, versions and times. */
  endState?: (objects: Live[]) => Json | undefined;
  /** Called after every stored change, with all objects. It throws if something is wrong. */
  invariant?: (objects: Live[]) => void;
  /** Set it if a controller always returns a `wakeAt`. The system is then not expected to stop reconciling. */
  periodic?: boolean;
};

export type Simulated = {
  /** At the end of the run without faults. */
  objects: Live[];
  /** Over all runs. */
  passes: number;
  faults: number;
};

const DEFAULT_SEEDS = 20;

function objectsOf({ store }: SimulatedCluster): Live[] {
  return store.all().filter((live) => !isKind(live, kinds.Event) && idOf(live) !== formatKey(HEARTBEAT_KEY));
}

function timeless(objects: Live[]): Json {
  const essence = (live: Live): JsonObject => ({
    ...live,
    metadata: { labels: live.metadata.labels, annotations: withoutBookkeeping(live.metadata.annotations) },
    status: {
      ...without(objectAt(live, "status"), "observedGeneration", "startTime"),
      conditions: conditionsOf(live.status).map(({ type, status, reason }) => ({ name: type, status, reason })),
    },
  });
  return Object.fromEntries(objects.map((live) => [idOf(live), essence(live)]));
}

/** `given` gathers the uids of the objects that the steps create. */
function testCluster(cluster: SimulatedCluster, given: Set<string>): TestCluster {
  const find = (kind: Resource, path: string): Promise<Live | undefined> => {
    const [name = "", namespace = "default"] = path.split("/").reverse();
    return cluster.store.get(keyFor(kind, kind.namespaced ? namespace : undefined, name));
  };
  return {
    async apply(objects) {
      for (const { object } of parseManifests(typeof objects === "string" ? objects : stringify(objects), "apply")) {
        const written = await cluster.apply(await placed(object, cluster.store, "default"));
        if (written?.result === "created") given.add(written.live.metadata.uid);
      }
    },
    async patch(kind, name, patch) {
      const live = await find(kind, name);
      if (live) await cluster.patch(live, without(patch, "status"));
      if (live && patch.status !== undefined) await cluster.patch(live, { status: patch.status }, "status");
    },
    async delete(kind, name) {
      const live = await find(kind, name);
      if (live) await cluster.delete(live);
    },
  };
}

async function runOnce(options: SimulateOptions, known: Module[], seed: number | undefined): Promise<Simulation> {
  const simulation = new Simulation({ known, modules: modulesToRun(options.modules, known), seed, mostPasses: 50_000 });
  const { cluster, clock } = simulation;
  runGarbageCollector(cluster, clock);
  const given = new Set<string>();
  const invariant = (): string | undefined => {
    try {
      return void options.invariant?.(objectsOf(cluster));
    } catch (error) {
      return messageOf(error);
    }
  };
  await playOut(simulation, {
    edits: options.steps.map((step) => () => step(testCluster(cluster, given))),
    mayDelete: ({ metadata }) => !given.has(metadata.uid),
    invariant,
    isPeriodic: options.periodic,
  });
  return simulation;
}

/** A project's modules, and those of wakeline's whose kinds they use. */
function modulesToRun(own: readonly Module[], known: readonly Module[]): string[] {
  const used = declaredResources(own);
  const isUsed = (module: Module): boolean =>
    kindsOf([module]).some(({ resource }) => used.some((other) => sameKind(other, resource)));
  return known.filter((module) => module.isFromProject || isUsed(module)).map(({ name }) => name);
}

function refuseOtherEnd(expected: Json | undefined, found: Json | undefined): void {
  const show = (value: Json | undefined): string => (value === undefined ? "absent" : shorten(stringify(value), 100));
  const differences = changedFields(expected, found).map(
    ({ path, before, after }) => `${formatPath(path)} is ${show(after)}, not ${show(before)}`,
  );
  if (differences.length > 0)
    throw new Error(`the end state is not that of the run without faults: ${summarize(differences)}`);
}

/**
 * Plays the steps once without faults, and then under duplicate, late and lost messages, crashes, conflicts and broken
 * watches. Rejects unless every run settles in the same state, and deletes nothing that the steps created.
 */
export async function simulate(options: SimulateOptions): Promise<Simulated> {
  const { seeds = DEFAULT_SEEDS, endState = timeless } = options;
  const faulty = typeof seeds === "number" ? Array.from({ length: seeds }, (_, index) => index + 1) : seeds;
  if (faulty.length === 0 || options.steps.length === 0)
    throw new InputError("simulate: needs at least one step and one seed");
  const own = await checkedModules({ modules: options.modules }, "simulate");
  const known = await Promise.all(modulesWith(own).map(preloaded));
  const result: Simulated = { objects: [], passes: 0, faults: 0 };
  for (const seed of [undefined, ...faulty]) {
    try {
      const { cluster, invocations, faults } = await runOnce(options, known, seed);
      if (seed === undefined) result.objects = objectsOf(cluster);
      else refuseOtherEnd(endState(result.objects), endState(objectsOf(cluster)));
      if (invocations.length === 0)
        throw new Error("no controller ran: the steps made no object that the modules reconcile");
      result.passes += invocations.length;
      result.faults += faults;
    } catch (cause) {
      const run = seed === undefined ? "without faults" : `under faults (replay with seeds: [${seed}])`;
      throw new Error(`${run}: ${messageOf(cause)}`, { cause });
    }
  }
  return result;
}
