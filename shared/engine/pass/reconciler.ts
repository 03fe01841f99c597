import { type Delivery, parseDelivery } from "../../adapters/pubsub/message.ts";
import type { Publish } from "../../adapters/pubsub/publisher.ts";
import { formatKey, keyOf } from "../../core/objects/object.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { findSubject, type Module } from "../../sdk/module.ts";
import { type FleetFile, modulesOf } from "../fleet-file/parse.ts";
import type { FleetSource } from "../fleet-file/source.ts";
import type { Log, Severity } from "../log.ts";
import { answerPing, HEARTBEAT_KEY } from "../watch/heartbeat.ts";
import { createCluster } from "../write/executor.ts";
import { type Environment, type Report, runPass, type Task } from "./pass.ts";

export type ReconcilerOptions = Omit<Environment, "fleet"> & {
  modules: readonly Module[];
  fleet: FleetSource;
  publish: Publish;
  log: Log;
};

const SEVERITY: Record<Report["outcome"], Severity> = {
  done: "INFO",
  absent: "INFO",
  paused: "INFO",
  waiting: "INFO",
  invalid: "WARNING",
  failed: "ERROR",
};

const MOST_LOGGED_WRITES = 20;

function findTask({ cluster, key, sender }: Delivery, fleet: FleetFile, modules: readonly Module[]): Task | string {
  const member = fleet.members.find(({ name }) => name === cluster);
  if (!member) return "the fleet file has no such cluster";
  const subject = findSubject(modulesOf(member, modules), key);
  if (!subject) return "no module of this cluster reconciles that kind";
  if (subject.watch.resource.namespaced !== (key.namespace !== undefined))
    return "the key's namespace does not fit its kind";
  return { member, key, sender, ...subject };
}

/** Handles the body of one push request, logs one line, and says whether to ack it. */
export function createReconciler(options: ReconcilerOptions): (body: unknown) => Promise<"ack" | "nack"> {
  const { modules, log, now } = options;

  async function reconcile(delivery: Delivery): Promise<[Severity, Record<string, unknown>]> {
    let fleet = options.fleet();
    const pinged =
      formatKey(delivery.key) === formatKey(HEARTBEAT_KEY) &&
      fleet.members.find(({ name }) => name === delivery.cluster);
    if (pinged) {
      await answerPing(createCluster(options.connect(pinged), { manager: "wakeline" }));
      return ["INFO", { outcome: "done" }];
    }
    let task = findTask(delivery, fleet, modules);
    if (typeof task === "string") {
      // The cluster or module may have been added a moment ago.
      fleet = options.fleet({ fresh: true });
      task = findTask(delivery, fleet, modules);
    }
    if (typeof task === "string") return ["WARNING", { outcome: "dropped", error: task }];
    const { outcome, writes, failure, notify = [], ...report } = await runPass(task, { ...options, fleet });
    // The other cluster has a wake time of its own, so a failed notice only slows it.
    const notices = notify.map(({ member, key }) =>
      options.publish(member.name, key, delivery.cluster).then(
        () => [],
        (error) => [messageOf(error)],
      ),
    );
    const warnings = [...(report.warnings ?? []), ...(await Promise.all(notices)).flat()];
    const changes = writes.slice(0, MOST_LOGGED_WRITES).map(({ change, written, target }) => {
      const part = change.do === "patch" && change.subresource ? ` ${change.subresource}` : "";
      return `${written.result} ${formatKey(keyOf(target))}${part}`;
    });
    const fields = { outcome, writes: writes.length, changes, error: failure?.message };
    return [SEVERITY[outcome], warnings.length > 0 ? { ...fields, warnings } : fields];
  }

  return async (body) => {
    let delivery: Delivery;
    try {
      delivery = parseDelivery(body);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      log("WARNING", "message dropped", { error: error.message });
      return "ack";
    }
    const started = now().getTime();
    const [severity, fields] = await reconcile(delivery).catch((error): [Severity, Record<string, unknown>] => [
      "ERROR",
      { outcome: "nacked", error: messageOf(error) },
    ]);
    const { cluster, key, messageId } = delivery;
    log(severity, "reconciled", {
      cluster,
      key: formatKey(key),
      writes: 0,
      ...fields,
      durationMs: now().getTime() - started,
      messageId,
    });
    return fields.outcome === "nacked" ? "nack" : "ack";
  };
}
