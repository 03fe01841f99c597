import { annotationOf, formatKey, type Key, keyFor, keyOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import {
  HEARTBEAT_NAME,
  isPaused,
  RESYNC_REQUESTED_AT,
  SYSTEM_NAMESPACE,
  WAKE_AT,
} from "../../core/objects/well-known.ts";
import { messageOf } from "../../core/values/errors.ts";
import { parseTime } from "../../core/values/time.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Pass } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import {
  type Controller,
  type Interest,
  isSubjectOf,
  type Module,
  type Polling,
  type Watch,
  watchesOf,
} from "../../sdk/module.ts";
import { isObserved } from "../../sdk/reporting.ts";
import { type Binding, bindingsOf } from "../catalog.ts";
import { formatWakeup, type Wakeup } from "../delivery.ts";
import type { Log } from "../log.ts";
import { withNotifiers } from "../notify/notifier.ts";
import { askAbout, changeListener } from "./changes.ts";
import type { Feed, Scope } from "./feed.ts";
import { HEARTBEAT_KEY, PING } from "./heartbeat.ts";
import { Outbox } from "./outbox.ts";
import { PacedWakes } from "./paced-wakes.ts";
import { Router, watchName } from "./router.ts";
import { type Listener, Stream, scopeName } from "./stream.ts";
import { Timers } from "./timers.ts";

export type ForwarderOptions = {
  /** The modules that are enabled in this cluster. */
  modules: readonly Module[];
  readinessOf: Pass["readinessOf"];
  feed: Feed;
  publish: (wakeup: Wakeup) => Promise<void>;
  /** Called on each change of an object whose status we write. `subject` is absent once the object is gone. */
  onSubject?: (key: Key, subject?: Live) => void;
  /** Called when a resync is requested, just before its keys are published. */
  onResyncRequest?: () => void;
  clock: Clock;
  /** In [0, 1), for jitter. */
  random: () => number;
  log: Log;
  resyncMs: number;
  idleTimeoutMs: number;
};

/** One controller, with what is known of its subjects. */
type Route = Binding & { router: Router };

const wakeupOf = (key: Key, { controller }: Route): Wakeup => ({ ...key, controller: controller.name });

/** What the forwarder must do for one subject. */
type Needs = { interests: Interest[]; polling?: Polling; orders?: string };

function needsOf(subject: Live, { interests, polls, orders, finalizer }: Controller): Needs {
  const { namespace, deletionTimestamp, finalizers = [] } = subject.metadata;
  // Watch the namespace of a subject that our finalizer holds. The finalizer must go if the namespace is deleted, but
  // that causes no event on an object that is already being deleted.
  const isHeld = namespace && deletionTimestamp && finalizer && finalizers.includes(finalizer.name);
  const watch = { resource: kinds.Namespace, metadataOnly: true };
  const home = isHeld ? [{ ...keyFor(kinds.Namespace, undefined, namespace), watch }] : [];
  return {
    interests: [...(interests?.(subject) ?? []), ...home],
    polling: isPaused(subject) ? undefined : polls?.(subject),
    orders: orders?.(subject),
  };
}

const CATCH_UP_MS = 500;
const POLL_REPEAT_MS = 4000;
const WAKE_REPEAT_MS = 2000;
const UNOBSERVED_REPEAT_MS = 30_000;

/** Watches a cluster, and publishes a subject's key when a change affects it or its requeue time comes. */
export class Forwarder {
  private readonly abort = new AbortController();
  private readonly routes: Route[];
  private readonly streams = new Map<string, Stream>();
  /** Watches that subjects asked for, each with the keys that still want it. */
  private readonly onDemand = new Map<string, { stream: Stream; askers: Map<string, Wakeup> }>();
  private readonly outbox: Outbox;
  private readonly wakes: Timers;
  private readonly unobserved: Timers;
  private readonly polls: Timers;
  private readonly pacedWakes: PacedWakes;
  /**
   * Delayed wakeups for changes that a subject may have missed before its new interest was registered. Any other change
   * that wakes the subject cancels its catch-up.
   */
  private readonly catchUps: PacedWakes;
  /** The last seen `orders` value of each subject that has one. */
  private readonly orders = new Map<string, string>();
  private cancelResync: (() => void) | undefined;

