import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Credentials } from "../adapters/kube/access.ts";
import { createAdmitConnector, createConnector } from "../adapters/kube/connect.ts";
import { ambientCredentials } from "../adapters/kube/credentials.ts";
import { createOutside } from "../adapters/outside/outside.ts";
import { PASS_BUDGET_MS } from "../adapters/pubsub/subscription.ts";
import { Queue } from "../adapters/queue/queue.ts";
import type { Key } from "../core/objects/object.ts";
import { InputError } from "../core/values/errors.ts";
import { parse } from "../core/values/validation.ts";
import { REVIEW_BUDGET_MS } from "../engine/admission/handler.ts";
import type { Publish } from "../engine/delivery.ts";
import type { FleetFile } from "../engine/fleet-file/parse.ts";
import { type FleetSource, followFleet } from "../engine/fleet-file/source.ts";
import type { Log } from "../engine/log.ts";
import { createReconciler } from "../engine/pass/reconciler.ts";
import { probeServer } from "../engine/watch/metrics.ts";
import { timingSchema } from "../engine/watch/settings.ts";
import type { Store } from "../engine/write/store.ts";
import { systemClock as clock, delay } from "../sdk/clock.ts";
import type { Member } from "../sdk/member.ts";
import type { Module } from "../sdk/module.ts";
import type { Renderer } from "../sdk/renderer.ts";
import { type AdmissionOptions, repeat, serveAdmission } from "./admission.ts";
import { Forwarders } from "./forwarders.ts";
import { Metrics } from "./metrics.ts";

/** What the server of inbound webhooks shares with the rest of the process. */
export type HookParts = { fleet: FleetSource; ambient: Credentials; publish: Publish; log: Log };

export type CompanionParts = {
  /** The fleet file as it is on disk. */
  installed: FleetSource;
  connect: (member: Member) => Store;
  /** Whether the objects' statuses are being kept current. */
  isCurrent: () => boolean;
  log: Log;
};

/** A task that runs alongside the reconciles, such as a dial-out cluster's link to its hub. */
export type Companion = {
  /**
   * Amends the fleet file. It must return the same object until something changes, since callers compare by identity.
   */
  amend(fleet: FleetFile): FleetFile;
  changed(subject: Key): void;
  run(signal: AbortSignal): Promise<void>;
};

export type ServeAllOptions = {
  modules: readonly Module[];
  fleetPath: string;
  /** Absent if there is no certificate. */
  admission?: Pick<AdmissionOptions, "certificate" | "address" | "port">;
  probes: { address: string; port: number };
  /** Absent if no inbound webhook is served. */
  hooks?: { address: string; port: number; handler: (parts: HookParts) => RequestListener };
  companion?: (parts: CompanionParts) => Promise<Companion>;
  env: NodeJS.ProcessEnv;
  renderer?: Renderer;
  log: Log;
};

const FLEET_CHECK_MS = 1000;

/** The wait for the queue to empty at start-up. It is limited, because in a busy cluster that may never happen. */
const CATCH_UP = { checkMs: 100, mostMs: 30_000 };

/** Together with the last admission reviews, these fit in Kubernetes' default grace period of 30 s. */
const DRAIN = { queuedMs: 8000, inFlightMs: 15_000 };

/** Only one cluster may have no connection, since that means the cluster that this process runs in. */
function refuseTwoHomes({ members }: FleetFile): void {
  const names = members.filter(({ connection }) => !connection).map(({ name }) => name);
  if (names.length > 1)
    throw new InputError(`${names.join(", ")} have no connection in the fleet file; only one cluster may lack it`);
}

