import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findBinaries } from "../../infra/local/binaries.ts";
import { ControlPlanes } from "../../infra/local/control-planes.ts";
import { applyAll } from "../../infra/local/join.ts";
import { openStore, writeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { Supervisor } from "../../infra/local/processes.ts";
import { Services } from "../../infra/local/services.ts";
import { apiFeed } from "../../shared/adapters/kube/api-feed.ts";
import { readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { ADMIT_ACCOUNT, FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT } from "../../shared/core/objects/well-known.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { GROUPS, pathOf, stackCrd } from "./objects.ts";
import { startDelay, startRecorder } from "./proxies.ts";

export const CLUSTER = "dev-1";
export const FORWARDER = `${CLUSTER}-forwarder`;
/** The webhook for pods is not called in this namespace. */
export const UNSIZED = "unsized";
/** Requests in flight, for every contender: the size of our own pool of sockets. */
export const CONCURRENCY = 32;
/** Longer than the forwarder ever holds a key back, and than a function caches the fleet file. */
const QUIET_MS = 1200;
const REST_MS = 25;
const PATIENCE_MS = 180_000;

export const benchFile = (name) => fileURLToPath(new URL(name, import.meta.url));

/** One control plane, with wakeline and the resident baseline side by side. */
export class Rig {
  dir = mkdtempSync(join(tmpdir(), "wakeline-bench-"));
  supervisor = new Supervisor();
  /** The log lines of `reconcile` and of `admit`, one for each invocation. */
  passes = [];
  reviews = [];
  /** When the broker got each key. */
  publishTimes = [];
  namespaces = 0;

  async start(modules = { stacks: {}, sizing: { skipNamespaces: [UNSIZED] } }) {
    const [dir, names] = [this.dir, [CLUSTER]];
    this.planes = new ControlPlanes({ names, dir, binaries: await findBinaries(process.env, console.error) });
    const { kubeconfig } = this.planes;
    this.services = new Services({ dir, names, kubeconfig, configure: (member) => ({ ...member, modules }) });
    this.services.on("log", (entry) => {
      if (entry.message === "reconciled") this.passes.push(entry);
      if (entry.message === "reviewed") this.reviews.push(entry);
    });
    const { broker } = this.services.pubsub;
    const publish = broker.publish.bind(broker);
    broker.publish = (topic, messages) => {
      if (messages[0].orderingKey) this.publishTimes.push(performance.now());
      return publish(topic, messages);
    };
    await this.planes.start();
    this.store = openStore(kubeconfig, CLUSTER);
    await applyAll(this.store, [stackCrd(GROUPS.resident), stackCrd(GROUPS.floor)]);
    await Promise.all([this.services.start(), this.restartResident()]);
  }

  async stop() {
    if (this.isStopped) return;
    this.isStopped = true;
    await this.supervisor.stop();
    await this.services?.stop();
    await this.store?.http.close();
    await this.planes?.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Starts a Node process, and waits for a line that holds `readyWord`. */
  async launch(name, args, env, readyWord, listen = () => {}) {
    let child;
    const ready = new Promise((resolve) => {
      const onLine = (line) => {
        listen(line);
        if (line.includes(readyWord)) resolve();
      };
      const logFile = join(this.dir, "logs", `${name}.log`);
      child = this.supervisor.start({ name, command: process.execPath, args, env, logFile, onLine });
    });
    await child.until(ready);
    return child;
  }

  async restartResident() {
    await this.resident?.stop();
    const args = [benchFile("resident.mjs"), GROUPS.resident, String(CONCURRENCY)];
    const env = { KUBECONFIG: this.planes.kubeconfig, NODE_ENV: "production" };
    this.resident = await this.launch("resident", args, env, "watching");
  }

  async restartForwarder() {
    await this.services.stopProcess(FORWARDER);
    await this.services.startProcess(FORWARDER);
  }

  /** An administrator's request, with no reads around it. */
  async send(method, path, body, { type = "application/merge-patch+json", query } = {}) {
    const headers = method === "PATCH" ? { "content-type": type } : {};
    const { status, text } = await this.store.http.request({
      method,
      path,
      query,
      headers,
      body: JSON.stringify(body),
    });
    if (status >= 300) throw new Error(`${method} ${path}: ${text}`);
    return JSON.parse(text);
  }

  create = (namespace, object) => this.send("POST", pathOf(object, namespace), object);

  async namespace(name = `bench-${++this.namespaces}`) {
    await applyAll(this.store, [{ apiVersion: "v1", kind: "Namespace", metadata: { name } }]);
    return name;
  }

  /** Watches a namespace. `of(name)` gives the time at which an object of that name, or owned by it, was first seen. */
  async arrivals(resource, namespace) {
    const slots = new Map();
    const slot = (name) => {
      if (!slots.has(name)) {
        const made = {};
        made.time = new Promise((resolve) => Object.assign(made, { resolve }));
        slots.set(name, made);
      }
      return slots.get(name);
    };
    const [feed, scope, abort] = [
      apiFeed(this.store),
      { resource, namespace, metadataOnly: true },
      new AbortController(),
    ];
    const { version } = await feed.page(scope);
    const follow = async () => {
      const options = { signal: abort.signal, timeoutSeconds: PATIENCE_MS / 1000 };
      for await (const { object } of feed.watch(scope, version, options)) {
        if (object) slot((object.metadata.ownerReferences?.[0] ?? object.metadata).name).resolve(performance.now());
      }
      throw new Error(`gave up waiting for a ${resource.kind} in ${namespace}`);
    };
    const ended = follow();
    ended.catch(() => {});
    return { of: (name) => Promise.race([slot(name).time, ended]), stop: () => abort.abort() };
  }

  /** Waits until what a sample set off is over, so that the next one does not pay for it. */
  async afterwards(isOver) {
    do await sleep(REST_MS);
    while (!(await isOver()));
    await sleep(REST_MS);
  }

  /** Waits until no pass has run and nothing but a Lease has been written for a while. */
  async quiet() {
    const mark = async () => {
      const { version } = await this.store.page({ group: "", kind: "Namespace", metadataOnly: true });
      return { passes: this.passes.length, version: Number(version) };
    };
    const isQuiet = async () => {
      const before = await mark();
      await sleep(QUIET_MS);
      const after = await mark();
      return after.passes === before.passes && after.version - before.version <= 2;
    };
    await waitFor("the cluster to settle", isQuiet, { timeoutMs: PATIENCE_MS });
  }

  /**
   * Runs `work` with a recorder between the functions and the API server. `roundTripMs` is added there, and to the API
   * server's calls of `admit`. With `forwarder`, its requests are recorded too.
   */
  async recording({ roundTripMs = 0, forwarder = false }, work) {
    const { services } = this;
    const [[member], admitUrl] = [services.members, services.admit.url];
    const recorder = await startRecorder(readContext(this.planes.kubeconfig, CLUSTER).cluster, roundTripMs);
    const delay = await startDelay(admitUrl, roundTripMs);
    const contextOf = (account) => readContext(join(this.dir, `${account}.kubeconfig`), CLUSTER);
    const forwarding = contextOf(FORWARDER_ACCOUNT);
    const recorded = (context) => ({ ...context, cluster: { server: recorder.url } });
    const route = async (connections, url, forwarderContext) => {
      await services.writeFleet([{ ...member, ...connections }]);
      services.admit.url = url;
      if (roundTripMs > 0) await services.admit.register(member);
      await writeKubeconfig(join(this.dir, `${FORWARDER_ACCOUNT}.kubeconfig`), [forwarderContext]);
      if (forwarder) await this.restartForwarder();
      await this.quiet();
    };
    // A new file name makes the functions drop their connections.
    const recordedAs = async (account) => {
      const path = join(this.dir, `${account}-${new URL(recorder.url).port}.kubeconfig`);
      return { kubeconfig: await writeKubeconfig(path, [recorded(contextOf(account))]) };
    };
    const connections = {
      connection: await recordedAs(FUNCTIONS_ACCOUNT),
      admitConnection: await recordedAs(ADMIT_ACCOUNT),
    };
    try {
      await route(connections, delay.url, forwarder ? recorded(forwarding) : forwarding);
      const result = await work(recorder);
      await route({}, admitUrl, forwarding);
      return result;
    } finally {
      recorder.close();
      delay.close();
    }
  }
}
