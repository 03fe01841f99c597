import { hostname } from "node:os";
import type { Credentials } from "../adapters/kube/access.ts";
import { apiFeed } from "../adapters/kube/api-feed.ts";
import { ApiStore } from "../adapters/kube/api-store.ts";
import { connectionCredentials } from "../adapters/kube/credentials.ts";
import { KubeHttp } from "../adapters/kube/http.ts";
import { formatKey, type Key, type Live } from "../core/objects/object.ts";
import type { Publish } from "../engine/delivery.ts";
import type { Log } from "../engine/log.ts";
import { Forwarder } from "../engine/watch/forwarder.ts";
import { beat, HEARTBEAT_INTERVAL_MS } from "../engine/watch/heartbeat.ts";
import type { Timing } from "../engine/watch/settings.ts";
import { createCluster } from "../engine/write/executor.ts";
import { type Clock, delay } from "../sdk/clock.ts";
import { dialsOut, type Member } from "../sdk/member.ts";
import { declaredResources, type Module, modulesOf } from "../sdk/module.ts";
import { readinessRegistry } from "../sdk/readiness.ts";

export type ForwardersOptions = {
  modules: readonly Module[];
  /** For the cluster that has no connection in the fleet file. */
  ambient: Credentials;
  publish: Publish;
  onSubject?: (key: Key) => void;
  timing: Timing;
  clock: Clock;
  log: Log;
};

export type Running = {
  forwarder: Forwarder;
  /** The kind of each subject that is not ready, by its key. */
  notReady: Map<string, string>;
  /** Resolves once every watch has tried its first list. */
  started: Promise<void>;
  settings: string;
  stop(): void;
};

/** The settings that a forwarder must be restarted to change. */
const settingsOf = ({ connection, modules }: Member): string => JSON.stringify([connection, Object.keys(modules)]);

function run(member: Member, options: ForwardersOptions): Running {
  const { clock, timing } = options;
  const log: Log = (severity, message, fields) => options.log(severity, message, { cluster: member.name, ...fields });
  const modules = modulesOf(member, options.modules);
  // Use separate connections, so that lists do not share sockets or a rate limit with the reconciles.
  const http = new KubeHttp(member.connection ? connectionCredentials(member.connection) : options.ambient);
  const store = ApiStore.over(http, declaredResources(modules));
  const readinessOf = readinessRegistry(options.modules);
  const notReady = new Map<string, string>();
  const onSubject = (key: Key, subject?: Live): void => {
    if (subject && readinessOf(subject).state !== "ready") notReady.set(formatKey(key), key.kind);
    else notReady.delete(formatKey(key));
    options.onSubject?.(key);
  };
  const forwarder = new Forwarder({
    modules,
    readinessOf,
    feed: apiFeed(store),
    publish: (key) => options.publish(member.name, key),
    onSubject,
    clock,
    random: Math.random,
    log,
    resyncMs: timing.WAKELINE_RESYNC,
    idleTimeoutMs: timing.WAKELINE_WATCH_IDLE,
  });

  const abort = new AbortController();
  const cluster = createCluster(store, { manager: "wakeline-forwarder" });
  const beatOnce = (): Promise<void> =>
    beat({ problems: forwarder.problems(), cluster, holder: hostname(), clock, log });
  const started = forwarder.start().then(() => (abort.signal.aborted ? undefined : beatOnce()));
  void started.then(async () => {
    for (;;) {
      await delay(clock, HEARTBEAT_INTERVAL_MS, abort.signal);
      if (abort.signal.aborted) return;
      await beatOnce();
    }
  });
  const stop = (): void => {
    abort.abort();
    forwarder.stop();
    void http.close();
  };
  return { forwarder, notReady, started, settings: settingsOf(member), stop };
}

/** A forwarder for each cluster of the fleet file. */
export class Forwarders {
  readonly running = new Map<string, Running>();

  constructor(private readonly options: ForwardersOptions) {}

  /** Call it with each new fleet file. It republishes every key, since an edit of that file causes no watch event. */
  follow(all: readonly Member[]): void {
    const members = all.filter((member) => !dialsOut(member));
    const wanted = new Map(members.map((member) => [member.name, settingsOf(member)]));
    for (const [name, running] of this.running) {
      if (wanted.get(name) === running.settings) running.forwarder.resync();
      else {
        running.stop();
        this.running.delete(name);
      }
    }
    for (const member of members)
      if (!this.running.has(member.name)) this.running.set(member.name, run(member, this.options));
  }

  problems(): string[] {
    return [...this.running].flatMap(([name, { forwarder }]) => forwarder.problems().map((text) => `${name}: ${text}`));
  }
}
