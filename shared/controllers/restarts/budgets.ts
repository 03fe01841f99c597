import * as z from "zod";
import { keyFor, type Live } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { kinds } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { podSelector, templateLabels } from "../../core/objects/workload.ts";
import { listAt, textAt } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { isHeldByRelease } from "../releases/names.ts";
import { hasReadyPods, isMidRollout, isViolated, type Obstacle } from "./eligibility.ts";
import { BUDGET_CLAIM, RESTART } from "./names.ts";
import { lackOfRoom } from "./room.ts";
import { kindSchema } from "./schema.ts";
import { describeWorkload, type WorkloadName, workloadKey } from "./selection.ts";

const claimSchema = z.object({
  restart: z.object({ namespace: z.string(), name: z.string(), uid: z.string() }),
  workload: z.object({ kind: kindSchema, name: z.string() }),
});
type Claim = z.infer<typeof claimSchema>;

/**
 * The workload that holds a claim. `uid` is set if only its ongoing rollout keeps the claim alive. Such a claim does
 * not block that same workload.
 */
type Claimant = WorkloadName & { uid?: string };

const claimOf = (budget: Live): Claim | undefined => jsonAnnotation(claimSchema, budget, BUDGET_CLAIM);

/**
 * The PodDisruptionBudgets of the namespaces that a Restart acts in, and its claims on them. A claim is an annotation
 * on a budget that names the one workload under it that may roll.
 */
export class Budgets {
  /** Caches who holds each budget's claim, since many workloads may wait under one budget. */
  private readonly claimants = new Map<Live, Promise<Claimant | undefined>>();

  private constructor(
    private readonly cluster: Cluster,
    private readonly restart: Claim["restart"],
    private readonly all: Live[],
  ) {}

  /** Without a `namespace`, it reads the budgets of all namespaces. */
  static async read(cluster: Cluster, restart: Claim["restart"], namespace: string | undefined): Promise<Budgets> {
    return new Budgets(cluster, restart, await cluster.list({ ...kinds.PodDisruptionBudget, namespace }));
  }

  /** The budgets that cover the workload. They are in name order, so that two Restarts claim them in the same order. */
  over(workload: Live): Live[] {
    return this.all.filter((budget) => {
      const selector = podSelector(budget);
      return (
        budget.metadata.namespace === workload.metadata.namespace &&
        selector &&
        selects(selector, templateLabels(workload))
      );
    });
  }

  /** Why the budgets do not let this workload begin. */
  async objection(workload: Live): Promise<Obstacle | undefined> {
    const wait = (message: string): Obstacle => ({ state: "Waiting", message, byBudget: true });
    for (const budget of this.over(workload)) {
      const name = `PodDisruptionBudget ${budget.metadata.name}`;
      if (this.isOurs(budget, workload)) continue;
      if (isPaused(budget)) return wait(`${name} is paused, so it cannot be claimed`);
      if (!this.claimants.has(budget)) this.claimants.set(budget, this.claimant(budget));
      const rival = await this.claimants.get(budget);
      if (rival && rival.uid !== workload.metadata.uid)
        return wait(`${describeWorkload(rival)} is rolling under ${name}`);
      if (isViolated(budget) && hasReadyPods(workload)) return wait(`${name} is violated`);
      const lack = lackOfRoom(workload, budget);
      if (lack)
        return lack.isLasting ? { state: "Skipped", message: lack.message, isLeftOut: true } : wait(lack.message);
    }
    return undefined;
  }

  /**
   * Claims the workload's budgets. The write requires the version that `objection` read, so of two racing Restarts one
   * loses.
   */
  async claim(workload: Live): Promise<void> {
    const claim = JSON.stringify({
      restart: this.restart,
      workload: { kind: workload.kind, name: workload.metadata.name },
    });
    for (const budget of this.over(workload)) await this.setClaim(budget, claim);
  }

  /** Gives up our claims for all workloads but these. */
  async releaseExcept(rolling: WorkloadName[]): Promise<void> {
    const kept = new Set(rolling.map(describeWorkload));
    for (const budget of this.all) {
      const claim = claimOf(budget);
      const isKept =
        claim && kept.has(describeWorkload({ ...claim.workload, namespace: budget.metadata.namespace ?? "" }));
      if (claim?.restart.uid === this.restart.uid && !isKept) await this.setClaim(budget, null);
    }
  }

  private isOurs(budget: Live, { kind, metadata }: Live): boolean {
    const claim = claimOf(budget);
    return (
      claim?.restart.uid === this.restart.uid && claim.workload.kind === kind && claim.workload.name === metadata.name
    );
  }

  /**
   * Who holds the budget's claim. A claim expires once its Restart is done with the workload or gone, and the rollout
   * ends.
   */
  private async claimant(budget: Live): Promise<Claimant | undefined> {
    const claim = claimOf(budget);
    if (!claim) return undefined;
    const target = { ...claim.workload, namespace: budget.metadata.namespace ?? "" };
    // Read the Restart before the workload. A Restart finishes with a workload only after it has changed that workload.
    const holder = await this.cluster.get(keyFor(RESTART, claim.restart.namespace, claim.restart.name));
    const entry = listAt(holder, "status", "workloads").find((item) =>
      Object.entries(target).every(([field, value]) => textAt(item, field) === value),
    );
    if (holder?.metadata.uid === claim.restart.uid && ["Starting", "Restarting"].includes(textAt(entry, "state") ?? ""))
      return target;
    const workload = await this.cluster.get(workloadKey(target));
    return workload && (isMidRollout(workload) || isHeldByRelease(workload))
      ? { ...target, uid: workload.metadata.uid }
      : undefined;
  }

  private async setClaim(budget: Live, claim: string | null): Promise<void> {
    this.all[this.all.indexOf(budget)] = await annotate(this.cluster, budget, { [BUDGET_CLAIM]: claim });
  }
}
