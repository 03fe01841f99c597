import { HEARTBEAT_NAME, isPaused, RESYNC_REQUESTED_AT, SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/marks.ts";
import { annotationOf, formatKey, type Key, keyOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { messageOf } from "../../core/values/errors.ts";
import { parseTime } from "../../core/values/time.ts";
import type { Clock } from "../../sdk/clock.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { Module, SubjectWatch, Watch } from "../../sdk/module.ts";
import { isObserved } from "../../sdk/reporting.ts";
import type { Log } from "../log.ts";
import { Alarms } from "./alarms.ts";
import type { Feed, Scope } from "./feed.ts";
import { HEARTBEAT_KEY, PING } from "./heartbeat.ts";
import { Outbox } from "./outbox.ts";
import { Router, type Trace, traceOf } from "./router.ts";
import { type Listener, Stream, scopeName } from "./stream.ts";

export type ForwarderOptions = {
  modules: readonly Module[];
  feed: Feed;
  publish: (key: Key) => Promise<void>;
  clock: Clock;
  /** In [0, 1), for jitter. */
  random: () => number;
  log: Log;
  resyncMs: number;
  idleTimeoutMs: number;
};

const WAKE_REPEAT_MS = 2000;
const UNOBSERVED_REPEAT_MS = 30_000;

/** Turns a cluster's changes and wake times into published keys. */
export class Forwarder {
  private readonly abort = new AbortController();
  private readonly routers: Router[] = [];
  private readonly streams = new Map<string, Stream>();
  /** Watches that subjects asked for, each with the keys that still want it. */
  private readonly onDemand = new Map<string, { stream: Stream; askers: Map<string, Key> }>();
  private readonly outbox: Outbox;
  private readonly wakes: Alarms;
  private readonly unobserved: Alarms;
  private cancelResync: (() => void) | undefined;

  constructor(private readonly options: ForwarderOptions) {
    const { publish, clock, log } = options;
    const onFailure = (key: Key, error: unknown): void =>
      log("WARNING", "publish failed", { key: formatKey(key), error: messageOf(error) });
    this.outbox = new Outbox({ publish, clock, signal: this.abort.signal, onFailure });
    this.wakes = new Alarms(clock, (key) => this.outbox.add(key), WAKE_REPEAT_MS);
    this.unobserved = new Alarms(clock, (key) => this.outbox.add(key), UNOBSERVED_REPEAT_MS);
  }

  /** Resolves once every watch has tried its first list. Each subject is published once, for what happened meanwhile. */
  async start(): Promise<void> {
    const subjectStreams = new Set<Stream>();
    for (const module of this.options.modules) {
      const router = new Router();
      this.routers.push(router);
      for (const watch of module.subjects) {
        subjectStreams.add(this.listen(watch, this.subjectListener(module, watch, router)));
        this.listen(watch, this.changeListener(watch, router));
      }
      for (const watch of module.watches) this.listen(watch, this.changeListener(watch, router));
    }
    this.listen({ resource: kinds.Lease, namespace: SYSTEM_NAMESPACE }, this.requestListener());
    // Subjects go last, so that listing the rest wakes nobody.
    await this.startStreams([...this.streams.values()].filter((stream) => !subjectStreams.has(stream)));
    await this.startStreams([...subjectStreams]);
    this.planResync();
  }

  stop(): void {
    this.abort.abort();
    for (const stream of this.allStreams()) stream.stop();
    this.wakes.clearAll();
    this.unobserved.clearAll();
    this.cancelResync?.();
  }

  /** Why changes may not be getting through; empty while all is well. */
  problems(): string[] {
    // A watch that a subject asked for may be forbidden, which that subject's status reports.
    const stalled = [...this.streams].filter(([, stream]) => stream.failure !== undefined || !stream.synced);
    const problems = stalled.map(
      ([name, { failure }]) => `${name}: ${failure ? messageOf(failure) : "not listed yet"}`,
    );
    return this.outbox.healthy ? problems : [...problems, "publishing fails"];
  }

  counts(): { objects: number; watches: number; pending: number; published: number; wakes: number } {
    const streams = this.allStreams();
    const objects = streams.reduce((sum, stream) => sum + stream.size, 0);
    return {
      objects,
      watches: streams.length,
      pending: this.outbox.pending,
      published: this.outbox.published,
      wakes: this.wakes.size,
    };
  }

  private allStreams(): Stream[] {
    return [...this.streams.values(), ...[...this.onDemand.values()].map(({ stream }) => stream)];
  }

  private newStream(scope: Scope, synced?: () => void): Stream {
    const failed = (stream: Stream, error: unknown): void => {
      const severity = error instanceof ApiError && error.code === 403 ? "ERROR" : "WARNING";
      this.options.log(severity, "watch failed", { watch: scopeName(stream.scope), error: messageOf(error) });
    };
    const { resource, namespace, selector, metadataOnly } = scope;
    return new Stream({ resource, namespace, selector, metadataOnly }, { failed, synced });
  }

  private listen(scope: Scope, listener: Listener): Stream {
    const stream = this.streams.get(scopeName(scope)) ?? this.newStream(scope);
    this.streams.set(scopeName(scope), stream);
    stream.listeners.push(listener);
    return stream;
  }

  private async startStreams(streams: Stream[]): Promise<void> {
    if (this.abort.signal.aborted) return;
    for (const stream of streams) stream.start(this.options);
    await Promise.all(streams.map(({ tried }) => tried));
  }

  /** A module's fault with one object must not end the watch, which would meet that object again and again. */
  private ask<T>(object: Live, question: () => T, fallback: () => T): T {
    try {
      return question();
    } catch (error) {
      this.options.log("ERROR", "object not understood", { key: formatKey(keyOf(object)), error: messageOf(error) });
      return fallback();
    }
  }

  /** Wakes whoever the object concerned before the change, and whoever it concerns after. */
  private changeListener(watch: Watch, router: Router): Listener {
    const traces = new Map<string, Trace>();
    const update = (key: Key, next: Trace | undefined): void => {
      const id = `${key.namespace}/${key.name}`;
      const previous = traces.get(id);
      if (previous?.digest === next?.digest) return;
      if (next) traces.set(id, next);
      else traces.delete(id);
      const woken = [previous, next].flatMap((trace) => (trace ? router.wokenBy(key, trace) : []));
      for (const subject of new Set(woken)) this.outbox.add(subject);
    };
    return {
      changed: (object) => {
        const anyChange = (): Trace | undefined => traceOf(object, { resource: watch.resource, metadataOnly: true });
        update(
          keyOf(object),
          this.ask(object, () => traceOf(object, watch), anyChange),
        );
      },
      deleted: (key) => update(key, undefined),
    };
  }

  private subjectListener(module: Module, watch: SubjectWatch, router: Router): Listener {
    return {
      changed: (subject) => {
        const { interests = [], watches = [] } = this.ask(
          subject,
          () => ({ interests: watch.interests?.(subject), watches: watch.watches?.(subject) }),
          () => ({ interests: [], watches: [] }),
        );
        // Interests may come from the status, and what they name may have changed before we heard of them.
        if (router.setSubject(subject, interests)) this.outbox.add(keyOf(subject));
        this.demand(keyOf(subject), module, watches, router);
        this.setAlarms(subject, watch);
      },
      deleted: (key) => {
        router.removeSubject(key);
        this.demand(key, module, [], router);
        this.wakes.clear(key);
        this.unobserved.clear(key);
      },
    };
  }

  private setAlarms(subject: Live, { reporting }: SubjectWatch): void {
    const key = keyOf(subject);
    const mark = isPaused(subject) ? undefined : annotationOf(subject, WAKE_AT);
    if (mark !== undefined) {
      // A time that cannot be read is due now, and the pass corrects it.
      this.wakes.set(key, mark, (parseTime(mark)?.getTime() ?? 0) - this.options.clock.now().getTime());
    } else if (this.wakes.clear(key)) {
      // Only a pass can tell whether the wait is over or someone stripped the annotation.
      this.outbox.add(key);
    }
    if (isPaused(subject) || subject.metadata.deletionTimestamp || isObserved(subject, reporting))
      this.unobserved.clear(key);
    else this.unobserved.set(key, `${subject.metadata.uid}/${subject.metadata.generation}`, UNOBSERVED_REPEAT_MS);
  }

  private demand(key: Key, module: Module, watches: Watch[], router: Router): void {
    const id = formatKey(key);
    const wanted = new Map(watches.map((watch) => [`${module.name} ${scopeName(watch)}`, watch]));
    for (const [name, watch] of wanted) {
      const askers = this.onDemand.get(name)?.askers ?? this.startOnDemand(name, watch, router);
      askers.set(id, key);
    }
    for (const [name, { stream, askers }] of this.onDemand) {
      if (wanted.has(name) || !askers.delete(id) || askers.size > 0) continue;
      stream.stop();
      this.onDemand.delete(name);
    }
  }

  private startOnDemand(name: string, watch: Watch, router: Router): Map<string, Key> {
    const askers = new Map<string, Key>();
    // An object deleted before the first list is in no event, so the askers must look for themselves.
    const stream = this.newStream(watch, () => {
      for (const asker of askers.values()) this.outbox.add(asker);
    });
    stream.listeners.push(this.changeListener(watch, router));
    this.onDemand.set(name, { stream, askers });
    void this.startStreams([stream]);
    return askers;
  }

  /** Acts once on each new value of the annotations through which commands speak to us. */
  private requestListener(): Listener {
    const actions = { [RESYNC_REQUESTED_AT]: () => this.resync(), [PING]: () => this.outbox.add(HEARTBEAT_KEY) };
    const handled = new Map<string, string | undefined>();
    const changed = (lease: Live): void => {
      if (lease.metadata.name !== HEARTBEAT_NAME) return;
      for (const [name, act] of Object.entries(actions)) {
        const request = annotationOf(lease, name);
        if (request !== undefined && request !== handled.get(name)) act();
        handled.set(name, request);
      }
    };
    return { changed, deleted: () => {} };
  }

  /** Jittered, so that a fleet's forwarders do not resync together. */
  private planResync(): void {
    if (this.abort.signal.aborted) return;
    const { clock, resyncMs, random } = this.options;
    this.cancelResync = clock.after(resyncMs * (0.75 + random() / 2), () => {
      this.resync();
      this.planResync();
    });
  }

  private resync(): void {
    const keys = this.routers.flatMap((router) => router.allSubjects());
    if (keys.length > 0) this.options.log("INFO", "resync", { keys: keys.length });
    for (const key of keys) this.outbox.add(key);
  }
}
