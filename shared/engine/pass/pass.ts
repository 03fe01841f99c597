import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { annotationOf, type Live } from "../../core/objects/object.ts";
import { isPaused, PAUSED, RECORD, WAKE_AT } from "../../core/objects/well-known.ts";
import { after } from "../../core/values/time.ts";
import { systemClock } from "../../sdk/clock.ts";
import type { Cluster, Outcome, Pass } from "../../sdk/contract.ts";
import { failureOf, Interrupt, MOST_CONFLICTS, OutOfTime, StaleRead } from "../../sdk/failures.ts";
import { NO_FLEET_SETTINGS } from "../../sdk/fleet-settings.ts";
import type { Member } from "../../sdk/member.ts";
import { isSubjectOf, modulesOf, ownerRegistry } from "../../sdk/module.ts";
import { failureAnnotation } from "../../sdk/recorded-failures.ts";
import { answerRefresh } from "../../sdk/refresh.ts";
import { revisionFor } from "../fleet-file/parse.ts";
import { Brake } from "../write/brake.ts";
import type { Write } from "../write/executor.ts";
import { Deadline } from "./deadline.ts";
import type { Environment, Report, Task } from "./environment.ts";
import { letGo, mustLetGo } from "./namespace-deletion.ts";
import { noRenderer, offline } from "./offline.ts";
import { eventsOf, generationAnnotation, isFinal, OUT_OF_TIME, requeueAnnotations, withContest } from "./saving.ts";
import { SubjectWriter } from "./subject-writer.ts";

const REPAIRS = ownAnnotation(RECORD, "repairs");

const MOST_REPEATS = 25;
const CONFLICT_WAKE_MS = 1000;

/** One attempt at a reconcile: read the subject, run the controller, save the outcome. */
class Attempt {
  readonly writer: SubjectWriter;

  constructor(
    private readonly task: Task,
    private readonly environment: Environment,
    private readonly deadline: Deadline,
    writes: Write[],
  ) {
    this.writer = new SubjectWriter(task, environment, writes);
  }

  async run(): Promise<Omit<Report, "writes"> & { again?: boolean }> {
    const { binding } = this.task;
    const subject = await this.writer.read();
    if (!subject) return { outcome: "absent" };
    if (!isSubjectOf(binding.controller, subject)) {
      await this.writer.annotate(requeueAnnotations(subject, {}, binding, this.writer.now));
      return { outcome: "absent" };
    }
    const isStopped = isPaused(subject) || this.task.member.paused;
    if (await mustLetGo(subject, this.writer))
      return letGo(this.writer, isStopped ? {} : await this.reconcile(subject));
    if (isStopped) return this.showPause(subject);
    const repairs = binding.annotationNameOf(REPAIRS);
    const brake = new Brake(
      annotationOf(subject, repairs),
      this.writer.now,
      this.writer.readinessOf(subject).state === "ready",
    );
    const reconciled = await this.reconcile(subject, this.environment.isRehearsal ? undefined : brake);
    if (reconciled.postponeTo) {
      await this.writer.annotate({ [binding.annotationNameOf(WAKE_AT)]: reconciled.postponeTo.toISOString() });
      return { outcome: "waiting" };
    }
    const contest = brake.contest();
    const outcome = withContest(reconciled, contest);
    const pause =
      this.writer.held.size > 0 ? `${[...this.writer.held].sort().join(", ")} left alone: paused` : undefined;
    // If the deadline stopped the controller, keep the old observed generation: the status still describes that one.
    const generation = reconciled === OUT_OF_TIME ? undefined : subject.metadata.generation;
    const { name, recordsFailure } = binding.controller;
    const annotations = {
      ...outcome.annotations,
      ...requeueAnnotations(subject, outcome, binding, this.writer.now),
      ...generationAnnotation(generation, binding.reporting),
      ...(recordsFailure &&
        !outcome.unfinished &&
        !this.environment.isRehearsal &&
        failureAnnotation(name, outcome.failure)),
      [repairs]: brake.record(),
    };
    await this.writer.save(annotations, { outcome, pause, contest: contest?.message, generation });
    if (binding.isPrimary && this.writer.latest && isFinal(outcome))
      await answerRefresh(this.writer.executor(this.writer.store, {}), this.writer.latest);
    const lostEvents = this.writer.wrote
      ? await this.writer.emit(eventsOf(outcome), this.writer.latest ?? subject)
      : [];
    const { again, unfinished } = outcome;
    const failure = outcome.failure?.isResult ? undefined : outcome.failure;
    if (unfinished) return { outcome: "waiting", warnings: lostEvents };
    const word = failure ? (failure.terminal ? "invalid" : "failed") : outcome.wakeAt ? "waiting" : "done";
    return { outcome: word, failure, again, warnings: [...(outcome.warnings ?? []), ...lostEvents] };
  }

