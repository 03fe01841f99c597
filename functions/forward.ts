import { hostname } from "node:os";
import * as z from "zod";
import { apiFeed } from "../shared/adapters/kube/api-feed.ts";
import { ApiStore } from "../shared/adapters/kube/api-store.ts";
import { ambientCredentials } from "../shared/adapters/kube/credentials.ts";
import { KubeHttp } from "../shared/adapters/kube/http.ts";
import { connectPubSub, createPublisher, heartbeatPublisher } from "../shared/adapters/pubsub/publisher.ts";
import { modules } from "../shared/controllers/index.ts";
import { dnsLabelSchema } from "../shared/core/objects/object.ts";
import { check, formatFieldErrors } from "../shared/core/values/validation.ts";
import { ResyncStamp } from "../shared/engine/fleet-file/resync-stamp.ts";
import { jsonLog, type Log } from "../shared/engine/log.ts";
import { Forwarder } from "../shared/engine/watch/forwarder.ts";
import { beat, HEARTBEAT_INTERVAL_MS } from "../shared/engine/watch/heartbeat.ts";
import { forwarderMetrics, probeServer } from "../shared/engine/watch/metrics.ts";
import { timingSchema } from "../shared/engine/watch/settings.ts";
import { createCluster } from "../shared/engine/write/executor.ts";
import { systemClock } from "../shared/sdk/clock.ts";
import { declaredResources, isOn } from "../shared/sdk/module.ts";
import { readinessRegistry } from "../shared/sdk/readiness.ts";

const settingsSchema = timingSchema.extend({
  WAKELINE_CLUSTER: dnsLabelSchema,
  WAKELINE_MODULES: z
    .string()
    .transform((list) => list.split(",").filter(Boolean))
    .pipe(z.array(z.string().refine((name) => modules.some((module) => module.name === name), "no such module"))),
  WAKELINE_PROBE_HOST: z.string().default("127.0.0.1"),
  WAKELINE_PROBE_PORT: z.coerce.number().int().min(0).max(65_535).optional(),
});

const write = jsonLog();
const { value: settings, errors } = check(settingsSchema, { ...process.env });
if (errors) {
  write("ERROR", "invalid environment", { error: formatFieldErrors(errors) });
  process.exit(2);
}

const cluster = settings.WAKELINE_CLUSTER;
const log: Log = (severity, message, fields) => write(severity, message, { cluster, ...fields });
const enabled = modules.filter((module) => isOn(settings.WAKELINE_MODULES, module));
const store = ApiStore.over(new KubeHttp(ambientCredentials(process.env)), declaredResources(enabled));
const pubsub = await connectPubSub(process.env);
const stamp = new ResyncStamp(systemClock);
const publish = createPublisher(
  async () => pubsub,
  systemClock,
  () => stamp.current(),
);

const forwarder = new Forwarder({
  modules: enabled,
  readinessOf: readinessRegistry(modules),
  feed: apiFeed(store),
  publish: (key) => publish(cluster, key),
  onResyncRequest: () => stamp.renew(),
  clock: systemClock,
  random: Math.random,
  log,
  resyncMs: settings.WAKELINE_RESYNC,
  idleTimeoutMs: settings.WAKELINE_WATCH_IDLE,
});

const heartbeat = {
  cluster: createCluster(store, { manager: "wakeline-forwarder" }),
  holder: hostname(),
  announce: heartbeatPublisher(pubsub, cluster),
  clock: systemClock,
  log,
};
const beatOnce = (): Promise<void> => beat({ ...heartbeat, problems: forwarder.problems() });

// Keys still pending need no flush: the next forwarder publishes every key when it starts.
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => process.exit(0));

if (settings.WAKELINE_PROBE_PORT !== undefined)
  probeServer({ problems: () => forwarder.problems(), metrics: () => forwarderMetrics(forwarder) }).listen(
    settings.WAKELINE_PROBE_PORT,
    settings.WAKELINE_PROBE_HOST,
  );
// A resync may have been asked for while no forwarder ran.
stamp.renew();
await forwarder.start();
await beatOnce();
setInterval(beatOnce, HEARTBEAT_INTERVAL_MS);
log("INFO", "forwarding", { modules: settings.WAKELINE_MODULES });
