import { annotationOf, type Live } from "../../core/objects/object.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";

/** An annotation on an autoscaler: the uids of the pods that a reconcile has chosen to evict. */
const EVICTING = "wakeline.dev/evicting";

/**
 * The pods chosen for eviction. An eviction's precondition covers only its own pod, so two instances that chose
 * different pods could spend the same budget twice. Each choice is therefore saved on the autoscaler first, and later
 * reconciles spend their budget on those pods.
 */
export class Evictions {
  private readonly chosen: Set<string>;

  constructor(
    private readonly cluster: Cluster,
    /** The autoscaler as last written. */
    public vpa: Live,
    pods: Live[],
  ) {
    const saved = new Set(annotationOf(vpa, EVICTING)?.split(","));
    this.chosen = new Set(pods.map(({ metadata }) => metadata.uid).filter((uid) => saved.has(uid)));
  }

  has(pod: Live): boolean {
    return this.chosen.has(pod.metadata.uid);
  }

  async choose(pod: Live): Promise<void> {
    this.chosen.add(pod.metadata.uid);
    await this.save();
  }

  /** Saves the choices, without the pods that no longer exist. */
  async save(): Promise<void> {
    this.vpa = await annotate(this.cluster, this.vpa, { [EVICTING]: [...this.chosen].sort().join() || null });
  }
}
