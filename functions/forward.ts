import { hostname } from "node:os";
import * as z from "zod";
import { apiFeed } from "../shared/adapters/kube/api-feed.ts";
import { ApiStore } from "../shared/adapters/kube/api-store.ts";
import { ambientCredentials } from "../shared/adapters/kube/credentials.ts";
import { KubeHttp } from "../shared/adapters/kube/http.ts";
import { connectPubSub, createPublisher, heartbeatPublisher } from "../shared/adapters/pubsub/publisher.ts";
import { modules } from "../shared/controllers/index.ts";
import { dnsLabelSchema } from "../shared/core/objects/object.ts";
import { messageOf } from "../shared/core/values/errors.ts";
import { durationMs, durationSchema } from "../shared/core/values/time.ts";
import { check, formatFieldErrors } from "../shared/core/values/validation.ts";
import { jsonLog, type Log } from "../shared/engine/log.ts";
import { Forwarder } from "../shared/engine/watch/forwarder.ts";
import { HEARTBEAT_INTERVAL_MS, renewHeartbeat } from "../shared/engine/watch/heartbeat.ts";
import { probeServer } from "../shared/engine/watch/metrics.ts";
import { createCluster } from "../shared/engine/write/executor.ts";
import { systemClock } from "../shared/sdk/clock.ts";
import { declaredResources } from "../shared/sdk/module.ts";
import { readinessRegistry } from "../shared/sdk/readiness.ts";

const period = durationSchema.transform(durationMs).pipe(z.number().min(1000, "must be at least 1s"));

const settingsSchema = z.object({
  WAKELINE_CLUSTER: dnsLabelSchema,
  WAKELINE_MODULES: z
    .string()
    .transform((list) => list.split(",").filter(Boolean))
    .pipe(z.array(z.string().refine((name) => modules.some((module) => module.name === name), "no such module"))),
  WAKELINE_RESYNC: period.prefault("6h"),
  WAKELINE_WATCH_IDLE: period.prefault("2m"),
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
const enabled = modules.filter(({ name }) => settings.WAKELINE_MODULES.includes(name));
const store = ApiStore.over(new KubeHttp(ambientCredentials(process.env)), declaredResources(enabled));
const pubsub = await connectPubSub(process.env);
const publish = createPublisher(async () => pubsub);
const publishHeartbeat = heartbeatPublisher(pubsub, cluster);

const forwarder = new Forwarder({
  modules: enabled,
  readinessOf: readinessRegistry(modules),
  feed: apiFeed(store),
  publish: (key) => publish(cluster, key),
  clock: systemClock,
  random: Math.random,
  log,
  resyncMs: settings.WAKELINE_RESYNC,
  idleTimeoutMs: settings.WAKELINE_WATCH_IDLE,
});

async function beat(): Promise<void> {
  const problems = forwarder.problems();
  if (problems.length > 0) return log("WARNING", "heartbeat withheld", { problems });
  try {
    await publishHeartbeat();
    await renewHeartbeat(createCluster(store, { manager: "wakeline-forwarder" }), hostname(), new Date());
  } catch (error) {
    log("WARNING", "heartbeat failed", { error: messageOf(error) });
  }
}

// Keys still pending need no flush: the next forwarder publishes every key when it starts.
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => process.exit(0));

if (settings.WAKELINE_PROBE_PORT !== undefined)
  probeServer(forwarder).listen(settings.WAKELINE_PROBE_PORT, settings.WAKELINE_PROBE_HOST);
await forwarder.start();
await beat();
setInterval(beat, HEARTBEAT_INTERVAL_MS);
log("INFO", "forwarding", { modules: settings.WAKELINE_MODULES });