  constructor(private readonly options: ForwarderOptions) {
    const { publish, clock, log } = options;
    this.routes = withNotifiers(bindingsOf(options.modules)).map((binding) => ({ ...binding, router: new Router() }));
    const onFailure = (key: Key, error: unknown): void =>
      log("WARNING", "publish failed", { key: formatKey(key), error: messageOf(error) });
    this.outbox = new Outbox({ publish, clock, signal: this.abort.signal, onFailure });
    this.wakes = new Timers(clock, (key) => this.outbox.add(key), WAKE_REPEAT_MS);
    this.unobserved = new Timers(clock, (key) => this.outbox.add(key), UNOBSERVED_REPEAT_MS);
    this.pacedWakes = new PacedWakes(clock, (key) => this.outbox.add(key));
    this.catchUps = new PacedWakes(clock, (key) => this.outbox.add(key));
    this.polls = new Timers(clock, (key) => this.pacedWakes.add(key), POLL_REPEAT_MS);
  }

  /** Resolves once every watch has tried its first list. Every subject is published once, to cover the downtime. */
  async start(): Promise<void> {
    const subjectStreams = new Set<Stream>();
    for (const route of this.routes) {
      subjectStreams.add(this.listen(route.controller.for, this.subjectListener(route)));
      for (const watch of watchesOf(route.controller)) this.listen(watch, this.changeListener(watch, route));
    }
    const { modules } = this.options;
    for (const { name, watches } of modules.flatMap(({ relays = [] }) => relays))
      for (const watch of watches(modules)) this.listen(watch, this.relayListener(watch, name));
    this.listen({ resource: kinds.Lease, namespace: SYSTEM_NAMESPACE }, this.requestListener());
    // List the subjects last. No subject is known before that, so listing the other objects publishes nothing.
    await this.startStreams([...this.streams.values()].filter((stream) => !subjectStreams.has(stream)));
    await this.startStreams([...subjectStreams]);
    this.planResync();
  }

  stop(): void {
    this.abort.abort();
    for (const stream of this.allStreams()) stream.stop();
    this.wakes.clearAll();
    this.unobserved.clearAll();
    this.polls.clearAll();
    this.pacedWakes.stop();
    this.catchUps.stop();
    this.cancelResync?.();
  }

