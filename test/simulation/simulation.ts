import { channelName, encodeMessage, pushReceiver } from "../../shared/adapters/pubsub/message.ts";
import { PASS_BUDGET_MS, SUBSCRIPTION } from "../../shared/adapters/pubsub/subscription.ts";
import { modules as allModules } from "../../shared/controllers/index.ts";
import { formatKey, keyOf } from "../../shared/core/objects/object.ts";
import { backoffMs } from "../../shared/core/values/time.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { createReconciler } from "../../shared/engine/pass/reconciler.ts";
import { Forwarder } from "../../shared/engine/watch/forwarder.ts";
import { delay } from "../../shared/sdk/clock.ts";
import { ApiError, Unreachable } from "../../shared/sdk/failures.ts";
import { readinessRegistry } from "../../shared/sdk/readiness.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { SimulatedCluster } from "./cluster.ts";
import { simulatedPrometheus } from "./prometheus.ts";
import { seeded } from "./random.ts";
import { runWorkloadControllers } from "./workloads.ts";

/** Imports take real time, which would make a seed's order of events differ from run to run. */
async function preloaded(module) {
  const loaded = async (load) => {
    const value = await load();
    return async () => value;
  };
  const all = (items = []) => Promise.all(items.map(async (item) => ({ ...item, load: await loaded(item.load) })));
  const [webhooks, kinds, controllers] = await Promise.all(
    [module.webhooks, module.kinds, module.controllers].map(all),
  );
  return { ...module, webhooks, kinds, controllers };
}

const MODULES = await Promise.all(allModules.map(preloaded));

/** The real forwarder, reconciler, executor and controllers, on a virtual clock, with faults drawn from a seed. */
export class Simulation {
  clock = new VirtualClock();
  /** Faults happen only while this is true. */
  faulty = false;
  invocations = [];
  published = [];
  /** What wakeline wrote: `{ cluster, change }`. */
  writes = [];
  /** What a Prometheus answered: `{ cluster, query, timeMs, value }`. */
  answers = [];
  lostMessages = 0;
  pubsubDown = false;
  forwarders = new Map();

  constructor({
    seed = 0,
    modules,
    clusters = 1,
    resyncMs = 6 * 3_600_000,
    budgetMs = PASS_BUDGET_MS,
    restores = [],
    fleetSettings,
    outside = simulatedPrometheus,
    settings = {},
    mostPasses = 10_000,
    metrics,
  }) {
    this.metrics = metrics;
    this.budgetMs = budgetMs;
    this.restores = restores;
    this.fleetSettings = fleetSettings;
    this.outside = outside;
    this.isRunaway = () => this.invocations.length > mostPasses;
    this.random = seeded(seed);
    this.resyncMs = resyncMs;
    this.modules = MODULES.filter(({ name }) => modules.includes(name));
    this.clusters = Array.from({ length: clusters }, (_, index) => {
      const member = { ...localMember(`c${index}`, this.modules), hub: index === 0 };
      if (metrics) member.prometheus = { url: `http://${member.name}.test` };
      Object.assign(member.modules, settings);
      const cluster = new SimulatedCluster({ member, modules: this.modules, clock: this.clock });
      runWorkloadControllers(cluster, this.clock, this.random);
      return cluster;
    });
    [this.cluster] = this.clusters;
    for (const cluster of this.clusters) this.startForwarder(cluster);
  }

  fault = (odds) => this.faulty && this.random.chance(odds);

  startForwarder(cluster) {
    this.forwarders.get(cluster)?.stop();
    const { modules, clock, resyncMs } = this;
    const publish = (key) => this.publish(cluster.member.name, key);
    const forwarder = new Forwarder({
      modules,
      readinessOf: readinessRegistry(MODULES),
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

  async publish(cluster, key, sender) {
    if (this.pubsubDown || this.fault(0.05)) throw new Error("unavailable");
    this.published.push({ at: this.clock.time, key: formatKey(key) });
    if (this.fault(0.03)) return void this.lostMessages++;
    const { data, attributes } = encodeMessage(key, sender);
    const body = { subscription: channelName(cluster), message: { data: data.toString("base64"), attributes } };
    // Deliveries are neither ordered nor one at a time: real Pub/Sub is kinder, but promises no more.
    do this.deliver(body, this.fault(0.2) ? this.random.between(0, 20_000) : 5);
    while (this.fault(0.25));
  }

  deliver(body, delayMs, attempt = 0) {
    this.clock.after(delayMs, async () => {
      if (this.isRunaway()) return;
      let redelivered = false;
      const redeliver = () => {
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
  instance() {
    const life = { dead: false };
    const skewMs = this.fault(0.1) ? this.random.between(-3000, 3000) : 0;
    return createReconciler({
      modules: MODULES,
      fleet: () => ({ revision: 1, settings: this.fleetSettings, members: this.clusters.map(({ member }) => member) }),
      connect: (member) =>
        this.connection(
          this.clusters.find((cluster) => cluster.member === member),
          life,
        ),
      outside: this.outside(this, () => this.hazard(life)),
      publish: (...message) => this.publish(...message),
      now: () => new Date(this.clock.time + skewMs),
      after: this.clock.after,
      random: this.random.bytes,
      budgetMs: this.fault(0.1) ? this.random.pick([30, 100, 300]) : this.budgetMs,
      log: (_, __, fields) => this.invocations.push({ at: this.clock.time, ...fields }),
    });
  }

  /** A killed instance never takes another step. A stalled one may wake long after its successor has finished. */
  async hazard(life) {
    life.dead ||= this.fault(0.004);
    await delay(
      this.clock,
      this.fault(0.04) ? this.random.pick([500, 4000, 12_000, 25_000, 90_000]) : this.random.between(1, 20),
    );
    if (life.dead) await new Promise(() => {});
  }

  connection(cluster, life) {
    const request = async (perform, refuse) => {
      await this.hazard(life);
      const result = this.fault(0.02) ? refuse(this.random.pick([409, 429, 500])) : await perform();
      await this.hazard(life);
      if (this.fault(0.01)) throw new Unreachable("the reply was lost");
      return result;
    };
    const read = (perform) =>
      request(perform, (code) => {
        throw new ApiError(code === 409 ? 500 : code, "injected");
      });
    const send = async (change) => {
      const reply = await cluster.store.send(change);
      if (reply.ok && !change.dryRun)
        this.writes.push({ cluster, change, key: formatKey(keyOf(change.object ?? change.live)) });
      return reply;
    };
    const store = {
      resolve: (type) => cluster.store.resolve(type),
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
  async elapse(durationMs) {
    const cluster = this.random.pick(this.clusters);
    const trouble = this.fault(0.4) && this.random.pick(["expire", "restart", "silence"]);
    if (trouble === "restart") this.forwarders.get(cluster).stop();
    cluster.silent = trouble === "silence" || trouble === "expire";
    await this.clock.advance(durationMs);
    cluster.silent = false;
    if (trouble === "expire") cluster.expireWatches();
    if (trouble === "restart") this.startForwarder(cluster);
    if (this.restores.length > 0 && this.fault(0.3))
      for (const live of this.restores.flatMap(cluster.all)) await cluster.restore(live);
  }

  async resync() {
    for (const cluster of this.clusters) {
      const metadata = {
        name: "wakeline-forwarder",
        namespace: "wakeline-system",
        annotations: { "wakeline.dev/resync-requested-at": String(this.clock.time) },
      };
      await cluster.apply({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata });
    }
  }

  stop() {
    for (const forwarder of this.forwarders.values()) forwarder.stop();
  }
}
