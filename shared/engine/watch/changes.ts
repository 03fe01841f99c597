import { formatKey, type Key, keyOf, type Live } from "../../core/objects/object.ts";
import { ready } from "../../core/objects/readiness.ts";
import { messageOf } from "../../core/values/errors.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { Watch } from "../../sdk/module.ts";
import type { Log } from "../log.ts";
import { type Trace, traceOf } from "./router.ts";
import type { Listener } from "./stream.ts";

export type ChangeOptions = { readinessOf: Pass["readinessOf"]; clock: Clock; log: Log; signal: AbortSignal };

/** How long a transient state may last before it is reported as a change. */
const PATIENCE_MS = 30_000;

/**
 * Calls a module's function about an object, and uses `fallback` if it throws. An error must not end the watch, because
 * the restarted watch would hit the same object again.
 */
export function askAbout<T>(object: Live, log: Log, question: () => T, fallback: () => T): T {
  try {
    return question();
  } catch (error) {
    log("ERROR", "object not understood", { key: formatKey(keyOf(object)), error: messageOf(error) });
    return fallback();
  }
}

/**
 * Drops the events that change nothing that the watch reads. It reports the others with the object's trace (the digest
 * and labels that are remembered of it) from before and after the change.
 */
export function changeListener(
  watch: Watch,
  { readinessOf, clock, log, signal }: ChangeOptions,
  report: (key: Key, traces: Trace[]) => void,
): Listener {
  const traces = new Map<string, Trace>();
  /** Objects in a transient state, each with the trace to report if that state lasts. */
  const waiting = new Map<string, { trace: Trace | undefined; cancel?: () => void }>();
  /** For each object that will expire, a function that cancels its timer. */
  const lapses = new Map<string, () => void>();
  const idOf = (key: Key): string => `${key.namespace}/${key.name}`;

  function update(key: Key, next: Trace | undefined): void {
    const previous = traces.get(idOf(key));
    if (previous?.digest === next?.digest) return;
    if (next) traces.set(idOf(key), next);
    else traces.delete(idOf(key));
    report(key, [previous ?? [], next ?? []].flat());
  }

  function settle(key: Key, trace: Trace | undefined): void {
    waiting.get(idOf(key))?.cancel?.();
    waiting.delete(idOf(key));
    update(key, trace);
  }

  function beginWaiting(key: Key): { trace: Trace | undefined; cancel?: () => void } {
    const wait: ReturnType<typeof beginWaiting> = { trace: undefined };
    wait.cancel = clock.after(PATIENCE_MS, () => {
      if (!signal.aborted) settle(key, wait.trace);
    });
    waiting.set(idOf(key), wait);
    return wait;
  }

  /** Sets the timer for an object's expiry. Returns true if it has already expired. */
  function planLapse(key: Key, time: Date | undefined): boolean {
    lapses.get(idOf(key))?.();
    lapses.delete(idOf(key));
    const leftMs = time && time.getTime() - clock.now().getTime();
    if (leftMs === undefined || leftMs <= 0) return leftMs !== undefined;
    const lapse = (): void => (signal.aborted ? undefined : gone(key));
    lapses.set(idOf(key), clock.after(leftMs, lapse));
    return false;
  }

  function gone(key: Key): void {
    planLapse(key, undefined);
    settle(key, undefined);
  }

  function changed(object: Live): void {
    const key = keyOf(object);
    const hasLapsed = watch.lapsesAt && planLapse(key, watch.lapsesAt(object));
    const trace = hasLapsed ? undefined : traceOf(object, watch, readinessOf);
    if (trace && !traces.has(idOf(key)) && watch.isJustCreated?.(object)) return void traces.set(idOf(key), trace);
    const hopeful = watch.isPassing?.(object, waiting.has(idOf(key))) ? traceOf(object, watch, () => ready()) : trace;
    const isOnlyUnready = hopeful?.digest !== trace?.digest && hopeful?.digest === traces.get(idOf(key))?.digest;
    if (isOnlyUnready) (waiting.get(idOf(key)) ?? beginWaiting(key)).trace = trace;
    else settle(key, trace);
  }

  const anyChange = { resource: watch.resource, metadataOnly: true };
  return {
    changed: (object) =>
      askAbout(
        object,
        log,
        () => changed(object),
        () => settle(keyOf(object), traceOf(object, anyChange, readinessOf)),
      ),
    deleted: gone,
  };
}