  /** Why changes may not be getting through; empty while all is well. */
  problems(): string[] {
    // Leave out the watches that subjects requested. If one is forbidden, that subject's status reports it.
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
      pending: this.outbox.pending + this.catchUps.size,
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

  private changeListener(watch: Watch, route: Route): Listener {
    const isSubject = watch === route.controller.for;
    const via = watchName(watch);
    return changeListener(watch, { ...this.options, signal: this.abort.signal }, (key, traces) => {
      const woken = traces.flatMap((trace) => route.router.wokenBy(key, trace, isSubject, via));
      for (const subject of new Set(woken)) {
        this.catchUps.drop(wakeupOf(subject, route));
        this.outbox.add(wakeupOf(subject, route));
      }
    });
  }

  private relayListener(watch: Watch, relay: string): Listener {
    return changeListener(watch, { ...this.options, signal: this.abort.signal }, (_, traces) => {
      for (const key of traces.flatMap(({ concerns }) => concerns)) this.outbox.add({ ...key, controller: relay });
    });
  }

  private subjectListener(route: Route): Listener {
    const { controller, router } = route;
    const forget = (key: Key): void => {
      const wakeup = wakeupOf(key, route);
      if (!router.removeSubject(key)) return;
      if (route.isPrimary) this.options.onSubject?.(key);
      this.demand(wakeup, [], route);
      for (const timers of [this.wakes, this.unobserved, this.polls]) timers.clear(wakeup);
      this.pacedWakes.drop(wakeup);
      this.catchUps.drop(wakeup);
      this.orders.delete(formatWakeup(wakeup));
    };
    return {
      changed: (subject) => {
        const isOurs = askAbout(
          subject,
          this.options.log,
          () => isSubjectOf(controller, subject),
          () => true,
        );
        if (!isOurs) return forget(keyOf(subject));
        const wakeup = wakeupOf(keyOf(subject), route);
        const { interests, polling, orders } = askAbout<Needs>(
          subject,
          this.options.log,
          () => needsOf(subject, controller),
          () => ({ interests: [] }),
        );
        if (polling) this.polls.set(wakeup, polling.cause, polling.firstMs, polling.mostLooks);
        else if (this.polls.clear(wakeup)) this.pacedWakes.drop(wakeup);
        const id = formatWakeup(wakeup);
        // Give priority only to a subject that was already known. The orders in the first list may be long done.
        if (orders !== undefined && orders !== this.orders.get(id) && router.knows(wakeup))
          this.outbox.addOrder(wakeup);
        if (orders === undefined) this.orders.delete(id);
        else this.orders.set(id, orders);
        // Wake a subject that has a new interest, since those objects may have changed before it was registered.
        const when = router.setSubject(subject, interests);
        if (when === "now") this.outbox.add(wakeup);
        if (when === "soon") this.catchUps.addAfter(wakeup, CATCH_UP_MS);
        this.demand(wakeup, interests, route);
        this.setTimers(subject, wakeup, route);
        if (route.isPrimary)
          askAbout(
            subject,
            this.options.log,
            () => this.options.onSubject?.(wakeup, subject),
            () => {},
          );
      },
      deleted: forget,
    };
  }

  private setTimers(subject: Live, wakeup: Wakeup, { reporting, annotationNameOf }: Route): void {
    const wakeAt = isPaused(subject) ? undefined : annotationOf(subject, annotationNameOf(WAKE_AT));
    if (wakeAt !== undefined) {
      // An unparsable time counts as due now, and the reconcile corrects it.
      this.wakes.set(wakeup, wakeAt, (parseTime(wakeAt)?.getTime() ?? 0) - this.options.clock.now().getTime());
    } else if (this.wakes.clear(wakeup)) {
      // The requeue annotation is gone. Only a reconcile can tell whether the wait is over or someone removed it.
      this.outbox.add(wakeup);
    }
    if (isPaused(subject) || subject.metadata.deletionTimestamp || isObserved(subject, reporting))
      this.unobserved.clear(wakeup);
    else this.unobserved.set(wakeup, `${subject.metadata.uid}/${subject.metadata.generation}`, UNOBSERVED_REPEAT_MS);
  }

  /** Starts the watches that a subject's interests ask for, and stops those that nobody asks for any more. */
  private demand(asker: Wakeup, interests: Interest[], route: Route): void {
    const id = formatWakeup(asker);
    const watches = interests.flatMap(({ watch }) => watch ?? []);
    const wanted = new Map(watches.map((watch) => [`${asker.controller} ${watchName(watch)}`, watch]));
    for (const [name, watch] of wanted) {
      const askers = this.onDemand.get(name)?.askers ?? this.startOnDemand(name, watch, route);
      askers.set(id, asker);
    }
    for (const [name, { stream, askers }] of this.onDemand) {
      if (wanted.has(name) || !askers.delete(id) || askers.size > 0) continue;
      stream.stop();
      this.onDemand.delete(name);
    }
  }

  private startOnDemand(name: string, watch: Watch, route: Route): Map<string, Wakeup> {
    const askers = new Map<string, Wakeup>();
    // Wake the askers after the first list. An object that was deleted before that list causes no event.
    const stream = this.newStream(watch, () => {
      for (const asker of askers.values()) this.outbox.add(asker);
    });
    stream.listeners.push(this.changeListener(watch, route));
    this.onDemand.set(name, { stream, askers });
    void this.startStreams([stream]);
    return askers;
  }

  /** Commands ask for a resync or a ping by annotating the Lease. Each new value is acted on once. */
  private requestListener(): Listener {
    const resync = (): void => {
      this.options.onResyncRequest?.();
      this.resync();
    };
    const actions = { [RESYNC_REQUESTED_AT]: resync, [PING]: () => this.outbox.add(HEARTBEAT_KEY) };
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

  resync(): void {
    const keys = this.routes.flatMap((route) => route.router.allSubjects().map((key) => wakeupOf(key, route)));
    if (keys.length > 0) this.options.log("INFO", "resync", { keys: keys.length });
    for (const key of keys) this.outbox.add(key);
  }
}
