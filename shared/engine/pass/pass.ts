import { ownMark } from "../../core/objects/bookkeeping.ts";
import { FAILING_SINCE, isPaused, PAUSED, RECORD, WAKE_AT } from "../../core/objects/marks.ts";
import {
  annotationOf,
  describe,
  formatKey,
  type Key,
  keyFor,
  keyOf,
  type Live,
  patched,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { type Clock, systemClock } from "../../sdk/clock.ts";
import type { Cluster, Event, Failure, Notice, Outcome, Pass, Random } from "../../sdk/contract.ts";
import { accepted, failureOf, Interrupt, MOST_CONFLICTS, OutOfTime, StaleRead } from "../../sdk/failures.ts";
import { NO_FLEET_SETTINGS } from "../../sdk/fleet-settings.ts";
import type { Member } from "../../sdk/member.ts";
import { annotate, setFinalizer } from "../../sdk/metadata-writes.ts";
import { type Handled, type Hooks, isSubjectOf, type Module, ownerRegistry } from "../../sdk/module.ts";
import type { Outside } from "../../sdk/outside.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import type { Binding } from "../catalog.ts";
import type { FleetFile } from "../fleet-file/parse.ts";
import type { Log } from "../log.ts";
import { type Announcement, announce } from "../notify/announce.ts";
import { Brake } from "../write/brake.ts";
import { createCluster, type ExecutorOptions, type Write } from "../write/executor.ts";
import { Fence } from "../write/fence.ts";
import type { Store } from "../write/store.ts";
import { Deadline } from "./deadline.ts";
import { offline } from "./offline.ts";
import {
  eventObject,
  eventsOf,
  type Findings,
  generationMark,
  OUT_OF_TIME,
  statusPatch,
  wakeMarks,
  withContest,
} from "./saving.ts";

/** The world as a pass sees it: live clusters in a function, an in-memory one in `render`. */
export type Environment = {
  /** All of them, whether or not they are on in a cluster. */
  modules: readonly Module[];
  fleet: FleetFile;
  connect: (member: Member) => Store;
  /** By default nothing outside the clusters can be reached. */
  outside?: Outside;
  now: () => Date;
  /** By default the system's timers. */
  after?: Clock["after"];
  random: Random;
  /** How long writes may go on, which must be well within the subscription's ack deadline. */
  budgetMs: number;
  /** For transitions. */
  log?: Log;
  /** The store only pretends to write. */
  isRehearsal?: boolean;
};

export type Task = { member: Member; binding: Binding; key: Key; sender?: string };

export type Report = {
  outcome: "done" | "absent" | "paused" | "waiting" | "invalid" | "failed";
  writes: Write[];
  failure?: Failure;
  notices?: Notice[];
  warnings?: string[];
};

const REPAIRS = ownMark(RECORD, "repairs");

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
    private readonly deadline: Deadline,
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
    if (!isSubjectOf(binding.controller, subject)) {
      await this.mark(wakeMarks(subject, {}, binding, this.now));
      return { outcome: "absent" };
    }
    const isStopped = isPaused(subject) || this.task.member.paused;
    if (await this.holdsDeletedNamespace(subject)) return this.letGo(subject, isStopped);
    if (isStopped) return this.showPause(subject);
    const opening = this.hooks().flatMap(({ beforePass }) => Object.entries(beforePass?.(subject) ?? {}));
    if (await this.mark(Object.fromEntries(opening))) return { outcome: "waiting", again: true };
    const repairs = binding.markOf(REPAIRS);
    const brake = new Brake(annotationOf(subject, repairs), this.now, this.readinessOf(subject).state === "ready");
    const reconciled = await this.reconcile(subject, this.environment.isRehearsal ? undefined : brake);
    if (reconciled.postponeTo) {
      await this.mark({ [binding.markOf(WAKE_AT)]: reconciled.postponeTo.toISOString() });
      return { outcome: "waiting" };
    }
    const contest = brake.contest();
    const outcome = withContest(reconciled, contest);
    const pause = this.held.size > 0 ? `${[...this.held].sort().join(", ")} left alone: paused` : undefined;
    // The status of a controller that was stopped still describes the earlier generation.
    const generation = reconciled === OUT_OF_TIME ? undefined : subject.metadata.generation;
    const marks = {
      ...wakeMarks(subject, outcome, binding, this.now),
      ...generationMark(generation, binding.reporting),
      [repairs]: brake.record(),
    };
    await this.save(marks, { outcome, pause, contest: contest?.message, generation });
    const notices = await this.afterPass(outcome);
    const lostEvents = this.wrote ? await this.emit(eventsOf(outcome), this.latest ?? subject) : [];
    const { again, unfinished } = outcome;
    const failure = outcome.failure?.isResult ? undefined : outcome.failure;
    if (unfinished) return { outcome: "waiting", notices, warnings: lostEvents };
    const word = failure ? (failure.terminal ? "invalid" : "failed") : outcome.wakeAt ? "waiting" : "done";
    return { outcome: word, failure, again, notices, warnings: [...(outcome.warnings ?? []), ...lostEvents] };
  }

  /** Hands the rest of the work to a later pass. */
  async postpone(delayMs: number): Promise<void> {
    const subject = await this.read();
    if (!subject || isPaused(subject)) return;
    await this.mark({ [this.task.binding.markOf(WAKE_AT)]: after(this.now, delayMs).toISOString() });
  }

  private async holdsDeletedNamespace({ metadata }: Live): Promise<boolean> {
    const { namespace, deletionTimestamp, finalizers = [] } = metadata;
    const { finalizer } = this.task.binding.controller;
    if (!namespace || !deletionTimestamp || !finalizer || !finalizers.includes(finalizer.name)) return false;
    const home = await this.store.get(keyFor(kinds.Namespace, undefined, namespace), { metadataOnly: true });
    return home?.metadata.deletionTimestamp !== undefined;
  }

  /** The controller has one chance to clean up, unless it is paused. Then the finalizer goes, whatever is left. */
  private async letGo(subject: Live, isStopped: boolean): Promise<Omit<Report, "writes">> {
    const { binding } = this.task;
    const outcome = isStopped ? {} : await this.reconcile(subject);
    const [live, { finalizer }] = [this.latest, binding.controller];
    if (!live || !finalizer || !live.metadata.finalizers?.includes(finalizer.name)) return { outcome: "done" };
    const leftBehind = outcome.unfinished ? undefined : await finalizer.letGo(live, this.bookkeeper());
    if (!leftBehind) {
      const failure = outcome.failure ?? { reason: "Deleting", message: "its clean-up has not ended" };
      await this.save(wakeMarks(live, { ...outcome, failure }, binding, this.now), {
        outcome: { failure },
        pause: undefined,
        generation: undefined,
      });
      return { outcome: "waiting" };
    }
    const message = `${describe(live)} went with its namespace, and left behind ${firstFew(leftBehind, 20).join(", ")}`;
    const warnings = leftBehind.length > 0 ? [message] : [];
    // A namespace that is being deleted takes no new events. Those about a Namespace are kept in `default`.
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: live.metadata.namespace } } as Live;
    const events = warnings.map(
      (text): Event => ({ type: "Warning", reason: "LeftBehind", message: text, about: home }),
    );
    const lostEvents = await this.emit(events, live);
    await setFinalizer(this.bookkeeper(), live, finalizer.name, false);
    return { outcome: "done", warnings: [...warnings, ...lostEvents] };
  }

  private hooks(): readonly Hooks[] {
    return this.task.binding.isPrimary ? this.environment.modules : [];
  }

  /** Runs once the status is saved, so that whatever a hook records is already true. */
  private async afterPass({ failure, again, unsettled, unfinished, reported = [] }: Outcome): Promise<Notice[]> {
    const isReady = (live: Live): boolean => this.readinessOf(live).state === "ready";
    const hasFailed = (live: Live): boolean => this.readinessOf(live).state === "failed";
    const handled: Handled[] = reported.map(({ live, hasNews }) => ({
      live,
      hasNews,
      isSettled: isReady(live),
      isFailed: hasFailed(live),
    }));
    if (this.latest) {
      const isSettled = !failure && !again && !unsettled && !unfinished && isReady(this.latest);
      const isFailed = !again && !unfinished && hasFailed(this.latest);
      handled.push({ live: this.latest, isSettled, isFailed, hasNews: this.writes.length > 0 });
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

  private async reconcile(subject: Live, brake?: Brake): Promise<Outcome> {
    const { member, binding, sender } = this.task;
    const { fleet, connect, random } = this.environment;
    const open = (other: Member): Cluster =>
      this.executor(other.name === member.name ? this.store : connect(other), {
        fence: this.fence,
        isOverdue: this.deadline.isOverdue,
        brake: other.name === member.name ? brake : brake?.within(other.name),
        clusterPaused: other.paused,
      });
    const pass: Pass = {
      cluster: open(member),
      inputs: this.fence.track(this.store),
      member,
      fleet: {
        members: fleet.members,
        settings: fleet.settings ?? NO_FLEET_SETTINGS,
        open,
        after: this.environment.after ?? systemClock.after,
      },
      outside: this.environment.outside ?? offline,
      settings: member.modules[binding.module.name] ?? {},
      now: this.now,
      deadline: this.deadline.at,
      budgetUsed: this.deadline.used,
      isRehearsal: this.environment.isRehearsal ?? false,
      ownerOf: ownerRegistry(this.environment.modules),
      random,
      readinessOf: this.readinessOf,
      sender,
    };
    try {
      return await (await binding.controller.load())(subject, pass);
    } catch (error) {
      return error instanceof OutOfTime ? OUT_OF_TIME : { failure: failureOf(error) };
    }
  }

  private executor(store: Store, options: Partial<ExecutorOptions>): Cluster {
    const record = (entry: Write): void => {
      if (entry.written.result === "paused") {
        if (!entry.written.isBraked) this.held.add(describe(entry.target));
        return;
      }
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
      isRehearsal: this.environment.isRehearsal,
      fleetRevision: revisions?.get(this.task.member.name) ?? revision,
      record,
      ...options,
    });
  }

  /** The wake time goes first: a crash between the two writes must not leave a status that waits for nothing. */
  private async save(marks: JsonObject, findings: Findings): Promise<void> {
    if (!this.latest) return;
    const status = statusPatch(this.latest, findings, this.task.binding.reporting, this.now);
    const news = findings.outcome && (await this.announce(this.latest, marks, status));
    const { log = () => {} } = this.environment;
    // News is logged after the one write that keeps a rerun from finding it again.
    const isInMarks = Object.keys(news?.marks ?? {}).length > 0;
    await this.mark({ ...marks, ...news?.marks });
    if (isInMarks) news?.log(log);
    if (Object.keys(status).length === 0 || !this.latest) return;
    accepted(
      await this.bookkeeper().write({ do: "patch", live: this.latest, patch: { status }, subresource: "status" }),
    );
    if (!isInMarks) news?.log(log);
  }

  private async announce(before: Live, marks: JsonObject, status: JsonObject): Promise<Announcement | undefined> {
    const { member, binding } = this.task;
    const { fleet, modules, isRehearsal } = this.environment;
    if (!binding.isPrimary || isRehearsal) return undefined;
    const after = patched(before, { metadata: { annotations: marks }, status });
    const failingSince = parseTime(annotationOf(after, binding.markOf(FAILING_SINCE)));
    const { announcer = {} } = binding;
    const { readinessOf, now, store: reader } = this;
    return announce({ before, after, failingSince, announcer, member, fleet, modules, readinessOf, reader, now });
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
        if (!(error instanceof Interrupt)) await attempt.reportUnsaved(error);
        throw error;
      }
    }
  }
  await newAttempt().postpone(conflicts < MOST_CONFLICTS ? 0 : CONFLICT_WAKE_MS);
  return { outcome: "waiting", writes };
}
