import { apiFeed } from "../../../shared/adapters/kube/api-feed.ts";
import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { formatKey, type Key, keyOf, type Live } from "../../../shared/core/objects/object.ts";
import type { Resource } from "../../../shared/core/objects/resources.ts";
import { type Follower, follow } from "../../../shared/engine/watch/follow.ts";
import { delay, systemClock } from "../../../shared/sdk/clock.ts";

const RETRY_MS = 250;

export type Loop = {
  /** Each watched kind, with the keys that a change to one of its objects wakes. */
  watches: { resource: Resource; wakes: (object: Live) => Key[] }[];
  /** Reads the object afresh. May return a delay in milliseconds after which to run again. */
  step: (key: Key) => Promise<number | undefined>;
};

export const itself = (object: Live): Key[] => [keyOf(object)];

/** A minimal resident controller: one step at a time for each key, tried again if it throws. */
export function runLoop(store: ApiStore, { watches, step }: Loop, signal: AbortSignal): void {
  const running = new Map<string, { again: boolean }>();
  const wake = async (key: Key): Promise<void> => {
    const current = running.get(formatKey(key));
    if (current) current.again = true;
    if (current || signal.aborted) return;
    const state = { again: true };
    running.set(formatKey(key), state);
    while (state.again && !signal.aborted) {
      state.again = false;
      const delayMs = await step(key).catch(() => RETRY_MS);
      if (delayMs !== undefined && !state.again) void delay(systemClock, delayMs, signal).then(() => wake(key));
    }
    running.delete(formatKey(key));
  };
  for (const { resource, wakes } of watches) {
    const changed = (object: Live): void => {
      for (const key of wakes(object)) void wake(key);
    };
    const ignore = (): void => {};
    const follower: Follower = { changed, deleted: changed, listStarted: ignore, listEnded: ignore, failed: ignore };
    void follow({ resource }, follower, { feed: apiFeed(store), clock: systemClock, signal, idleTimeoutMs: 120_000 });
  }
}
