import type { Live } from "../../core/objects/object.ts";
import { backoffMs } from "../../core/values/time.ts";
import { type Clock, delay } from "../../sdk/clock.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { Feed, Scope } from "./feed.ts";

export type Follower = {
  /** An object that is not reported as `changed` between these two calls is gone. A list may restart before it ends. */
  listStarted(): void;
  listEnded(): void;
  changed(object: Live): void;
  deleted(object: Live): void;
  failed(error: unknown): void;
  /** Any earlier failure is over: a list has completed, or a watch has delivered an event or ended cleanly. */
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

/** Having to list again is routine. This many relists in a row, with no progress between them, count as a failure. */
const MOST_RELISTS = 3;

/**
 * Whether a watch error calls for a new list. 404: the CRD was deleted. 410: our version is too old. 504: our version
 * is ahead of the server's, as after a restore.
 */
const needsList = (error: unknown): boolean => error instanceof ApiError && [404, 410, 504].includes(error.code);

/** Lists the scope, and returns the version to watch from. An unserved kind lists as empty, and gives `undefined`. */
async function list(scope: Scope, follower: Follower, { feed, signal }: FollowOptions): Promise<string | undefined> {
  follower.listStarted();
  // This is a separate function so that each page can be garbage collected while the next one is read.
  const readPage = async (token?: string): Promise<{ version?: string; next?: string }> => {
    const page = await feed.page(scope, token);
    if (signal.aborted) return {};
    for (const object of page?.items ?? []) follower.changed(object);
    return { version: page?.version, next: page?.next };
  };
  let place = await readPage();
  while (place.next) place = await readPage(place.next);
  if (!signal.aborted) follower.listEnded();
  return place.version;
}

/** Moves `state.version` as events arrive, so that a dropped watch resumes where it stopped. */
async function watch(
  scope: Scope,
  state: { version: string },
  follower: Follower,
  options: FollowOptions,
  heard: (progressed: boolean) => void,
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
      heard(event.version !== state.version);
      state.version = event.version;
    }
    heard(true);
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
  let relists = 0;
  const heard = (progressed: boolean): void => {
    if (progressed) relists = 0;
    if (relists < MOST_RELISTS) follower.recovered?.();
  };
  while (!signal.aborted) {
    const startedAt = clock.now().getTime();
    const lasted = (): boolean => clock.now().getTime() - startedAt > LONGEST_RETRY_MS;
    try {
      if (state.phase === "following") await watch(scope, state, follower, options, heard);
      else {
        const version = await list(scope, follower, options);
        // For an unserved kind no watch follows, so the list itself counts as progress.
        heard(version === undefined);
        if (version !== undefined) {
          state = { phase: "following", version };
          continue;
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      if (state.phase === "following" && needsList(error)) {
        state = { phase: "listing" };
        relists = lasted() ? 1 : relists + 1;
        if (relists >= MOST_RELISTS) follower.failed(error);
      } else follower.failed(error);
    }
    fruitless = lasted() ? 0 : fruitless + 1;
    if (fruitless > 0) await delay(clock, backoffMs(fruitless - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal);
  }
}
