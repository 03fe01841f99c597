import { echoMark, hubNotices } from "../../controllers/fleet/confirmation.ts";
import { isPaused, PAUSED, WAKE_AT } from "../../core/objects/marks.ts";
import { annotationOf, describe, formatKey, type Key, keyOf, type Live, sameKind } from "../../core/objects/object.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { after } from "../../core/values/time.ts";
import { type Clock, systemClock } from "../../sdk/clock.ts";
import type { Cluster, Event, Failure, Outcome, Pass, Random } from "../../sdk/contract.ts";
import { accepted, failureOf, Interrupt, MOST_CONFLICTS, OutOfTime, StaleRead } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Module, SubjectWatch } from "../../sdk/module.ts";
import { readinessOf } from "../../sdk/reporting.ts";
import type { FleetFile, Member } from "../fleet-file/parse.ts";
import { createCluster, type Entry, type ExecutorOptions } from "../write/executor.ts";
import { Fence } from "../write/fence.ts";
import type { Store } from "../write/store.ts";
import { eventObject, type Findings, generationMark, statusPatch, wakeMarks } from "./bookkeeping.ts";

/** The world as a pass sees it: live clusters in a function, an in-memory one in `render`. */
export type Environment = {
  fleet: FleetFile;
  connect: (member: Member) => Store;
  now: () => Date;
  /** By default the system's timers. */
  after?: Clock["after"];
  random: Random;
  /** How long writes may go on, which must be well within the subscription's ack deadline. */
  budgetMs: number;
};

export type Task = { member: Member; module: Module; watch: SubjectWatch; key: Key; sender?: string };

export type Report = {
  outcome: "done" | "absent" | "paused" | "waiting" | "invalid" | "failed";
  writes: Entry[];
  failure?: Failure;
  notify?: Outcome["notify"];
  warnings?: string[];
};

const MOST_REPEATS = 25;
const CONFLICT_WAKE_MS = 1000;

/** One reading of the subject, the controller's work on it, and the saving of the outcome. */
class Attempt {
  private readonly fence = new Fence();
  private readonly store: Store;
  private readonly now: Date;
  private readonly held = new Set<string>();
  private wrote = false;
  /** The subject after the pass's own writes to it; `undefined` once the pass has deleted it. */
  private latest: Live | undefined;

  constructor(
    private readonly task: Task,
    private readonly environment: Environment,
    private readonly deadline: Date,
    private readonly writes: Entry[],
  ) {
    this.store = environment.connect(task.member);
    this.now = environment.now();
  }

  async run(): Promise<Omit<Report, "writes"> & { again?: boolean }> {
    const subject = await this.read();
    if (!subject) return { outcome: "absent" };
    if (isPaused(subject) || this.task.member.paused) return this.showPause(subject);
    // Before any work on a new revision, so that no crash can leave the old one confirmed.
    if (await this.mark(echoMark(subject, false))) return { outcome: "waiting", again: true };
    const outcome = await this.reconcile(subject);
    const pause = this.held.size > 0 ? `${[...this.held].sort().join(", ")} left alone: paused` : undefined;
    const { generation } = subject.metadata;
    const marks = {
      ...wakeMarks(subject, outcome, this.now),
      ...generationMark(generation, this.task.watch.reporting),
    };
    await this.save(marks, { outcome, pause, generation });
    const notify = [...(outcome.notify ?? []), ...(await this.echo(subject, outcome))];
    const lostEvents = this.wrote ? await this.emit(outcome.events ?? [], this.latest ?? subject) : [];
    const { failure, again } = outcome;
    const word = failure ? (failure.terminal ? "invalid" : "failed") : outcome.wakeAt ? "waiting" : "done";
    return { outcome: word, failure, again, notify, warnings: [...(outcome.warnings ?? []), ...lostEvents] };
  }

  /** Hands the rest of the work to a later pass. */
  async postpone(delayMs: number): Promise<void> {
    const subject = await this.read();
    if (subject && !isPaused(subject)) await this.mark({ [WAKE_AT]: after(this.now, delayMs).toISOString() });
  }

  /** Confirms a FleetRollout's revision after the status that proves it, and tells the hub of any news. */
  private async echo(subject: Live, { failure, again, rollingOut }: Outcome): Promise<NonNullable<Outcome["notify"]>> {
    if (!this.latest) return [];
    const isRolledOut = !failure && !again && !rollingOut && readinessOf(this.latest, this.task.watch.reporting).ready;
    await this.mark(echoMark(this.latest, isRolledOut));
    return this.writes.length > 0 ? hubNotices(subject, this.environment.fleet.members) : [];
  }

  private async read(): Promise<Live | undefined> {
    this.latest = await this.fence
      .track(this.store)
      .get({ ...this.task.key, version: this.task.watch.resource.version });
    return this.latest;
  }

  private async showPause(subject: Live): Promise<Omit<Report, "writes">> {
    const byAnnotation = isPaused(subject);
    // Unpausing a cluster changes no object. A wake that stays due makes the forwarder keep asking.
    const marks = byAnnotation || annotationOf(subject, WAKE_AT) ? {} : { [WAKE_AT]: this.now.toISOString() };
    const pause = byAnnotation ? `paused by the annotation ${PAUSED}` : "the cluster is paused in the fleet file";
    await this.save(marks, { outcome: {}, pause, generation: undefined });
    return { outcome: "paused" };
  }