  /** Requeues the subject, leaving the remaining work to a later reconcile. */
  async postpone(delayMs: number): Promise<void> {
    const subject = await this.writer.read();
    if (!subject || isPaused(subject)) return;
    await this.writer.annotate({
      [this.task.binding.annotationNameOf(WAKE_AT)]: after(this.writer.now, delayMs).toISOString(),
    });
  }

  private async showPause(subject: Live): Promise<Omit<Report, "writes">> {
    const byAnnotation = isPaused(subject);
    // Store a requeue time if the cluster is paused, since unpausing it changes no object and causes no event. The
    // forwarder keeps publishing a subject whose requeue time has passed.
    const wakeAt = this.task.binding.annotationNameOf(WAKE_AT);
    const annotations =
      byAnnotation || annotationOf(subject, wakeAt) ? {} : { [wakeAt]: this.writer.now.toISOString() };
    const pause = byAnnotation ? `paused by the annotation ${PAUSED}` : "the cluster is paused in the fleet file";
    await this.writer.save(annotations, { outcome: undefined, pause, generation: undefined });
    return { outcome: "paused" };
  }

  private async reconcile(subject: Live, brake?: Brake): Promise<Outcome> {
    const { member, binding, sender } = this.task;
    const { fleet, random } = this.environment;
    const open = (other: Member): Cluster =>
      this.writer.executor(other.name === member.name ? this.writer.store : this.writer.connect(other), {
        fence: this.writer.fence,
        isOverdue: this.deadline.isOverdue,
        brake: other.name === member.name ? brake : brake?.within(other.name),
        clusterPaused: other.paused,
      });
    const pass: Pass = {
      cluster: open(member),
      inputs: this.writer.fence.track(this.writer.store),
      member,
      fleet: {
        members: fleet.members,
        settings: fleet.settings ?? NO_FLEET_SETTINGS,
        revisionOf: (other) => revisionFor(fleet, other),
        open,
        after: this.environment.after ?? systemClock.after,
      },
      outside: this.environment.outside ?? offline,
      renderer: this.environment.renderer ?? noRenderer,
      settings: member.modules[binding.module.name] ?? {},
      now: this.writer.now,
      deadline: this.deadline.at,
      budgetUsed: this.deadline.used,
      isRehearsal: this.environment.isRehearsal ?? false,
      modules: modulesOf(member, this.environment.modules),
      ownerOf: ownerRegistry(this.environment.modules),
      random,
      readinessOf: this.writer.readinessOf,
      sender,
    };
    try {
      return await (await binding.controller.load())(subject, pass);
    } catch (error) {
      return error instanceof OutOfTime ? OUT_OF_TIME : { failure: failureOf(error) };
    }
  }
}

/**
 * Reconciles one key until it must wait for something else.
 *
 * Throws only if the cluster cannot be reached or the outcome cannot be saved; the message must then be nacked.
 */
export async function runPass(task: Task, environment: Environment): Promise<Report> {
  const deadline = new Deadline(environment.now, environment.budgetMs);
  const writes: Write[] = [];
  const newAttempt = (): Attempt => new Attempt(task, environment, deadline, writes);
  let conflicts = 0;
  for (let repeats = 0; conflicts < MOST_CONFLICTS && repeats < MOST_REPEATS && deadline.used() <= 1; repeats++) {
    const attempt = newAttempt();
    try {
      const { again, ...report } = await attempt.run();
      if (!again) return { ...report, writes };
    } catch (error) {
      if (error instanceof StaleRead) conflicts++;
      else {
        if (!(error instanceof Interrupt)) await attempt.writer.reportUnsaved(error);
        throw error;
      }
    }
  }
  await newAttempt().postpone(conflicts < MOST_CONFLICTS ? 0 : CONFLICT_WAKE_MS);
  return { outcome: "waiting", writes };
}
