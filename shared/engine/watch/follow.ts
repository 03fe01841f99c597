import type { Live } from "../../core/objects/object.ts";
import { backoffMs } from "../../core/values/time.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { Feed, Scope } from "./feed.ts";

export type Follower = {
  /** What is not `changed` between these two calls is gone. A list may start again without having ended. */
  listStarted(): void;
  listEnded(): void;
  changed(object: Live): void;
  deleted(object: Live): void;
  failed(error: unknown): void;
  /** The watch has ended in good order or delivered something, so an earlier failure is over. */
  recovered?(): void;
};

export type FollowOptions = {
  feed: Feed;
  clock: Clock;
  signal: AbortSignal;
  /** The server is asked to end each watch well before this, so a longer silence is a dead connection. */
  idleTimeoutMs: number;
};

type State = { phase: "listing" } | { phase: "following"; version: string };

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 10_000;

/** `undefined` if the kind is absent, which counts as an empty list. */
async function list(scope: Scope, follower: Follower, { feed, signal }: FollowOptions): Promise<string | undefined> {
  follower.listStarted();
  let page: Awaited<ReturnType<Feed["page"]>>;
  do {
    page = await feed.page(scope, page?.next);
    if (signal.aborted) return undefined;
    for (const object of page?.items ?? []) follower.changed(object);
  } while (page?.next);
  follower.listEnded();
  return page?.version;
}

/** Moves `state.version` as events arrive, so that a dropped watch resumes where it stopped. */
async function watch(
  scope: Scope,
  state: { version: string },
  follower: Follower,
  options: FollowOptions,
): Promise<void> {
  const { feed, clock, idleTimeoutMs } = options;
  const abort = new AbortController();
  const stop = (): void => abort.abort();
  options.signal.addEventListener("abort", stop);
  let cancelDeadline = clock.after(idleTimeoutMs, stop);
  try {
    const timeoutSeconds = Math.ceil((idleTimeoutMs * 0.75) / 1000);
    for await (const event of feed.watch(scope, state.version, { signal: abort.signal, timeoutSeconds })) {
      if (abort.signal.aborted) return;
      cancelDeadline();
      cancelDeadline = clock.after(idleTimeoutMs, stop);
      if (event.type !== "bookmark") follower[event.type](event.object);
      state.version = event.version;
      follower.recovered?.();
    }
    follower.recovered?.();
  } finally {
    cancelDeadline();
    options.signal.removeEventListener("abort", stop);
    stop();
  }
}

/** Reports every object in scope and every change to them, through any fault, until `signal` aborts. */
export async function follow(scope: Scope, follower: Follower, options: FollowOptions): Promise<void> {
  const { clock, signal } = options;
  let state: State = { phase: "listing" };
  let fruitless = 0;
  while (!signal.aborted) {
    const startedAt = clock.now().getTime();
    try {
      if (state.phase === "following") await watch(scope, state, follower, options);
      else {
        const version = await list(scope, follower, options);
        if (version !== undefined) {
          state = { phase: "following", version };
          continue;
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      // 404: the kind's CRD was deleted. 504: the server has not reached our version, as after a restore.
      const mustList = error instanceof ApiError && [404, 410, 504].includes(error.code);
      if (mustList) state = { phase: "listing" };
      else follower.failed(error);
    }
    fruitless = clock.now().getTime() - startedAt > LONGEST_RETRY_MS ? 0 : fruitless + 1;
    if (fruitless > 0) await delay(clock, backoffMs(fruitless - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal);
  }
}
