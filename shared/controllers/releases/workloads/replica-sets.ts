import { mergePatch } from "../../../core/merge/merge-patch.ts";
import {
  annotationOf,
  blockingReference,
  isControlledBy,
  type Labels,
  type Live,
  type Manifest,
  oldestFirst,
} from "../../../core/objects/object.ts";
import { DEPLOYMENT_REVISION } from "../../../core/objects/well-known.ts";
import { templateLabels, wantedReplicas } from "../../../core/objects/workload.ts";
import { scale } from "../../../core/values/batches.ts";
import { at, equal, type JsonObject, numberAt } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { accepted } from "../../../sdk/failures.ts";
import { HOLD_ANNOTATIONS, STABLE_REVISION, TEMPLATE_HASH, templateDigest, templateOf } from "../names.ts";
import type { RollingUpdate, SavedStrategy } from "./fields.ts";
import { rollOneStep, type Size, spread } from "./replica-sizes.ts";
import { patchLive, type SideBySide, selected } from "./workload.ts";

const DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas";
const MAX_REPLICAS = "deployment.kubernetes.io/max-replicas";

const revisionOf = (set: Live): number => Number(annotationOf(set, DEPLOYMENT_REVISION)) || 0;
const hashOf = (set: Live | undefined): string | undefined => set?.metadata.labels?.[TEMPLATE_HASH];
const isActive = (set: Live): boolean => wantedReplicas(set) > 0;
const sizeOf = (set: Live): Size => ({
  replicas: wantedReplicas(set),
  available: numberAt(set, "status", "availableReplicas") ?? 0,
});

const earliestFirst = (left: Live, right: Live): number =>
  oldestFirst(left, right) || revisionOf(left) - revisionOf(right);

/** A Deployment's ReplicaSets, as one reconcile has read them. */
export class ReplicaSets {
  /** The ReplicaSet that has the Deployment's current template. */
  readonly fresh: Live | undefined;
  /** Newest first, with the stable one last. */
  private readonly old: Live[];

  private constructor(
    private readonly deployment: Live,
    readonly all: Live[],
    private readonly cluster: Cluster,
  ) {
    this.fresh = all.find((set) => equal(templateOf(set), templateOf(deployment)));
    const isStable = (set: Live): number => Number(hashOf(set) === deployment.metadata.labels?.[STABLE_REVISION]);
    this.old = all
      .filter((set) => set !== this.fresh)
      .sort((left, right) => isStable(left) - isStable(right) || earliestFirst(right, left));
  }

  static async read(deployment: Live, cluster: Cluster): Promise<ReplicaSets> {
    const owned = (await selected(cluster, deployment, "ReplicaSet")).filter((set) => isControlledBy(set, deployment));
    return new ReplicaSets(deployment, owned.sort(earliestFirst), cluster);
  }

  /**
   * The new revision's hash. It is the same before its ReplicaSet exists, since we create that with our digest as hash.
   */
  get updateRevision(): string {
    return hashOf(this.fresh) ?? templateDigest(this.deployment);
  }

  get stableRevision(): string {
    return (
      this.deployment.metadata.labels?.[STABLE_REVISION] ?? hashOf(this.old.findLast(isActive)) ?? this.updateRevision
    );
  }

  templateAt(revision: string): JsonObject | undefined {
    const set = this.all.find((candidate) => hashOf(candidate) === revision);
    return set && templateOf(set);
  }

  /** Takes one step towards `limit` new pods. Returns whether it wrote. */
  async roll({ rollingUpdate, paused }: SavedStrategy, limit: number): Promise<boolean> {
    const replicas = wantedReplicas(this.deployment);
    const bounds = this.bounds(rollingUpdate);
    const rollout = { replicas, limit, ...bounds, fresh: this.fresh && sizeOf(this.fresh), old: this.old.map(sizeOf) };
    const wasScaled = this.all.some(
      (set) => isActive(set) && Number(annotationOf(set, DESIRED_REPLICAS) ?? replicas) !== replicas,
    );
    const onlyScales = paused || wasScaled;
    const sizes = onlyScales ? spread(rollout) : rollOneStep(rollout);
    const annotations = { [DESIRED_REPLICAS]: String(replicas), [MAX_REPLICAS]: String(replicas + bounds.surge) };
    if (!this.fresh && !onlyScales) {
      accepted(await this.cluster.write({ do: "create", object: this.newSet(sizes.fresh, annotations) }));
      return true;
    }
    let wrote = false;
    for (const [index, set] of [this.fresh, ...this.old].entries()) {
      const size = [sizes.fresh, ...sizes.old][index];
      if (!set || (size === wantedReplicas(set) && !(wasScaled && isActive(set)))) continue;
      if (await patchLive(this.cluster, set, { metadata: { annotations }, spec: { replicas: size } })) wrote = true;
    }
    return wrote;
  }

