import * as z from "zod";
import { gateVerdict, interrupted, nextMeasurement } from "../../core/metrics/measurements.ts";
import { oneOf } from "../../core/metrics/placeholders.ts";
import { keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { stringify } from "../../core/values/json.ts";
import type { Pass, Reader } from "../../sdk/contract.ts";
import { measureGates, type NamedGate } from "../../sdk/gates.ts";
import type { Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { GATE } from "../gates/names.ts";
import { type ClusterReport, hasArrived, isOnTrial, type Progress } from "./clusters.ts";
import { isOutOfTouch } from "./names.ts";
import type { Revision } from "./revision.ts";
import { areGatesSkipped } from "./schedule.ts";
import type { ClusterEntry } from "./schema.ts";
import type { Pacing } from "./waves.ts";

type Reach = Pick<Revision, "namespaces" | "homes">;

/** The gates that one cluster must pass. */
export const gateOrderSchema = z.object({
  /** Absent while the spec's waves cannot be used, because the cluster's gates are then unknown. */
  names: z.array(z.string()).optional(),
  subject: z.string(),
  timeoutMs: z.number(),
  namespaces: z.array(z.string()).optional(),
  homes: z.array(z.string()).optional(),
});
type GateOrder = z.infer<typeof gateOrderSchema>;

type Judging = {
  /** The measurements so far. */
  runs: ClusterEntry["gates"];
  onHub: (name: string) => Promise<Manifest | undefined>;
  open: () => Reader;
  member: Member;
  pass: Pass;
};

/**
 * The names of the pods that are not being deleted. In a ready cluster these belong to the new revision. Gates need the
 * names because the replaced pods may still appear in a query's time range.
 */
async function livingPods(gates: NamedGate[], cluster: Reader): Promise<string[]> {
  const asking = gates.filter(({ object }) => stringify(object?.spec ?? null).includes("NEW_PODS"));
  const measured = new Set(asking.flatMap(({ object, namespaces }) => namespaces ?? object?.metadata.namespace ?? []));
  const lists = await inParallel([...measured], (namespace) =>
    cluster.list({ ...kinds.Pod, namespace, metadataOnly: true }),
  );
  return lists.flat().flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
}

/**
 * Finds the Gates with this name. A Gate on the hub wins, so that nobody in a member can substitute another. Otherwise
 * every Gate of that name in the rollout's namespaces in the member counts.
 */
async function find(name: string, order: GateOrder, cluster: Reader, onHub: Judging["onHub"]): Promise<NamedGate[]> {
  const [first = "", second] = name.split("/");
  if (second !== undefined)
    return [{ name, object: await cluster.get(keyFor(GATE, first, second)), place: "this cluster" }];
  const place = `the hub's ${SYSTEM_NAMESPACE}, or in a namespace that the rollout writes to`;
  const object = await onHub(name);
  if (object) return [{ name, object, place, namespaces: order.homes }];
  const candidates = await inParallel(order.namespaces ?? [], (namespace) =>
    cluster.get(keyFor(GATE, namespace, name)),
  );
  const found = candidates.filter((gate) => gate !== undefined);
  if (found.length <= 1) return [{ name, object: found[0], place }];
  return found.map((gate) => ({ name: `${gate.metadata.namespace}/${name}`, object: gate, place }));
}

/** A cluster that is ready with the revision counts as ready only once its wave's gates have passed there. */
export async function judgeGates<Report extends ClusterReport>(
  report: Report,
  order: GateOrder | undefined,
  judging: Judging,
): Promise<Report> {
  const { runs, onHub, open, member, pass } = judging;
  // Do not interrupt the measurements of an unreachable cluster: its pods may well have stayed ready.
  const hasLapsed = runs && report.state !== "Ready" && !isOutOfTouch(report.state);
  if (hasLapsed) return { ...report, gates: interrupted(runs) };
  if (!order || report.state !== "Ready") return report;
  const { names, subject, timeoutMs } = order;
  if (!names)
    return { ...report, state: "Measuring", message: "its gates are not known until the spec and sources can be used" };
  const measure = async (): ReturnType<typeof measureGates> => {
    const cluster = open();
    const gates = (await inParallel(names, (name) => find(name, order, cluster, onHub))).flat();
    const values = { NEW_PODS: oneOf(await livingPods(gates, cluster)) };
    return measureGates({ gates, runs, subject, member, values, timeoutMs }, pass);
  };
  const gates = runs && gateVerdict(runs).state === "Failed" ? runs : await measure();
  const { state, message } = gateVerdict(gates);
  if (state === "Passed") return { ...report, gates };
  return { ...report, gates, state, message, retryAt: nextMeasurement(gates, timeoutMs)?.toISOString() };
}

/** Finds and measures the gates of a rollout's waves, for one reconcile on the hub. */
export class WaveGates {
  private readonly read = new Map<string, Promise<Live | undefined>>();

  constructor(
    private readonly progress: Progress,
    private readonly pacing: Pacing,
    private readonly pass: Pass,
  ) {}

  judge<Report extends ClusterReport>(
    report: Report,
    entry: ClusterEntry,
    member: Member,
    content: Reach | undefined,
  ): Promise<Report> {
    const { onHub, pass } = this;
    const judging = { runs: entry.gates, onHub, open: () => pass.fleet.open(member), member, pass };
    return judgeGates(report, this.orderFor(entry, content), judging);
  }

  /** Everything that a member which dials out needs to measure its gates itself. */
  async packed(entry: ClusterEntry, content: Reach | undefined): Promise<{ gates?: GateOrder; hubGates: Manifest[] }> {
    const gates = this.orderFor(entry, content);
    const found = await inParallel(gates?.names?.filter((name) => !name.includes("/")) ?? [], this.onHub);
    const hubGates = found
      .filter((gate) => gate !== undefined)
      .map(({ apiVersion, kind, metadata: { name, namespace }, spec }) => ({
        apiVersion,
        kind,
        metadata: { name, namespace },
        spec,
      }));
    return { gates, hubGates };
  }

  private readonly onHub = (name: string): Promise<Live | undefined> => {
    const read = this.read.get(name) ?? this.pass.cluster.get(keyFor(GATE, SYSTEM_NAMESPACE, name));
    this.read.set(name, read);
    return read;
  };

  private orderFor(entry: ClusterEntry, content: Reach | undefined): GateOrder | undefined {
    const { plan, timeoutMs } = this.pacing;
    const order = {
      subject: this.progress.revision,
      timeoutMs,
      namespaces: content?.namespaces,
      homes: content?.homes,
    };
    if (plan === undefined && isOnTrial(entry, this.progress) && !hasArrived(entry)) return order;
    const names = this.gatesFor(entry);
    return names.length > 0 ? { ...order, names } : undefined;
  }

  /** The gates that the cluster must pass. There are none for a rollback, an undo, or an already completed revision. */
  private gatesFor(entry: ClusterEntry): string[] {
    const { revision, completedRevision, abandoned } = this.progress;
    const isLate = completedRevision === revision && !entry.gates && !isOnTrial(entry, this.progress);
    const isProven = entry.confirmedRevision === revision || isLate;
    if (abandoned || entry.wantedRevision !== revision || isProven || areGatesSkipped(entry, this.progress)) return [];
    return [...new Set(this.pacing.waves.find(({ number }) => number === entry.wave)?.gates)];
  }
}
