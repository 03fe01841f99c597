import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { applyAll } from "../../../infra/local/join.ts";
import { openStore } from "../../../infra/local/kubeconfig.ts";
import { apiFeed } from "../../../shared/adapters/kube/api-feed.ts";
import { Queue } from "../../../shared/adapters/queue/queue.ts";
import { FLEET_ROLLOUT } from "../../../shared/controllers/fleet/names.ts";
import { modules, readinessOf } from "../../../shared/controllers/index.ts";
import { SYSTEM_NAMESPACE } from "../../../shared/core/objects/well-known.ts";
import { formatYaml } from "../../../shared/core/values/yaml.ts";
import { createReconciler } from "../../../shared/engine/pass/reconciler.ts";
import { Forwarder } from "../../../shared/engine/watch/forwarder.ts";
import { waitFor } from "../../../shared/operations/wait.ts";
import { systemClock as clock } from "../../../shared/sdk/clock.ts";
import { modulesOf } from "../../../shared/sdk/module.ts";
import { inParallel } from "../../../shared/sdk/parallel.ts";
import { configMap } from "../../support/stacks.ts";
import { ours } from "../../support/workloads.ts";
import { atMost, range, timed } from "../figures.ts";
import { MEMORY_LABELS, MemoryMember } from "../memory-member.ts";
import { isReady, withOwnFleet } from "../own-fleet.ts";

const MEMBERS = 100;
const ROLLOUTS = Number(process.env.BENCH_ROLLOUTS ?? 200);
/** This one process plays the hub's functions and every member, and would starve if all began together. */
const AT_ONCE = ROLLOUTS / 10;
const FILES = 50;
const SECRETS = "/dev-1/secrets/";

/** The bytes of the objects in etcd whose keys begin with `prefix`. It reads in pages, since a reply holds 4 MiB at most. */
async function etcdBytes({ url, files }, prefix = "/dev-1/") {
  const [ca, cert, key] = [files.ca, files.cert, files.key].map((path) => readFileSync(path));
  let bytes = 0;
  for (let from = prefix; ; ) {
    const body = JSON.stringify({ key: btoa(from), range_end: btoa(`${prefix}\xff`), limit: 40 });
    const {
      kvs = [],
      more,
      error,
    } = await json(
      await new Promise((resolve, reject) =>
        request(`${url}/v3/kv/range`, { method: "POST", ca, cert, key }, resolve).on("error", reject).end(body),
      ),
    );
    if (error) throw new Error(`etcd: ${error}`);
    bytes += kvs.reduce((sum, { value }) => sum + atob(value).length, 0);
    if (!more) return bytes;
    from = `${atob(kvs.at(-1).key)}\0`;
  }
}

/** The hub's forwarder and controllers, in this process, so that they can reach members in memory. */
async function startHub({ planes, services, signal }) {
  for (const name of ["dev-1-forwarder", "reconcile"]) await services.stopProcess(name);
  const [hub] = services.members;
  const store = openStore(planes.kubeconfig, hub.name);
  const counts = { requests: 0, secretBytesSent: 0 };
  const send = store.http.request.bind(store.http);
  store.http.request = (call) => {
    counts.requests++;
    return send(call);
  };
  const members = range(MEMBERS).map((index) => {
    const one = new MemoryMember(`shop-${index}`, (key, sender) => queue.publish(hub.name, key, sender));
    one.onWrite = ({ kind, data }) => (counts.secretBytesSent += kind === "Secret" ? atob(data.bundle).length : 0);
    return one;
  });
  const stores = new Map([[hub.name, store], ...members.map((one) => [one.member.name, one.store])]);
  const fleet = { revision: 0, members: [hub, ...members.map(({ member }) => member)] };
  const publish = (...message) => queue.publish(...message);
  const log = (severity, ...rest) => severity === "ERROR" && !signal.aborted && console.error(...rest);
  const environment = { modules, connect: ({ name }) => stores.get(name), now: clock.now, random: randomBytes };
  const queue = new Queue(
    createReconciler({ ...environment, fleet: () => fleet, publish, log, budgetMs: 30_000 }),
    clock,
  );
  const forwarder = new Forwarder({
    modules: modulesOf(hub, modules),
    readinessOf,
    feed: apiFeed(store),
    publish: (key) => publish(hub.name, key),
    clock,
    random: Math.random,
    log,
    resyncMs: 3_600_000,
    idleTimeoutMs: 600_000,
  });
  await forwarder.start();
  signal.addEventListener("abort", () => {
    forwarder.stop();
    void queue.drain(0, 0).then(() => store.http.close());
  });
  return { counts, isIdle: () => queue.depthOf(hub.name) + forwarder.counts().pending === 0 };
}