  /**
   * Lets a release size each ReplicaSet by itself. Even on a paused Deployment, the built-in controller empties all
   * other ReplicaSets once the new one is full and available. It recognises a full one by the `desired-replicas`
   * annotation, so that annotation is removed while several ReplicaSets have pods.
   */
  sideBySide(rollingUpdate: RollingUpdate, pods: Live[]): SideBySide {
    const replicas = wantedReplicas(this.deployment);
    const active = this.all.filter(isActive);
    const { surge, unavailable } = this.bounds(rollingUpdate);
    const resize = async (sizes: Record<string, number>): Promise<void> => {
      const wanted = (set: Live): number => sizes[hashOf(set) ?? ""] ?? wantedReplicas(set);
      const created = this.fresh ? 0 : (sizes[this.updateRevision] ?? 0);
      const isAlone = this.all.filter((set) => wanted(set) > 0).length + Math.sign(created) < 2;
      const annotations = { [DESIRED_REPLICAS]: isAlone ? String(replicas) : null };
      const kept = active.filter((set) => wanted(set) === wantedReplicas(set));
      for (const set of [...kept, ...this.all.filter((other) => wanted(other) !== wantedReplicas(other))])
        await patchLive(this.cluster, set, { metadata: { annotations }, spec: { replicas: wanted(set) } });
      if (created === 0) return;
      const object = this.newSet(created, { [MAX_REPLICAS]: String(replicas + surge) });
      accepted(await this.cluster.write({ do: "create", object }));
    };
    return {
      revisions: this.all.map((set) => ({
        name: hashOf(set) ?? "",
        set,
        pods: pods.filter((pod) => isControlledBy(pod, set)),
        replicas: wantedReplicas(set),
        available: Math.min(sizeOf(set).available, wantedReplicas(set)),
      })),
      leastAvailable: replicas - unavailable,
      isExposed: active.length > 1 && active.some((set) => annotationOf(set, DESIRED_REPLICAS) !== undefined),
      resize,
    };
  }

  /**
   * Scales the stable ReplicaSet up to use the surge. Back on `RollingUpdate`, the built-in controller gives a paused
   * Deployment's surge to its largest ReplicaSet. If that were the new one, more pods would get the new template.
   */
  async fillSurgeWithOldPods(rollingUpdate: RollingUpdate): Promise<void> {
    const stable = this.old.findLast(isActive);
    if (!stable || this.all.every((set) => set === stable || wantedReplicas(set) < wantedReplicas(stable))) return;
    const total = this.all.reduce((sum, set) => sum + wantedReplicas(set), 0);
    const room = wantedReplicas(this.deployment) + this.bounds(rollingUpdate).surge - total;
    if (room > 0) await patchLive(this.cluster, stable, { spec: { replicas: wantedReplicas(stable) + room } });
  }

  /**
   * Removes the hold's annotations that Kubernetes copied to the ReplicaSets. `kubectl rollout undo` would copy them
   * back.
   */
  async dropAnnotations(): Promise<void> {
    const annotations = Object.fromEntries(HOLD_ANNOTATIONS.map((name) => [name, null]));
    for (const set of this.all)
      if (set.metadata.annotations) await patchLive(this.cluster, set, { metadata: { annotations } });
  }

  private bounds({ maxSurge, maxUnavailable }: RollingUpdate): { surge: number; unavailable: number } {
    const replicas = wantedReplicas(this.deployment);
    const [surge, unavailable] = [scale(maxSurge, replicas), scale(maxUnavailable, replicas, Math.floor)];
    return { surge, unavailable: surge === 0 && unavailable === 0 ? 1 : Math.min(unavailable, replicas) };
  }

  private newSet(replicas: number, sizeAnnotations: Labels): Manifest {
    const { deployment } = this;
    const hash = { [TEMPLATE_HASH]: this.updateRevision };
    return {
      apiVersion: "apps/v1",
      kind: "ReplicaSet",
      metadata: {
        name: `${deployment.metadata.name.slice(0, 240)}-${this.updateRevision}`,
        namespace: deployment.metadata.namespace,
        labels: { ...templateLabels(deployment), ...hash },
        annotations: {
          ...sizeAnnotations,
          [DEPLOYMENT_REVISION]: String(Math.max(0, ...this.all.map(revisionOf)) + 1),
        },
        ownerReferences: [blockingReference(deployment)],
      },
      spec: {
        replicas,
        minReadySeconds: at(deployment, "spec", "minReadySeconds"),
        selector: mergePatch(at(deployment, "spec", "selector"), { matchLabels: hash }),
        template: mergePatch(templateOf(deployment), { metadata: { labels: hash } }),
      },
    };
  }
}
