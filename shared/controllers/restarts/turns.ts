import type { Live } from "../../core/objects/object.ts";
import { timestamp } from "../../core/values/time.ts";
import type { Event, Pass } from "../../sdk/contract.ts";
import { accepted, OutOfTime } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { Budgets } from "./budgets.ts";
import { type Obstacle, obstacleOf } from "./eligibility.ts";
import { restartPatch } from "./names.ts";
import { haltAtFailure, isOpen, isQueued, isRolling, observe } from "./progress.ts";
import type { RestartSpec, WorkloadEntry } from "./schema.ts";
import { openingOf, picks } from "./schema.ts";
import { describeWorkload, isWithinReach, selectNamespaces } from "./selection.ts";
import { commonNamespace, Workloads } from "./workloads.ts";

/** Why a workload may not begin now. `wakeline restart --dry-run` asks the same. */
export async function hindrance(
  workload: Live | undefined,
  spec: RestartSpec,
  budgets: Budgets,
  now: Date,
): Promise<Obstacle | undefined> {
  const obstacle = obstacleOf(workload);
  if (obstacle || !workload) return obstacle;
  const opening = openingOf(spec, now);
  if (!opening || opening > now)
    return { state: "Waiting", message: `the next window opens ${opening ? `at ${timestamp(opening)}` : "never"}` };
  const message = await budgets.objection(workload);
  return message ? { state: "Waiting", message, byBudget: true } : undefined;
}

const NOT_SELECTED = { state: "Skipped", message: "the spec does not select it" } as const;

/**
 * One pass over a Restart's workloads. It reads only those that roll and those whose turn has come.
 *
 * A workload takes its turn in two passes. The first saves it as `Starting`, and since that write is fenced, racing
 * instances cannot exceed `maxConcurrent` between them. The second claims its budgets and changes its template.
 */
export class Turns {
  entries: WorkloadEntry[];
  readonly events: Event[] = [];
  waitsForBudget = false;
  /** The pass has used its time, and some workloads have not had their turn. */
  isCutShort = false;
  private readonly namespace: string;
  private readonly workloads: Workloads;
  private budgetsRead: Promise<Budgets> | undefined;
  private namespacesRead: Promise<string[]> | undefined;

  constructor(
    private readonly restart: Live,
    private readonly spec: RestartSpec,
    private readonly restartedAt: string,
    private readonly before: WorkloadEntry[],
    private readonly pass: Pass,
  ) {
    this.namespace = restart.metadata.namespace ?? "";
    // The entries come from the status, which is no authority on what may be read or rolled.
    this.entries = before.map((entry) =>
      isOpen(entry) && !isWithinReach(spec, this.namespace, entry) ? { ...entry, ...NOT_SELECTED } : entry,
    );
    this.workloads = new Workloads(pass.cluster, this.entries.filter(isOpen));
  }

  async take(): Promise<void> {
    const observed = await inParallel(this.entries, async (entry) => (isRolling(entry) ? this.observed(entry) : entry));
    this.entries = haltAtFailure(observed);
    let rolling = this.entries.filter(isRolling).length;
    const budgetsInUse = new Set<string>();
    const hasRoom = (): boolean => rolling < (this.spec.maxConcurrent ?? 1);
    if (hasRoom() && this.entries.some(isQueued))
      for (const entry of this.entries.filter(isRolling))
        for (const id of await this.budgetsOf(entry)) budgetsInUse.add(id);

    for (const [index, entry] of this.entries.entries()) {
      if (entry.state !== "Starting" && !(isQueued(entry) && hasRoom())) continue;
      const next = await this.turnOf(await this.observed(entry), budgetsInUse).catch((error) => {
        if (!(error instanceof OutOfTime)) throw error;
      });
      if (!next) {
        this.isCutShort = true;
        return;
      }
      rolling += Number(isRolling(next)) - Number(isRolling(entry));
      if (isRolling(next)) for (const id of await this.budgetsOf(next)) budgetsInUse.add(id);
      this.entries[index] = next;
    }
    // A workload that failed keeps its claim, which lapses when its rollout ends.
    const holdsClaims = (entry: WorkloadEntry): boolean => isRolling(entry) || entry.state === "Failed";
    const hasLetGo = this.entries.some(
      (entry, index) => !holdsClaims(entry) && this.before[index]?.state !== entry.state,
    );
    if (hasLetGo || this.budgetsRead) await (await this.budgets()).releaseExcept(this.entries.filter(holdsClaims));
  }

  private async turnOf(entry: WorkloadEntry, budgetsInUse: Set<string>): Promise<WorkloadEntry> {
    if (entry.state !== "Starting" && !isQueued(entry)) return entry;
    const { cluster, now } = this.pass;
    const [workload, budgets] = await Promise.all([this.workloads.get(entry), this.budgets()]);
    if (workload && !(await this.isSelected(workload))) return { ...entry, ...NOT_SELECTED };
    const obstacle = await hindrance(workload, this.spec, budgets, now);
    this.waitsForBudget ||= obstacle?.byBudget === true;
    if (obstacle) return { ...entry, state: obstacle.state, message: obstacle.message };
    if (workload && entry.state === "Starting") {
      await budgets.claim(workload);
      accepted(await cluster.write({ do: "patch", live: workload, patch: restartPatch(this.restartedAt) }));
      this.events.push({ type: "Normal", reason: "Restarting", message: `Restarting ${describeWorkload(entry)}` });
      return { ...entry, state: "Restarting", startTime: now.toISOString() };
    }
    const sharesBudget = (await this.budgetsOf(entry)).some((id) => budgetsInUse.has(id));
    return sharesBudget ? entry : { ...entry, state: "Starting", message: undefined };
  }

  private async observed(entry: WorkloadEntry): Promise<WorkloadEntry> {
    return observe(entry, await this.workloads.get(entry), this.spec, this.restartedAt, this.pass.now);
  }

  private async isSelected(workload: Live): Promise<boolean> {
    this.namespacesRead ??= selectNamespaces(this.pass.cluster, this.spec, this.namespace);
    return picks(this.spec, workload) && (await this.namespacesRead).includes(workload.metadata.namespace ?? "");
  }

  private budgets(): Promise<Budgets> {
    const { name, uid } = this.restart.metadata;
    const where = this.spec.namespaceSelector ? commonNamespace(this.before) : this.namespace;
    this.budgetsRead ??= Budgets.read(this.pass.cluster, { namespace: this.namespace, name, uid }, where);
    return this.budgetsRead;
  }

  private async budgetsOf(entry: WorkloadEntry): Promise<string[]> {
    const workload = await this.workloads.get(entry);
    return workload ? (await this.budgets()).over(workload).map(({ metadata }) => metadata.uid) : [];
  }
}
