import { channelName, encodeMessage, pushReceiver } from "../adapters/pubsub/message.ts";
import { PASS_BUDGET_MS, SUBSCRIPTION } from "../adapters/pubsub/subscription.ts";
import { formatKey, keyOf } from "../core/objects/object.ts";
import type { JsonObject } from "../core/values/json.ts";
import { backoffMs } from "../core/values/time.ts";
import type { Receive, Wakeup } from "../engine/delivery.ts";
import { localMember } from "../engine/fleet-file/parse.ts";
import { createReconciler } from "../engine/pass/reconciler.ts";
import { Forwarder } from "../engine/watch/forwarder.ts";
import type { Reply, Store } from "../engine/write/store.ts";
import { delay } from "../sdk/clock.ts";
import type { Change } from "../sdk/contract.ts";
import { ApiError, Unreachable } from "../sdk/failures.ts";
import type { FleetSettings } from "../sdk/fleet-settings.ts";
import type { Module } from "../sdk/module.ts";
import type { Outside } from "../sdk/outside.ts";
import { readinessRegistry } from "../sdk/readiness.ts";
import { SimulatedCluster } from "./cluster.ts";
import { type Chance, seeded } from "./random.ts";
import { VirtualClock } from "./virtual-clock.ts";
import { runWorkloadControllers, type WorkloadSteps } from "./workloads.ts";

/** Loads a module's lazy parts up front. Imports take real time, which would make a seeded run unrepeatable. */
export async function preloaded(module: Module): Promise<Module> {
  const loaded = async <T extends { load: () => Promise<unknown> }>(item: T): Promise<T> => {
    const value = await item.load();
    return { ...item, load: async () => value };
  };
  const { webhooks = [], kinds = [], controllers } = module;
  return {
    ...module,
    webhooks: await Promise.all(webhooks.map(loaded)),
    kinds: await Promise.all(kinds.map(loaded)),
    controllers: await Promise.all(controllers.map(loaded)),
  };
}

export type SimulationOptions = {
  /** Every module, `preloaded`. */
  known: readonly Module[];
  /** The names of the enabled modules. */
  modules: readonly string[];
  seed?: number;
  clusters?: number;
  resyncMs?: number;
  budgetMs?: number;
  /** The kinds that a fault restores from a backup. */
  restores?: readonly string[];
  /** By module. */
  settings?: Record<string, JsonObject>;
  fleetSettings?: FleetSettings;
  mostPasses?: number;
  /** Controllers for other kinds, or in place of the usual ones. */
  workloadSteps?: WorkloadSteps;
  /** When the clock begins. */
  start?: Date;
  /** Builds an instance's `Outside`, which should await `hazard` wherever the instance may stall or die. */
  outside?: (hazard: () => Promise<void>) => Outside;
};

/** Whether a simulated function instance has been killed. */
type Life = { dead: boolean };

/** The real forwarder, reconciler, executor and controllers, on a virtual clock, with faults drawn from a seed. */
export class Simulation {
  readonly clock = new VirtualClock();
  readonly random: Chance;
  modules: Module[];
  readonly clusters: SimulatedCluster[];
  /** The first, which is the hub. */
  readonly cluster: SimulatedCluster;
  /** Faults happen only while this is true. */
  faulty = false;
  faults = 0;
  /** The log line of each reconcile. */
  readonly invocations: { at: number; [field: string]: unknown }[] = [];
  readonly published: { at: number; key: string }[] = [];
  /** What wakeline wrote. */
  readonly writes: { cluster: SimulatedCluster; change: Change; key: string }[] = [];
  lostMessages = 0;
  pubsubDown = false;
  readonly forwarders = new Map<SimulatedCluster, Forwarder>();

  constructor(readonly options: SimulationOptions) {
    const { known, modules, seed = 0, clusters = 1, settings = {} } = options;
    this.clock.time = options.start?.getTime() ?? this.clock.time;
    this.random = seeded(seed);
    this.modules = known.filter(({ name }) => modules.includes(name));
    this.clusters = Array.from({ length: clusters }, (_, index) => {
      const member = { ...localMember(`c${index}`, this.modules), hub: index === 0 };
      Object.assign(member.modules, settings);
      const cluster = new SimulatedCluster({ member, modules: this.modules, clock: this.clock });
      runWorkloadControllers(cluster, this.clock, this.random, options.workloadSteps);
      return cluster;
    });
    [this.cluster] = this.clusters as [SimulatedCluster];
    for (const cluster of this.clusters) this.startForwarder(cluster);
  }

  isRunaway(): boolean {
    return this.invocations.length > (this.options.mostPasses ?? 10_000);
  }

  fault(odds: number): boolean {
    const happens = this.faulty && this.random.chance(odds);
    if (happens) this.faults++;
    return happens;
  }

  startForwarder(cluster: SimulatedCluster): void {
    this.forwarders.get(cluster)?.stop();
    const { modules, clock } = this;
    const { known, resyncMs = 6 * 3_600_000 } = this.options;
    const publish = (key: Wakeup): Promise<void> => this.publish(cluster.member.name, key);
    const forwarder = new Forwarder({
      modules,
      readinessOf: readinessRegistry(known),
      feed: cluster.feed,
      publish,
      clock,
      random: this.random.next,
      log() {},
      resyncMs,
      idleTimeoutMs: 120_000,
    });
    this.forwarders.set(cluster, forwarder);
    void forwarder.start();
  }

