import { annotationOf, type Live } from "../../core/objects/object.ts";
import { PENDING, progressing } from "../../core/objects/readiness.ts";
import { podsReadiness } from "../../core/objects/workload.ts";
import { type Closure, closureOf } from "../../core/values/windows.ts";
import type { Event, Pass } from "../../sdk/contract.ts";
import { accepted, OutOfTime, unlessForbidden } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { hasStoppedAt, isHeldByRelease } from "../releases/names.ts";
import { Budgets } from "./budgets.ts";
import { isReload, keepsFleetWindows } from "./causes.ts";
import { hasBeenRolled, type Obstacle, obstacleOf } from "./eligibility.ts";
import { restartPatch, SUSPENDED, SUSPENDED_WORDS } from "./names.ts";
import { haltAtFailure, hindered, isOpen, isQueued, isRolling, observe } from "./progress.ts";
import { namespacesOf, ownWindows, picks, type RestartSpec, type WorkloadEntry } from "./schema.ts";
import { describeWorkload, isWithinReach, namespaceTest } from "./selection.ts";
import { commonNamespace, Workloads } from "./workloads.ts";

/** Why a workload may not begin now. `wakeline restart --dry-run` asks the same. */
export async function hindrance(
  workload: Live | undefined,
  spec: RestartSpec,
  budgets: Budgets,
  closure: Closure | undefined,
): Promise<Obstacle | undefined> {
  const obstacle = obstacleOf(workload);
  // A workload that was named but is missing counts as left out, since its name is most likely misspelt.
  if (!workload)
    return obstacle && { ...obstacle, isLeftOut: spec.workloads && !namespacesOf(spec) ? true : undefined };
  if (obstacle?.state === "Skipped") return obstacle;
  if (closure) return { state: "Waiting", message: closure.message };
  return obstacle ?? budgets.objection(workload);
}

/** The suspension or closed window that keeps any further workload of the Restart from beginning. */
export function closureFor(restart: Live, spec: RestartSpec, { fleet, member, now }: Pass): Closure | undefined {
  if (annotationOf(restart, SUSPENDED)) return { message: SUSPENDED_WORDS, until: undefined, isFreeze: false };
  return closureOf([ownWindows(spec), keepsFleetWindows(restart) ? fleet.settings.windows : []], member, now);
}

const NOT_SELECTED = { state: "Skipped", message: "the spec does not select it" } as const;

/**
 * Advances a Restart's workloads in one reconcile. It reads only those that are rolling and those that are next.
 *
 * Starting a workload takes two reconciles. The first saves it as `Starting`. That write checks the Restart's version,
 * so racing instances cannot exceed `maxConcurrent` between them. The second claims the workload's budgets and changes
 * its template.
 */
export class Turns {
  entries: WorkloadEntry[];
  readonly events: Event[] = [];
  waitsForBudget = false;
  /** The reconcile ran out of time before it had handled all workloads. */
  isCutShort = false;
  private readonly namespace: string;
  private readonly workloads: Workloads;
  private budgetsRead: Promise<Budgets> | undefined;
  private namespacesRead: Promise<(namespace: string) => boolean> | undefined;

  constructor(
    private readonly restart: Live,
    private readonly spec: RestartSpec,
    private readonly restartedAt: string,
    private readonly before: WorkloadEntry[],
    private readonly closure: Closure | undefined,
    private readonly pass: Pass,
  ) {
    this.namespace = restart.metadata.namespace ?? "";
    // Check the entries against the spec. They come from the status, which must not decide what may be read or rolled.
    this.entries = before.map((entry) =>
      isOpen(entry) && !isWithinReach(spec, this.namespace, entry) ? { ...entry, ...NOT_SELECTED } : entry,
    );
    this.workloads = new Workloads(pass.cluster, this.entries.filter(isOpen));
  }