const rolloutOf = (name, sources) =>
  ours("FleetRollout", SYSTEM_NAMESPACE, name, {
    stacks: [{ name, namespace: name, sources }],
    clusterSelector: { matchLabels: MEMORY_LABELS },
  });

async function measure(fleet) {
  const [store] = fleet.stores;
  const { etcd } = fleet.planes;
  const { counts, isIdle } = await startHub(fleet);
  const ended = (isDone = () => true) => {
    const hasEnded = async () =>
      isIdle() && (await store.list(FLEET_ROLLOUT)).every((rollout) => isReady(rollout) && isDone(rollout));
    return waitFor("the rollouts", hasEnded, { timeoutMs: 1_800_000 });
  };
  const costOf = async (act, isDone) => {
    const before = { ...counts, all: await etcdBytes(etcd), secrets: await etcdBytes(etcd, SECRETS) };
    const ms = await timed(async () => {
      await act();
      await ended(isDone);
    });
    for (let seen; seen !== counts.requests; await sleep(2500)) seen = counts.requests;
    return {
      seconds: ms / 1000,
      requests: counts.requests - before.requests,
      etcdBytes: (await etcdBytes(etcd)) - before.all,
      stored: (await etcdBytes(etcd, SECRETS)) - before.secrets,
      sent: (counts.secretBytesSent - before.secretBytesSent) / MEMBERS,
    };
  };

  // Random text, so that compression hides nothing.
  const file = (index) => formatYaml(configMap(`file-${index}`, { text: randomBytes(3000).toString("base64") }));
  const files = Object.fromEntries(range(FILES).map((index) => [`file-${index}.yaml`, file(index)]));
  const source = () => configMap("files", files, { namespace: SYSTEM_NAMESPACE });
  const whole = await costOf(() => applyAll(store, [source(), rolloutOf("files", [{ configMap: { name: "files" } }])]));
  files["file-7.yaml"] = file(7);
  const isSecond = ({ status }) => status.completedRevision.startsWith("2-");
  const oneFile = await costOf(() => applyAll(store, [source()]), isSecond);
  const fileBytes = files["file-7.yaml"].length;

  const rollOut = async (count) => {
    const names = range(count).map((index) => `app-${count}-${index}`);
    const create = (name) => applyAll(store, [rolloutOf(name, [{ objects: [configMap("settings", { name })] }])]);
    const {
      stored: _,
      sent: __,
      ...cost
    } = await costOf(async () => {
      for (let first = 0; first < count; first += AT_ONCE) {
        await inParallel(names.slice(first, first + AT_ONCE), create);
        await ended();
      }
    });
    return cost;
  };
  const [tenth, all] = [await rollOut(ROLLOUTS / 10), await rollOut(ROLLOUTS)];
  const bytesOf = ({ stored, sent }) => ({ storedOnHub: stored, sentToEachMember: sent });
  return {
    figures: { [ROLLOUTS / 10]: tenth, [ROLLOUTS]: all, whole: bytesOf(whole), oneFile: bytesOf(oneFile), fileBytes },
    checks: [
      atMost("the hub's requests ÷ those at a tenth", all.requests / tenth.requests, 12),
      atMost("the bytes in its etcd ÷ those at a tenth", all.etcdBytes / tenth.etcdBytes, 12),
      atMost(`stored for a change of one file in ${FILES} ÷ that file`, oneFile.stored / fileBytes, 2),
      atMost("sent to each member ÷ that file", oneFile.sent / fileBytes, 2),
    ],
  };
}

/** 200 rollouts over 100 clusters, with the hub on a real API server. */
export const manyRollouts = () =>
  withOwnFleet({ configure: (member) => ({ ...member, modules: { fleet: {} } }) }, measure);