  private async reconcile(subject: Live): Promise<Outcome> {
    const { member, module, key, sender } = this.task;
    const { fleet, connect, random } = this.environment;
    const isOverdue = (): boolean => this.environment.now() > this.deadline;
    const open = (other: Member): Cluster =>
      this.executor(other.name === member.name ? this.store : connect(other), {
        fence: this.fence,
        isOverdue,
        clusterPaused: other.paused,
      });
    const pass: Pass = {
      cluster: open(member),
      inputs: this.fence.track(this.store),
      member,
      fleet: { members: fleet.members, open, after: this.environment.after ?? systemClock.after },
      settings: member.modules[module.name] ?? {},
      now: this.now,
      deadline: this.deadline,
      random,
      sender,
    };
    try {
      const controller = (await module.controllers()).find(({ resource }) => sameKind(resource, key));
      if (!controller) throw new Error(`module ${module.name} has no controller for ${key.kind}`);
      return await controller.run(subject, pass);
    } catch (error) {
      const failure = failureOf(error);
      return { failure, events: [{ type: "Warning", reason: failure.reason, message: failure.message }] };
    }
  }

  private executor(store: Store, options: Partial<ExecutorOptions>): Cluster {
    const record = (entry: Entry): void => {
      if (entry.written.result === "paused") return void this.held.add(describe(entry.target));
      this.writes.push(entry);
      this.wrote = true;
      if (store === this.store && formatKey(keyOf(entry.target)) === formatKey(this.task.key)) {
        const { deletionTimestamp, finalizers = [] } = entry.target.metadata;
        const isGone = entry.change.do === "delete" || (deletionTimestamp !== undefined && finalizers.length === 0);
        this.latest = isGone ? undefined : entry.written.live;
      }
    };
    const manager = `wakeline-${this.task.module.name}`;
    const { revision, revisions } = this.environment.fleet;
    return createCluster(store, {
      manager,
      fleetRevision: revisions?.get(this.task.member.name) ?? revision,
      record,
      ...options,
    });
  }

  /** The wake time goes first: a crash between the two writes must not leave a status that waits for nothing. */
  private async save(marks: JsonObject, findings: Findings): Promise<void> {
    await this.mark(marks);
    if (!this.latest) return;
    const status = statusPatch(this.latest, findings, this.task.watch.reporting, this.now);
    if (Object.keys(status).length === 0) return;
    accepted(
      await this.bookkeeper().write({ do: "patch", live: this.latest, patch: { status }, subresource: "status" }),
    );
  }

  /** Returns whether there was anything to write. */
  private async mark(marks: JsonObject): Promise<boolean> {
    const live = this.latest;
    return live !== undefined && (await annotate(this.bookkeeper(), live, marks)) !== live;
  }

  /** Our own marks and the status must reach a paused subject. */
  private bookkeeper(): Cluster {
    return this.executor(this.store, { ignorePause: true });
  }

  private async emit(events: Event[], subject: Live): Promise<string[]> {
    const send = async (event: Event): Promise<string[]> => {
      const reply = await this.store.send({
        do: "create",
        object: eventObject(event, subject, this.now),
        manager: "wakeline",
      });
      return reply.ok || reply.code === 409 ? [] : [`event ${event.reason} was refused with status ${reply.code}`];
    };
    const lost = events.map((event) =>
      send(event).catch((error) => [`event ${event.reason} was lost: ${messageOf(error)}`]),
    );
    return (await Promise.all(lost)).flat();
  }

  /** Upstream's word for a status that could not be saved. */
  async reportUnsaved(error: unknown): Promise<void> {
    const message = `Failed to update status for ${JSON.stringify(this.task.key.name)}: ${messageOf(error)}`;
    if (this.latest) await this.emit([{ type: "Warning", reason: "UpdateFailed", message }], this.latest);
  }
}

/**
 * Reconciles one key until it must wait for something else.
 *
 * Throws only if the cluster cannot be reached or the outcome cannot be saved; the message must then be nacked.
 */
export async function runPass(task: Task, environment: Environment): Promise<Report> {
  const deadline = after(environment.now(), environment.budgetMs);
  const writes: Entry[] = [];
  const newAttempt = (): Attempt => new Attempt(task, environment, deadline, writes);
  let conflicts = 0;
  for (
    let repeats = 0;
    conflicts < MOST_CONFLICTS && repeats < MOST_REPEATS && environment.now() <= deadline;
    repeats++
  ) {
    const attempt = newAttempt();
    try {
      const { again, ...report } = await attempt.run();
      if (!again) return { ...report, writes };
    } catch (error) {
      if (error instanceof OutOfTime) break;
      if (error instanceof StaleRead) conflicts++;
      else {
        if (!(error instanceof Interrupt)) await attempt.reportUnsaved(error);
        throw error;
      }
    }
  }
  await newAttempt().postpone(conflicts < MOST_CONFLICTS ? 0 : CONFLICT_WAKE_MS);
  return { outcome: "waiting", writes };
}