/** Runs the forwarders, `reconcile` and `admit` of every cluster in this process, and drains once `signal` aborts. */
export async function serveAll(options: ServeAllOptions, signal: AbortSignal): Promise<void> {
  const { modules, env } = options;
  const timing = parse(timingSchema, { ...env }, "environment");
  const metrics = new Metrics(modules);
  const log = metrics.counting(options.log);
  const installed = followFleet(options.fleetPath, modules, clock, log, { check: refuseTwoHomes });
  const ambient = ambientCredentials(env);
  let hasCaughtUp = false;
  const companion: Companion | undefined = await options.companion?.({
    installed,
    connect: createConnector(modules, undefined, ambient),
    isCurrent: () => hasCaughtUp && forwarders.problems().length === 0,
    log,
  });
  const fleet: FleetSource = (read) => companion?.amend(installed(read)) ?? installed(read);
  let current = fleet();

  const reconciler = createReconciler({
    modules,
    fleet,
    log,
    connect: createConnector(modules, undefined, ambient),
    connectForOrders: createConnector(modules, undefined, ambient),
    outside: createOutside(env, () => fleet().settings),
    renderer: options.renderer,
    publish: (...notice) => queue.publish(...notice),
    now: clock.now,
    random: randomBytes,
    budgetMs: PASS_BUDGET_MS,
  });
  const queue: Queue = new Queue(reconciler, clock);
  const forwarders: Forwarders = new Forwarders({
    modules,
    ambient,
    publish: queue.publish,
    onSubject: companion?.changed,
    timing,
    clock,
    log,
  });

  const connect = createAdmitConnector(modules, REVIEW_BUDGET_MS, ambient);
  const admission =
    options.admission && (await serveAdmission({ ...options.admission, modules, fleet, connect, clock, log }));
  if (!admission) {
    const effect = "new pods are not sized, new templates are not held, and a wrong spec shows only in its status";
    log("WARNING", "running without admission, since no certificate was given", { effect });
  }

  const probes = probeServer({
    problems: () => (signal.aborted ? ["draining"] : [...forwarders.problems(), ...(admission?.problems() ?? [])]),
    metrics: () => metrics.text(forwarders.running, (cluster) => queue.depthOf(cluster)),
  });
  const hooks = options.hooks && createServer(options.hooks.handler({ fleet, ambient, publish: queue.publish, log }));
  const closeServers = async (): Promise<void> => {
    await admission?.close();
    for (const server of [probes, hooks]) server?.close().closeAllConnections();
  };
  const listen = async (server: Server, { address, port }: ServeAllOptions["probes"]): Promise<number> => {
    await once(server.listen(port, address), "listening").catch(async (error) => {
      await closeServers();
      throw error;
    });
    return (server.address() as AddressInfo).port;
  };
  const probePort = await listen(probes, options.probes);
  const hookPort = hooks && options.hooks && (await listen(hooks, options.hooks));
  log("INFO", "listening", { address: options.probes.address, probePort, hookPort, port: admission?.port });
  if (!hooks && current.settings?.inboundWebhooks.length)
    log("WARNING", "the fleet file's inboundWebhooks are not served, since no --hook-port was given");

  forwarders.follow(current.members);
  void Promise.all([...forwarders.running.values()].map(({ started }) => started)).then(async () => {
    log("INFO", "forwarding", { clusters: [...forwarders.running.keys()] });
    // Wait for the queue to empty. Until an object has been reconciled, its status may date from before the restart.
    const hasWork = (): boolean => current.members.some(({ name }) => queue.depthOf(name) > 0);
    for (let waitedMs = 0; companion && hasWork() && waitedMs < CATCH_UP.mostMs; waitedMs += CATCH_UP.checkMs)
      await delay(clock, CATCH_UP.checkMs);
    hasCaughtUp = true;
  });
  void companion?.run(signal);
  const followEdits = (): void => {
    const next = fleet({ fresh: true });
    if (next === current) return;
    current = next;
    log("INFO", "fleet file changed", { revision: next.revision });
    forwarders.follow(next.members);
  };
  await repeat(followEdits, clock, FLEET_CHECK_MS, signal);

  // Unfinished work is not lost, because the next process publishes every key when it starts.
  log("INFO", "draining");
  for (const { stop } of forwarders.running.values()) stop();
  await queue.drain(DRAIN.queuedMs, DRAIN.inFlightMs);
  await closeServers();
  log("INFO", "stopped");
}
