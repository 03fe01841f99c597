import { formatKey, idOf, keyFor } from "../../core/objects/object.ts";
import { messageOf } from "../../core/values/errors.ts";
import { isOn } from "../../sdk/module.ts";
import { type Binding, bindingsFor, bindingsOf } from "../catalog.ts";
import { type Delivery, NOTIFIER, type Publish, type Receive } from "../delivery.ts";
import type { FleetFile } from "../fleet-file/parse.ts";
import type { FleetSource } from "../fleet-file/source.ts";
import type { Log, Severity } from "../log.ts";
import { withNotifiers } from "../notify/notifier.ts";
import { answerPing, HEARTBEAT_KEY } from "../watch/heartbeat.ts";
import { createCluster, type Write } from "../write/executor.ts";
import { Backlog } from "./backlog.ts";
import type { Environment, Report, Task } from "./environment.ts";
import { runPass } from "./pass.ts";

export type ReconcilerOptions = Omit<Environment, "fleet"> & {
  fleet: FleetSource;
  publish: Publish;
  log: Log;
  /** Separate connections and a separate rate limit for users' orders, so that they do not wait behind other work. */
  connectForOrders?: Environment["connect"];
  /** A monotonic clock. By default the system's. */
  steadyMs?: () => number;
};

type LogLine = { severity: Severity; outcome: string; [field: string]: unknown };

const SEVERITY: Record<Report["outcome"], Severity> = {
  done: "INFO",
  absent: "INFO",
  paused: "INFO",
  waiting: "INFO",
  invalid: "WARNING",
  failed: "ERROR",
};

const MOST_LOGGED_WRITES = 20;

/** The reconciles that a delivery calls for, or a message that says why there are none. */
function findTasks(
  { cluster, key, sender }: Delivery,
  fleet: FleetFile,
  bindings: readonly Binding[],
): Task[] | string {
  const member = fleet.members.find(({ name }) => name === cluster);
  if (!member) return "the fleet file has no such cluster";
  const found = bindingsFor(bindings, key).filter(({ module }) => isOn(Object.keys(member.modules), module));
  if (found.length === 0)
    return `no module of this cluster ${key.controller ? "has that controller for" : "reconciles"} that kind`;
  if (found.some(({ controller }) => controller.for.resource.namespaced !== (key.namespace !== undefined)))
    return "the key's namespace does not fit its kind";
  return found.map((binding) => ({ member, binding, key: keyFor(key, key.namespace, key.name), sender }));
}

function describeWrite({ change, written, target }: Write): string {
  const part = change.do === "patch" && change.subresource ? ` ${change.subresource}` : "";
  return `${written.result} ${idOf(target)}${part}`;
}

/** Returns the handler for deliveries. It runs their reconciles, and logs one line for each. */
export function createReconciler(options: ReconcilerOptions): Receive {
  const { log, now } = options;
  const bindings = withNotifiers(bindingsOf(options.modules));
  const relays = options.modules.flatMap((module) => module.relays ?? []);

  async function pass(task: Task, environment: Environment): Promise<LogLine> {
    const run = task.binding.controller.name === NOTIFIER ? (await import("../notify/send.ts")).sendNews : runPass;
    const { outcome, writes, failure, warnings = [] } = await run(task, environment);
    return {
      severity: SEVERITY[outcome],
      outcome,
      writes: writes.length,
      changes: writes.slice(0, MOST_LOGGED_WRITES).map(describeWrite),
      error: failure?.message,
      ...(warnings.length > 0 && { warnings }),
    };
  }

  function jobsFor(delivery: Delivery): { controller?: string; run: () => Promise<LogLine> }[] {
    let fleet = options.fleet();
    const isPing = formatKey(delivery.key) === formatKey(HEARTBEAT_KEY);
    const pinged = isPing && fleet.members.find(({ name }) => name === delivery.cluster);
    if (pinged) {
      const run = async (): Promise<LogLine> => {
        await answerPing(createCluster(options.connect(pinged), { manager: "wakeline" }));
        return { severity: "INFO", outcome: "done" };
      };
      return [{ run }];
    }
    const relay = relays.find(({ name }) => name === delivery.key.controller);
    if (relay && fleet.members.some(({ name }) => name === delivery.cluster)) {
      const { key, cluster } = delivery;
      const target = relay.to(fleet.members);
      const run = async (): Promise<LogLine> => {
        const own = keyFor(key, key.namespace, key.name);
        if (target && !relay.unpack) await options.publish(target.name, own, cluster);
        else if (target?.name === cluster)
          for (const notice of (await relay.unpack?.(own, fleet.members, options.connect(target))) ?? [])
            await options.publish(cluster, notice.key, notice.sender);
        return { severity: "INFO", outcome: "relayed" };
      };
      return [{ controller: relay.name, run }];
    }
    // Reread the fleet file before dropping the message, since the cluster or module may have just been added.
    if (typeof findTasks(delivery, fleet, bindings) === "string") fleet = options.fleet({ fresh: true });
    const tasks = findTasks(delivery, fleet, bindings);
    if (typeof tasks === "string")
      return [{ run: async () => ({ severity: "WARNING", outcome: "dropped", error: tasks }) }];
    const connect = (delivery.key.isOrder && options.connectForOrders) || options.connect;
    const environment = { ...options, connect, fleet, budgetMs: options.budgetMs / tasks.length };
    return tasks.map((task) => ({ controller: task.binding.controller.name, run: () => pass(task, environment) }));
  }

  const receive: Receive = async (delivery) => {
    const { cluster, key, messageId } = delivery;
    let jobs: ReturnType<typeof jobsFor>;
    try {
      jobs = jobsFor(delivery);
    } catch (error) {
      jobs = [{ run: () => Promise.reject(error) }];
    }
    let answer: "ack" | "nack" = "ack";
    for (const { controller, run } of jobs) {
      const started = now().getTime();
      const { severity, ...fields } = await run().catch(
        (error): LogLine => ({ severity: "ERROR", outcome: "nacked", error: messageOf(error) }),
      );
      const durationMs = now().getTime() - started;
      log(severity, "reconciled", {
        cluster,
        key: formatKey(key),
        controller,
        writes: 0,
        ...fields,
        durationMs,
        messageId,
      });
      if (fields.outcome === "nacked") answer = "nack";
    }
    return answer;
  };

  const backlog = new Backlog({ now, steadyMs: options.steadyMs ?? (() => performance.now()) });
  const receiveUnlessCovered: Receive = async (delivery) => {
    const answer = await backlog.run(delivery, () => receive(delivery));
    if (answer !== "covered") return answer;
    const { cluster, key, messageId } = delivery;
    const fields = { cluster, key: formatKey(key), controller: key.controller, writes: 0, durationMs: 0, messageId };
    log("INFO", "reconciled", { ...fields, outcome: "covered" });
    return "ack";
  };

  // An order is delivered by two subscriptions. If both copies are here at once, they share one reconcile, since two would
  // conflict. The later copy must not reach the backlog, which would take its arrival for the start of that reconcile.
  const orders = new Map<string, ReturnType<Receive>>();
  return (delivery) => {
    if (!delivery.key.isOrder || !delivery.messageId) return receiveUnlessCovered(delivery);
    const id = `${delivery.cluster} ${delivery.messageId}`;
    const answer = orders.get(id) ?? receiveUnlessCovered(delivery).finally(() => orders.delete(id));
    orders.set(id, answer);
    return answer;
  };
}