  async take(): Promise<void> {
    const observed = await inParallel(this.entries, async (entry) => (isRolling(entry) ? this.observed(entry) : entry));
    this.entries = haltAtFailure(observed, this.spec);
    let rolling = this.entries.filter(isRolling).length;
    const budgetsInUse = new Set<string>();
    const hasRoom = (): boolean => rolling < (this.spec.maxConcurrent ?? 1);
    if (hasRoom() && this.entries.some(isQueued))
      for (const entry of this.entries.filter(isRolling))
        for (const id of await this.budgetsOf(entry)) budgetsInUse.add(id);

    for (const [index, entry] of this.entries.entries()) {
      if (entry.state !== "Starting" && !(isQueued(entry) && hasRoom())) {
        // Reset its waiting time. It is not checked while others roll, so that time must not count towards its timeout.
        if (entry.state === "Waiting" && entry.waitingSince)
          this.entries[index] = { ...entry, waitingSince: undefined };
        continue;
      }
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
    // A workload that failed keeps its claim on the budgets. The claim expires when its rollout ends.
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
    const obstacle = await hindrance(workload, this.spec, budgets, this.closure);
    this.waitsForBudget ||= obstacle?.byBudget === true;
    const sharesBudget = (await this.budgetsOf(entry)).some((id) => budgetsInUse.has(id));
    // A Reload's Restart has no timeout here. The Reload withdraws it if it cannot begin, and keeps the change pending.
    const isTimed = !this.closure && !isReload(this.restart) && !(obstacle?.byBudget && sharesBudget);
    if (obstacle) return hindered(entry, obstacle, this.spec, { isTimed, now });
    if (workload && entry.state === "Starting") {
      await budgets.claim(workload);
      accepted(await cluster.write({ do: "patch", live: workload, patch: restartPatch(this.restartedAt) }));
      this.events.push({ type: "Normal", reason: "Restarting", message: `Restarting ${describeWorkload(entry)}` });
      return { ...entry, state: "Restarting", startTime: now.toISOString() };
    }
    const wasBroken = (workload && podsReadiness(workload).state !== "ready") || undefined;
    const free = { ...entry, waitingSince: undefined };
    return sharesBudget ? free : { ...free, state: "Starting", message: undefined, wasBroken };
  }

  private async observed(entry: WorkloadEntry): Promise<WorkloadEntry> {
    const { cluster, readinessOf, now } = this.pass;
    const workload = await this.workloads.get(entry);
    const key = workload && isHeldByRelease(workload) ? readinessOf(workload).see : undefined;
    const isOurs = key && workload && (entry.state === "Restarting" || hasBeenRolled(workload, this.restartedAt));
    const live = isOurs ? await unlessForbidden(cluster.get(key)) : undefined;
    // Right after a new template, a release still shows its result for the previous one, so treat it as pending.
    const readiness = live && workload && (hasStoppedAt(live, workload) ? readinessOf(live) : progressing(PENDING, ""));
    return observe(
      entry,
      { workload, release: key && { name: key.name, readiness } },
      this.spec,
      this.restartedAt,
      now,
    );
  }

  private async isSelected(workload: Live): Promise<boolean> {
    this.namespacesRead ??= namespaceTest(this.pass.cluster, this.spec, this.namespace);
    return picks(this.spec, workload) && (await this.namespacesRead)(workload.metadata.namespace ?? "");
  }

  private budgets(): Promise<Budgets> {
    const { name, uid } = this.restart.metadata;
    const where = namespacesOf(this.spec) ? commonNamespace(this.before) : this.namespace;
    this.budgetsRead ??= Budgets.read(this.pass.cluster, { namespace: this.namespace, name, uid }, where);
    return this.budgetsRead;
  }

  private async budgetsOf(entry: WorkloadEntry): Promise<string[]> {
    const workload = await this.workloads.get(entry);
    return workload ? (await this.budgets()).over(workload).map(({ metadata }) => metadata.uid) : [];
  }
}