  async publish(cluster: string, key: Wakeup, sender?: string): Promise<void> {
    if (this.pubsubDown || this.fault(0.05)) throw new Error("unavailable");
    this.published.push({ at: this.clock.time, key: formatKey(key) });
    if (this.fault(0.03)) return void this.lostMessages++;
    const { data, attributes } = encodeMessage(key, sender);
    const body = { subscription: channelName(cluster), message: { data: data.toString("base64"), attributes } };
    // Deliver out of order, and sometimes more than once. Real Pub/Sub usually does better, but does not promise to.
    do this.deliver(body, this.fault(0.2) ? this.random.between(0, 20_000) : 5);
    while (this.fault(0.25));
  }

  deliver(body: unknown, delayMs: number, attempt = 0): void {
    this.clock.after(delayMs, async () => {
      if (this.isRunaway()) return;
      let redelivered = false;
      const redeliver = (): void => {
        if (!redelivered)
          this.deliver(body, backoffMs(attempt, 1000, SUBSCRIPTION.maximumBackoffSeconds * 1000), attempt + 1);
        redelivered = true;
      };
      const cancelDeadline = this.clock.after(SUBSCRIPTION.ackDeadlineSeconds * 1000, redeliver);
      const answer = await pushReceiver(this.instance(), () => {})(body);
      cancelDeadline();
      if (answer === "nack") redeliver();
    });
  }

  /** One function instance for one message. */
  private instance(): Receive {
    const { known, outside, fleetSettings: settings, budgetMs = PASS_BUDGET_MS } = this.options;
    const life = { dead: false };
    const skewMs = this.fault(0.1) ? this.random.between(-3000, 3000) : 0;
    return createReconciler({
      modules: known,
      fleet: () => ({ revision: 1, settings, members: this.clusters.map(({ member }) => member) }),
      connect: (member) =>
        this.connection(this.clusters.find((cluster) => cluster.member === member) as SimulatedCluster, life),
      outside: outside?.(() => this.hazard(life)),
      publish: (...message) => this.publish(...message),
      now: () => new Date(this.clock.time + skewMs),
      after: this.clock.after,
      random: this.random.bytes,
      budgetMs: this.fault(0.1) ? this.random.pick([30, 100, 300]) : budgetMs,
      log: (_, __, fields) => this.invocations.push({ at: this.clock.time, ...fields }),
    });
  }

  /**
   * A point where the instance may stall or die. A dead one never continues. A stalled one may continue long after its
   * successor has finished.
   */
  private async hazard(life: Life): Promise<void> {
    life.dead ||= this.fault(0.004);
    await delay(
      this.clock,
      this.fault(0.04) ? this.random.pick([500, 4000, 12_000, 25_000, 90_000]) : this.random.between(1, 20),
    );
    if (life.dead) await new Promise(() => {});
  }

  private connection(cluster: SimulatedCluster, life: Life): Store {
    const request = async <T>(perform: () => Promise<T>, refuse: (code: number) => T): Promise<T> => {
      await this.hazard(life);
      const result = this.fault(0.02) ? refuse(this.random.pick([409, 429, 500])) : await perform();
      await this.hazard(life);
      if (this.fault(0.01)) throw new Unreachable("the reply was lost");
      return result;
    };
    const read = <T>(perform: () => Promise<T>): Promise<T> =>
      request(perform, (code) => {
        throw new ApiError(code === 409 ? 500 : code, "injected");
      });
    const send = async (change: Change & { manager: string }): Promise<Reply> => {
      const reply = await cluster.store.send(change);
      if (reply.ok && !change.dryRun)
        this.writes.push({ cluster, change, key: formatKey(keyOf("object" in change ? change.object : change.live)) });
      return reply;
    };
    const store: Store = {
      resolve: (type) => cluster.store.resolve(type),
      capabilities: () => read(() => cluster.store.capabilities()),
      get: (ref, options) => read(() => cluster.store.get(ref, options)),
      list: (query) => read(() => cluster.store.list(query)),
      send: (change) =>
        request(
          () => send(change),
          (code) => ({ ok: false, code, message: "injected" }),
        ),
      actingAs: () => store,
    };
    return store;
  }

  /** Lets time pass, with faults of the watch and the forwarder along the way. */
  async elapse(durationMs: number): Promise<void> {
    const cluster = this.random.pick(this.clusters);
    const trouble = this.fault(0.4) && this.random.pick(["expire", "restart", "silence"]);
    if (trouble === "restart") this.forwarders.get(cluster)?.stop();
    cluster.silent = trouble === "silence" || trouble === "expire";
    await this.clock.advance(durationMs);
    cluster.silent = false;
    if (trouble === "expire") cluster.expireWatches();
    if (trouble === "restart") this.startForwarder(cluster);
    const { restores = [] } = this.options;
    if (restores.length > 0 && this.fault(0.3))
      for (const live of restores.flatMap(cluster.all)) await cluster.restore(live);
  }

  async resync(): Promise<void> {
    for (const cluster of this.clusters) {
      const metadata = {
        name: "wakeline-forwarder",
        namespace: "wakeline-system",
        annotations: { "wakeline.dev/resync-requested-at": String(this.clock.time) },
      };
      await cluster.apply({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata });
    }
  }

  stop(): void {
    for (const forwarder of this.forwarders.values()) forwarder.stop();
  }
}
