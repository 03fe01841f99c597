import { annotationOf, describe, formatKey, idOf, isKind, type Live, patched } from "../../core/objects/object.ts";
import { ready } from "../../core/objects/readiness.ts";
import { FAILING_SINCE } from "../../core/objects/well-known.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { parseTime } from "../../core/values/time.ts";
import type { Cluster, Event, Pass } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { kindsOf, ownUserOf } from "../../sdk/module.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import { revisionFor } from "../fleet-file/parse.ts";
import { type Announcement, announce } from "../notify/announce.ts";
import { keepCopy } from "../notify/copy.ts";
import { newsRecordOf } from "../notify/record.ts";
import { createCluster, type ExecutorOptions, type Write } from "../write/executor.ts";
import { Fence } from "../write/fence.ts";
import type { Store } from "../write/store.ts";
import type { Environment, Task } from "./environment.ts";
import { eventObject, type Findings, statusPatch } from "./saving.ts";

/** Reads the subject for one attempt, and makes all writes that follow. It tracks the subject through those writes. */
export class SubjectWriter {
  readonly fence = new Fence();
  readonly store: Store;
  readonly now: Date;
  /** The objects that a pause kept from being written. */
  readonly held = new Set<string>();
  readonly readinessOf: Pass["readinessOf"];
  wrote = false;
  /** The subject after the reconcile's own writes to it. `undefined` once the reconcile has deleted it. */
  latest: Live | undefined;

  constructor(
    readonly task: Task,
    readonly environment: Environment,
    readonly writes: Write[],
  ) {
    this.store = this.connect(task.member);
    this.now = environment.now();
    this.readinessOf = readinessRegistry(environment.modules);
  }

  /** A cluster, with the rights that the subject's module has there. */
  connect(member: Member): Store {
    const [store, user] = [this.environment.connect(member), ownUserOf(this.task.binding.module, member, "functions")];
    return user && !this.environment.isRehearsal ? store.actingAs(user) : store;
  }

  async read(): Promise<Live | undefined> {
    this.latest = await this.fence
      .track(this.store)
      .get({ ...this.task.key, version: this.task.binding.controller.for.resource.version });
    return this.latest;
  }

  executor(store: Store, options: Partial<ExecutorOptions>): Cluster {
    const record = (entry: Write): void => {
      if (entry.written.result === "paused") {
        if (!entry.written.isBraked) this.held.add(describe(entry.target));
        return;
      }
      this.writes.push(entry);
      this.wrote = true;
      if (store === this.store && idOf(entry.target) === formatKey(this.task.key)) {
        const { deletionTimestamp, finalizers = [] } = entry.target.metadata;
        const isGone = entry.change.do === "delete" || (deletionTimestamp !== undefined && finalizers.length === 0);
        this.latest = isGone ? undefined : entry.written.live;
      }
    };
    const { manager, controller } = this.task.binding;
    return createCluster(store, {
      manager,
      hasOwnAnnotation: !controller.plainAnnotationNames,
      hooks: this.environment.modules,
      isRehearsal: this.environment.isRehearsal,
      fleetRevision: revisionFor(this.environment.fleet, this.task.member),
      record,
      ...options,
    });
  }

  /**
   * Saves the annotations, then the status. The annotations hold the requeue time, so a crash between the two writes
   * cannot leave a waiting status that is never requeued.
   */
  async save(annotations: JsonObject, findings: Findings): Promise<void> {
    if (!this.latest) return;
    const status = statusPatch(this.latest, findings, this.task.binding.reporting, this.task.member.name, this.now);
    const news = findings.outcome && (await this.announce(this.latest, annotations, status));
    const { log = () => {} } = this.environment;
    // Log each notification right after the write that records it, so that a rerun does not log it again.
    const isInAnnotations = Object.keys(news?.annotations ?? {}).length > 0;
    await this.annotate({ ...annotations, ...news?.annotations });
    if (isInAnnotations) news?.log(log);
    if (isInAnnotations && this.latest && newsRecordOf(this.latest).outbox)
      await keepCopy(this.bookkeeper(), this.latest, this.task, this.environment);
    if (Object.keys(status).length === 0 || !this.latest) return;
    accepted(
      await this.bookkeeper().write({ do: "patch", live: this.latest, patch: { status }, subresource: "status" }),
    );
    if (!isInAnnotations) news?.log(log);
  }

  private async announce(before: Live, annotations: JsonObject, status: JsonObject): Promise<Announcement | undefined> {
    const { member, binding } = this.task;
    const { fleet, modules, isRehearsal } = this.environment;
    // Do not announce a recovery when a failure ends only because the subject is being deleted.
    const tellsOfFailure = binding.controller.recordsFailure && !before.metadata.deletionTimestamp;
    if (!(binding.isPrimary || tellsOfFailure) || isRehearsal) return undefined;
    const after = patched(before, { metadata: { annotations }, status });
    const failingSince = parseTime(annotationOf(after, binding.annotationNameOf(FAILING_SINCE)));
    const kind = kindsOf(modules).find(({ resource }) => isKind(before, resource));
    const announcer = kind?.announcer ?? {};
    // For a kind that no module defines, notify only of our own recorded failures, not of the object's readiness.
    const readinessOf = kind ? this.readinessOf : () => ready();
    const { now, store: reader } = this;
    return announce({
      before,
      after,
      failingSince,
      announcer,
      member,
      fleet,
      modules,
      readinessOf,
      reader,
      inputs: this.fence.objects,
      now,
    });
  }

  /** Returns whether there was anything to write. */
  async annotate(annotations: JsonObject): Promise<boolean> {
    const live = this.latest;
    return live !== undefined && (await annotate(this.bookkeeper(), live, annotations)) !== live;
  }

  /** A writer that ignores pauses, since the engine's annotations and status must also reach a paused subject. */
  bookkeeper(): Cluster {
    return this.executor(this.store, { ignorePause: true });
  }

  async emit(events: Event[], subject: Live): Promise<string[]> {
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
