import { gateVerdict, nextMeasurement } from "../../core/metrics/measurements.ts";
import { oneOf } from "../../core/metrics/placeholders.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { isKind, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { stringify, textAt } from "../../core/values/json.ts";
import type { Pass, Reader } from "../../sdk/contract.ts";
import { measureGates, type NamedGate } from "../../sdk/gates.ts";
import type { Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { GATE } from "../gates/names.ts";
import { STACK } from "../stacks/names.ts";
import { areGatesSkipped, type Progress, type Rules, type Sighting, timeoutMsOf } from "./progress.ts";
import type { ClusterEntry } from "./schema.ts";
import type { Shipment } from "./visit.ts";

/** In a cluster that is ready, the living pods are the revision's. Those that it replaced may still be in a query's range. */
async function livingPods(gates: NamedGate[], cluster: Reader): Promise<string[]> {
  const asking = gates.filter(({ object }) => stringify(object?.spec ?? null).includes("NEW_PODS"));
  const measured = new Set(asking.flatMap(({ object, namespaces }) => namespaces ?? object?.metadata.namespace ?? []));
  const lists = await inParallel([...measured], (namespace) =>
    cluster.list({ ...kinds.Pod, namespace, metadataOnly: true }),
  );
  return lists.flat().flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
}

const homeOf = (object: Manifest): string | undefined =>
  (isKind(object, STACK) ? textAt(object, "spec", "targetNamespace") : undefined) ?? object.metadata.namespace;

const distinct = (names: (string | undefined)[]): string[] => [...new Set(names.flatMap((name) => name ?? []))].sort();

/** A cluster that is ready with the revision counts as ready only once its wave's gates have passed there. */
export class WaveGates {
  private readonly onHub = new Map<string, Promise<Live | undefined>>();
  /** Every namespace that the rollout writes to, itself or through a Stack. */
  private readonly namespaces: string[];
  /** Where its Stacks put their objects. With no Stack, every namespace. */
  private readonly homes: string[];

  constructor(
    private readonly progress: Progress,
    private readonly rules: Rules,
    private readonly shipment: Shipment,
    private readonly pass: Pass,
  ) {
    const { objects = [] } = shipment;
    const stacks = objects.filter((object) => isKind(object, STACK));
    this.namespaces = distinct(objects.flatMap((object) => [object.metadata.namespace, homeOf(object)]));
    this.homes = stacks.length > 0 ? distinct(stacks.map(homeOf)) : this.namespaces;
  }

  async judge(sighting: Sighting, entry: ClusterEntry, member: Member): Promise<Sighting> {
    const names = sighting.state === "Ready" ? this.gatesFor(entry) : [];
    if (names.length === 0) return sighting;
    const timeoutMs = timeoutMsOf(this.rules);
    const measure = async (): ReturnType<typeof measureGates> => {
      const cluster = this.pass.fleet.open(member);
      const gates = (await inParallel(names, (name) => this.find(name, cluster))).flat();
      const [subject, values] = [this.progress.revision, { NEW_PODS: oneOf(await livingPods(gates, cluster)) }];
      return measureGates({ gates, runs: entry.gates, subject, member, values, timeoutMs }, this.pass);
    };
    const gates = entry.gates && gateVerdict(entry.gates).state === "Failed" ? entry.gates : await measure();
    const { state, message } = gateVerdict(gates);
    if (state === "Passed") return { ...sighting, gates };
    return { ...sighting, gates, state, message, retryAt: nextMeasurement(gates, timeoutMs)?.toISOString() };
  }

  /** No gate holds a rollback or an undo, or a cluster that gets a revision after it has completed. */
  private gatesFor(entry: ClusterEntry): string[] {
    const { revision, completedRevision, abandoned } = this.progress;
    const isProven = entry.confirmedRevision === revision || (completedRevision === revision && !entry.gates);
    if (abandoned || isProven || areGatesSkipped(entry, this.progress, this.rules)) return [];
    return [...new Set(this.rules.waves.find(({ number }) => number === entry.wave)?.gates)];
  }

  /** The hub's comes first, so that nobody in a member can put another in its place. In a member, each of that name counts. */
  private async find(name: string, cluster: Reader): Promise<NamedGate[]> {
    const [first = "", second] = name.split("/");
    if (second !== undefined)
      return [{ name, object: await cluster.get(keyFor(GATE, first, second)), place: "this cluster" }];
    const read = this.onHub.get(name) ?? this.shipment.hub.get(keyFor(GATE, SYSTEM_NAMESPACE, name));
    this.onHub.set(name, read);
    const place = `the hub's ${SYSTEM_NAMESPACE}, or in a namespace that the rollout writes to`;
    const object = await read;
    if (object) return [{ name, object, place, namespaces: this.homes }];
    const looks = await inParallel(this.namespaces, (namespace) => cluster.get(keyFor(GATE, namespace, name)));
    const found = looks.filter((gate) => gate !== undefined);
    if (found.length <= 1) return [{ name, object: found[0], place }];
    return found.map((gate) => ({ name: `${gate.metadata.namespace}/${name}`, object: gate, place }));
  }
}
