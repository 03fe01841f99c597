import {
  controllerOf,
  formatKey,
  type Key,
  keyFor,
  type Labels,
  type Live,
  type Manifest,
  parseApiVersion,
} from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { parseSelector, type Selector, selectsEverything } from "../../core/objects/selector.ts";
import { podSelector } from "../../core/objects/workload.ts";
import { at, objectAt, textAt } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";

/** The built-in kinds that own pods. Any other kind is known only through its `scale` subresource. */
export const WELL_KNOWN: readonly Resource[] = [
  kinds.Deployment,
  kinds.ReplicaSet,
  kinds.StatefulSet,
  kinds.DaemonSet,
  kinds.ReplicationController,
  kinds.Job,
  kinds.CronJob,
];

export type Reference = { apiVersion?: string; kind: string; name: string };

/** A controller of pods. For a custom kind that we may not read, `live` is its Scale. */
export type PodOwner = { key: Key; live: Live; selector: Selector | undefined };

/** Finds a built-in kind. Only custom groups have a dot, so `extensions/v1beta1` or no version also means built-in. */
export function wellKnown({ apiVersion = "", kind }: Reference): Resource | undefined {
  return parseApiVersion(apiVersion).group.includes(".") ? undefined : WELL_KNOWN.find((known) => known.kind === kind);
}

export function keyOfReference(reference: Reference, namespace: string | undefined): Key {
  const { group } = wellKnown(reference) ?? parseApiVersion(reference.apiVersion ?? "");
  return keyFor({ group, kind: reference.kind }, namespace, reference.name);
}

export function selectorOf(workload: Manifest): Selector | undefined {
  const labelsAt = (...path: string[]): Selector => ({ matchLabels: objectAt(workload, ...path) as Labels });
  if (workload.kind === "CronJob") return labelsAt("spec", "jobTemplate", "spec", "template", "metadata", "labels");
  if (workload.kind === "ReplicationController") return labelsAt("spec", "selector");
  return at(workload, "spec", "selector") ? podSelector(workload) : undefined;
}

/** Walks owner references. Each owner is read once. */
export class Owners {
  private readonly reads = new Map<string, Promise<PodOwner | undefined>>();

  constructor(
    private readonly reader: Reader,
    private readonly namespace: string | undefined,
  ) {}

  get(reference: Reference): Promise<PodOwner | undefined> {
    const key = keyOfReference(reference, this.namespace);
    const read =
      this.reads.get(formatKey(key)) ?? (wellKnown(reference) ? this.readWhole(key) : this.readScalable(key));
    this.reads.set(formatKey(key), read);
    return read;
  }

  /** Supplies an owner that the caller already knows, so that it is not read. */
  assume(owner: PodOwner): void {
    this.reads.set(formatKey(owner.key), Promise.resolve(owner));
  }

  /** The pod's owners, from its own controller up to the topmost one. Empty if no autoscaler can apply. */
  async chainOf(pod: Manifest): Promise<PodOwner[]> {
    const chain: PodOwner[] = [];
    for (let reference = controllerOf(pod); reference && reference.kind !== "Node"; ) {
      const owner = await this.get(reference);
      if (!owner) return wellKnown(reference) ? [] : chain;
      if (chain.includes(owner)) return [];
      chain.push(owner);
      reference = controllerOf(owner.live);
    }
    return chain;
  }

  private async readWhole(key: Key): Promise<PodOwner | undefined> {
    const live = await this.reader.get(key);
    return live && { key, live, selector: selectorOf(live) };
  }

  /** Reads the Scale, and also the object itself if we may, since a Scale has neither an owner nor a template. */
  private async readScalable(key: Key): Promise<PodOwner | undefined> {
    const [scale, whole] = await Promise.all([
      this.reader.get(key, { subresource: "scale" }),
      unlessForbidden(this.reader.get(key)),
    ]);
    if (!scale) return undefined;
    const selector = parseSelector(textAt(scale, "status", "selector") ?? "");
    const live = whole ? { ...whole, spec: { ...objectAt(whole, "spec"), ...objectAt(scale, "spec") } } : scale;
    return { key, live, selector: selectsEverything(selector) ? undefined : selector };
  }
}
