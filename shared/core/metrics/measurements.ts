import { shorten } from "../values/text.ts";
import { after, durationMs, earliest, latest, parseTime } from "../values/time.ts";
import type { Check, GateRun, GateSpec, Reading, Result } from "./gate.ts";

// A gate's decisions, as pure functions of its `GateRun`. A slot is a time at which a measurement is due.

export type Sample = { labels: Record<string, string>; value: number };

export type Pacing = Omit<GateSpec, "checks">;

/** After a measurement with no verdict, retry this soon. Otherwise one lost request could use up the whole timeout. */
const RETRY_MS = 30_000;

/** Notes are kept short, because a rollout's status holds one for each check and cluster. */
export const NOTE_LIMIT = 200;

const formatValue = (value: number): string =>
  Number.isFinite(value) ? String(value) : value > 0 ? "+Inf" : value < 0 ? "-Inf" : "NaN";

function formatLabels(labels: Sample["labels"]): string {
  const pairs = Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return shorten(`{${pairs.join(", ")}}`, NOTE_LIMIT);
}

/** Judges a check. It fails if any series is out of bounds. Otherwise, any NaN gives `NoData`. */
export function judge({ name, min, max }: Check, samples: readonly Sample[]): Reading {
  const excess = ({ value }: Sample): number =>
    Math.max(...(min === undefined ? [] : [min - value]), ...(max === undefined ? [] : [value - max]));
  const [worst] = samples.filter(({ value }) => !Number.isNaN(value)).sort((a, b) => excess(b) - excess(a) || 0);
  const fails = worst !== undefined && excess(worst) > 0;
  const shown = fails ? worst : (samples.find(({ value }) => Number.isNaN(value)) ?? worst);
  if (!shown) return { name, min, max, result: "NoData" };
  const result = fails ? "Failed" : Number.isNaN(shown.value) ? "NoData" : "Passed";
  const message = samples.length > 1 ? `${formatLabels(shown.labels)}, of ${samples.length} series` : undefined;
  return { name, min, max, result, value: formatValue(shown.value), message };
}

export function resultOf(readings: readonly Reading[]): Result {
  const worstFirst = ["Failed", "Error", "NoData", "Passed"] as const;
  return worstFirst.find((result) => readings.some((reading) => reading.result === result)) ?? "Error";
}

export function newRun(name: string, of: string, { count = 1, failureLimit = 0 }: Pacing): GateRun {
  return { name, of, state: "Measuring", passed: 0, failed: 0, count, failureLimit };
}

/** Unschedules the runs when the pods stop being ready. Once they are ready again, each gate's delay starts over. */
export const interrupted = (runs: readonly GateRun[] | undefined): GateRun[] | undefined =>
  runs?.map((run) => ({ ...run, nextAt: undefined }));

function stepMs({ heldSince }: GateRun, { interval = "1m" }: Pacing): number {
  return Math.min(durationMs(interval), heldSince ? RETRY_MS : Number.POSITIVE_INFINITY);
}

/** Gives a run its next slot, for pods that have just become ready. */
export function scheduled(run: GateRun, pacing: Pacing, delayMs: number, now: Date): GateRun {
  const last = parseTime(run.measuredAt);
  return { ...run, nextAt: latest(after(now, delayMs), last && after(last, stepMs(run, pacing)))?.toISOString() };
}

/** The latest slot that is due and has no measurement. Earlier slots that were missed are skipped. */
export function dueSlot(run: GateRun, pacing: Pacing, now: Date): Date | undefined {
  const next = parseTime(run.nextAt) ?? now;
  if (run.state !== "Measuring" || next > now) return undefined;
  const step = stepMs(run, pacing);
  return after(next, Math.floor((now.getTime() - next.getTime()) / step) * step);
}

const ended = (run: GateRun, state: "Passed" | "Failed"): GateRun => ({ ...run, state, nextAt: undefined });

export function recorded(before: GateRun, pacing: Pacing, slot: Date, checks: Reading[]): GateRun {
  const result = resultOf(checks);
  const run: GateRun = {
    ...before,
    passed: before.passed + Number(result === "Passed"),
    failed: before.failed + Number(result === "Failed"),
    measuredAt: slot.toISOString(),
    heldSince: result === "Passed" || result === "Failed" ? undefined : (before.heldSince ?? slot.toISOString()),
    checks: checks.length > 0 ? checks : undefined,
  };
  if (run.failed > run.failureLimit) return ended(run, "Failed");
  if (run.passed >= run.count) return ended(run, "Passed");
  return { ...run, nextAt: after(slot, stepMs(run, pacing)).toISOString() };
}

function deadlineOf({ heldSince }: GateRun, timeoutMs: number): Date | undefined {
  const since = parseTime(heldSince);
  return since && after(since, timeoutMs);
}

export function timedOut(run: GateRun, timeoutMs: number, now: Date): GateRun {
  const deadline = deadlineOf(run, timeoutMs);
  return run.state === "Measuring" && deadline && deadline <= now ? ended(run, "Failed") : run;
}

export function formatBounds({ min, max }: Pick<Reading, "min" | "max">): string {
  return [min === undefined ? [] : `min ${min}`, max === undefined ? [] : `max ${max}`].flat().join(", ");
}

function describeReading(reading: Reading): string {
  const { name, result, value, message } = reading;
  if (result === "Error") return `${name}: ${message}`;
  if (value === undefined) return `${name} has no data`;
  return `${name} is ${value} (${formatBounds(reading)})${message ? ` for ${message}` : ""}`;
}

function describeRun(run: GateRun): string {
  const { name, state, passed, count, heldSince, checks = [], message } = run;
  const troubles = checks.filter(({ result }) => result !== "Passed").map(describeReading);
  const why = message ?? troubles.join("; ");
  if (state === "Failed") return `gate ${name} ${heldSince ? "had no verdict in time" : "failed"}: ${why}`;
  if (!run.measuredAt && run.nextAt) return `gate ${name} takes its first measurement at ${run.nextAt}`;
  return `gate ${name} has passed ${passed} of ${count} measurements${why && `; ${why}`}`;
}

export type GateVerdict = { state: GateRun["state"]; message: string };

/** The combined verdict. Any failed gate fails it at once, and an empty list passes. */
export function gateVerdict(runs: readonly GateRun[] = []): GateVerdict {
  const state = (["Failed", "Measuring"] as const).find((one) => runs.some((run) => run.state === one)) ?? "Passed";
  const deciding = runs.filter((run) => run.state === state);
  return { state, message: deciding.map(describeRun).join("; ") };
}

export function nextMeasurement(runs: readonly GateRun[], timeoutMs: number): Date | undefined {
  if (gateVerdict(runs).state !== "Measuring") return undefined;
  const open = runs.filter(({ state }) => state === "Measuring");
  return earliest(...open.flatMap((run) => [parseTime(run.nextAt), deadlineOf(run, timeoutMs)]));
}
