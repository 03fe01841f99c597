import { formatKind, type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { formatSelector } from "../../core/objects/selector.ts";
import { deferred } from "../../sdk/parallel.ts";
import type { Scope } from "./feed.ts";
import { type Follower, type FollowOptions, follow } from "./follow.ts";

export type Listener = {
  changed(object: Live): void;
  deleted(key: Key): void;
};

export function scopeName({ resource, namespace, selector = {}, metadataOnly }: Scope): string {
  const parts = [
    `${formatKind(resource)}/${resource.version}`,
    namespace,
    formatSelector(selector),
    metadataOnly && "metadata",
  ];
  return parts.filter(Boolean).join(" ");
}

/** One list and watch, shared by every module that needs it. It notices what was deleted while no watch ran. */
export class Stream implements Follower {
  /** For each object, the number of the list in which it was last seen. */
  private readonly seen = new Map<string, number>();
  private lists = 0;
  private readonly abort = new AbortController();
  private readonly firstList = deferred();
  /** Resolves once the first list has ended or failed. */
  readonly tried = this.firstList.promise;
  readonly listeners: Listener[] = [];
  synced = false;
  failure: unknown;

  constructor(
    readonly scope: Scope,
    private readonly events: { failed(stream: Stream, error: unknown): void; synced?(): void },
  ) {}

  start(options: Omit<FollowOptions, "signal">): void {
    void follow(this.scope, this, { ...options, signal: this.abort.signal });
  }

  stop(): void {
    this.abort.abort();
    this.firstList.resolve();
  }

  get size(): number {
    return this.seen.size;
  }

  listStarted(): void {
    this.lists++;
  }

  listEnded(): void {
    for (const [id, list] of this.seen) if (list !== this.lists) this.forget(id);
    if (!this.synced) this.events.synced?.();
    this.synced = true;
    this.firstList.resolve();
  }

  changed(object: Live): void {
    this.seen.set(idOf(object), this.lists);
    for (const listener of this.listeners) listener.changed(object);
  }

  deleted(object: Live): void {
    this.forget(idOf(object));
  }

  failed(error: unknown): void {
    if (String(error) !== String(this.failure)) this.events.failed(this, error);
    this.failure = error;
    this.firstList.resolve();
  }

  recovered(): void {
    this.failure = undefined;
  }

  private forget(id: string): void {
    this.seen.delete(id);
    const slash = id.indexOf("/");
    const key = keyFor(this.scope.resource, id.slice(0, slash), id.slice(slash + 1));
    for (const listener of this.listeners) listener.deleted(key);
  }
}

const idOf = ({ metadata }: Live): string => `${metadata.namespace ?? ""}/${metadata.name}`;
