import { isPaused, PAUSED, WAKE_AT } from "../../core/objects/marks.ts";
import { annotationOf, describe, formatKey, type Key, keyOf, type Live } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { after } from "../../core/values/time.ts";
import { type Clock, systemClock } from "../../sdk/clock.ts";
import type { Cluster, Event, Failure, Notice, Outcome, Pass, Random } from "../../sdk/contract.ts";
import { accepted, failureOf, Interrupt, MOST_CONFLICTS, OutOfTime, StaleRead } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Handled, Hooks, Module } from "../../sdk/module.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import type { Binding } from "../catalog.ts";
import type { FleetFile } from "../fleet-file/parse.ts";
import { createCluster, type ExecutorOptions, type Write } from "../write/executor.ts";
import { Fence } from "../write/fence.ts";
import type { Store } from "../write/store.ts";
import { eventObject, eventsOf, type Findings, generationMark, statusPatch, wakeMarks } from "./saving.ts";

/** The world as a pass sees it: live clusters in a function, an in-memory one in `render`. */
export type Environment = {
  /** All of them, whether or not they are on in a cluster. */
  modules: readonly Module[];
  fleet: FleetFile;
  connect: (member: Member) => Store;
  now: () => Date;
  /** By default the system's timers. */
  after?: Clock["after"];
  random: Random;
  /** How long writes may go on, which must be well within the subscription's ack deadline. */
  budgetMs: number;
};

export type Task = { member: Member; binding: Binding; key: Key; sender?: string };

export type Report = {
  outcome: "done" | "absent" | "paused" | "waiting" | "invalid" | "failed";
  writes: Write[];
  failure?: Failure;
  notices?: Notice[];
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
  private readonly readinessOf: Pass["readinessOf"];
  private wrote = false;
  /** The subject after the pass's own writes to it; `undefined` once the pass has deleted it. */
  private latest: Live | undefined;

  constructor(
    private readonly task: Task,
    private readonly environment: Environment,
    private readonly deadline: Date,
    private readonly writes: Write[],
  ) {
    this.store = environment.connect(task.member);
    this.now = environment.now();
    this.readinessOf = readinessRegistry(environment.modules);
  }

  async run(): Promise<Omit<Report, "writes"> & { again?: boolean }> {
    const { binding } = this.task;
    const subject = await this.read();
    if (!subject) return { outcome: "absent" };
    if (!selects(binding.controller.for.selector ?? {}, subject.metadata.labels)) {
      await this.mark(wakeMarks(subject, {}, binding, this.now));
      return { outcome: "absent" };
    }
    if (isPaused(subject) || this.task.member.paused) return this.showPause(subject);
    const opening = this.hooks().flatMap(({ beforePass }) => Object.entries(beforePass?.(subject) ?? {}));
    if (await this.mark(Object.fromEntries(opening))) return { outcome: "waiting", again: true };
    const outcome = await this.reconcile(subject);
    const pause = this.held.size > 0 ? `${[...this.held].sort().join(", ")} left alone: paused` : undefined;
    const { generation } = subject.metadata;
    const marks = {
      ...wakeMarks(subject, outcome, binding, this.now),
      ...generationMark(generation, binding.reporting),
    };
    await this.save(marks, { outcome, pause, generation });
    const notices = await this.afterPass(outcome);
    const lostEvents = this.wrote ? await this.emit(eventsOf(outcome), this.latest ?? subject) : [];
    const { failure, again } = outcome;
    const word = failure ? (failure.terminal ? "invalid" : "failed") : outcome.wakeAt ? "waiting" : "done";
    return { outcome: word, failure, again, notices, warnings: [...(outcome.warnings ?? []), ...lostEvents] };
  }

  /** Hands the rest of the work to a later pass. */
  async postpone(delayMs: number): Promise<void> {
    const subject = await this.read();
    if (!subject || isPaused(subject)) return;
    await this.mark({ [this.task.binding.markOf(WAKE_AT)]: after(this.now, delayMs).toISOString() });
  }

  private hooks(): readonly Hooks[] {
    return this.task.binding.isPrimary ? this.environment.modules : [];
  }

  /** Runs once the status is saved, so that whatever a hook records is already true. */
  private async afterPass({ failure, again, unsettled, reported = [] }: Outcome): Promise<Notice[]> {
    const isReady = (live: Live): boolean => this.readinessOf(live).state === "ready";
    const handled: Handled[] = reported.map(({ live, hasNews }) => ({ live, hasNews, isSettled: isReady(live) }));
    if (this.latest) {
      const isSettled = !failure && !again && !unsettled && isReady(this.latest);
      handled.push({ live: this.latest, isSettled, hasNews: this.writes.length > 0 });
    }
    const notices: Notice[] = [];
    for (const object of handled) {
      for (const { afterPass } of this.hooks()) {
        const result = afterPass?.(object, this.environment.fleet.members);
        if (!result) continue;
        object.live = await annotate(this.executor(this.store, {}), object.live, result.annotations);
        notices.push(...result.notices);
      }
    }
    return notices;
  }

  private async read(): Promise<Live | undefined> {
    this.latest = await this.fence
      .track(this.store)
      .get({ ...this.task.key, version: this.task.binding.controller.for.resource.version });
    return this.latest;
  }

  private async showPause(subject: Live): Promise<Omit<Report, "writes">> {
    const byAnnotation = isPaused(subject);
    // Unpausing a cluster changes no object, so no event would follow. A wake time that stays due is published again.
    const wakeAt = this.task.binding.markOf(WAKE_AT);
    const marks = byAnnotation || annotationOf(subject, wakeAt) ? {} : { [wakeAt]: this.now.toISOString() };
    const pause = byAnnotation ? `paused by the annotation ${PAUSED}` : "the cluster is paused in the fleet file";
    await this.save(marks, { outcome: undefined, pause, generation: undefined });
    return { outcome: "paused" };
  }

  private async reconcile(subject: Live): Promise<Outcome> {
    const { member, binding, sender } = this.task;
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
      settings: member.modules[binding.module.name] ?? {},
      now: this.now,
      deadline: this.deadline,
      random,
      readinessOf: this.readinessOf,
      sender,
    };
    try {
      return await (await binding.controller.load())(subject, pass);
    } catch (error) {
      return { failure: failureOf(error) };
    }
  }

  private executor(store: Store, options: Partial<ExecutorOptions>): Cluster {
    const record = (entry: Write): void => {
      if (entry.written.result === "paused") return void this.held.add(describe(entry.target));
      this.writes.push(entry);
      this.wrote = true;
      if (store === this.store && formatKey(keyOf(entry.target)) === formatKey(this.task.key)) {
        const { deletionTimestamp, finalizers = [] } = entry.target.metadata;
        const isGone = entry.change.do === "delete" || (deletionTimestamp !== undefined && finalizers.length === 0);
        this.latest = isGone ? undefined : entry.written.live;
      }
    };
    const { manager, controller } = this.task.binding;
    const { revision, revisions } = this.environment.fleet;
    return createCluster(store, {
      manager,
      hasOwnMark: !controller.plainMarks,
      hooks: this.environment.modules,
      fleetRevision: revisions?.get(this.task.member.name) ?? revision,
      record,
      ...options,
    });
  }

  /** The wake time goes first: a crash between the two writes must not leave a status that waits for nothing. */
  private async save(marks: JsonObject, findings: Findings): Promise<void> {
    await this.mark(marks);
    if (!this.latest) return;
    const status = statusPatch(this.latest, findings, this.task.binding.reporting, this.now);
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

  /** Records that the status could not be saved, in the words that upstream's controllers use. */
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
  const writes: Write[] = [];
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
