import * as z from "zod";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION = /^(\d{1,9}(\.\d{1,9})?(ms|s|m|h)){1,4}$/;
const CENTURY_MS = 100 * 365 * 24 * 3_600_000;

/** Reads a duration as Go writes it: `90s`, `1h30m`, `1.5h`, `0`. */
export function parseDurationMs(text: string): number | undefined {
  if (text === "0") return 0;
  if (!DURATION.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)(ms|s|m|h)/g))
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
  return total <= CENTURY_MS ? Math.round(total) : undefined;
}

export const GO_DURATION = /^[-+]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$/;

/** Reads any duration that Go does, with a sign or in units below a millisecond. It is for other programs' settings. */
export function goDurationMs(text: string): number | undefined {
  if (text.length > 100 || !GO_DURATION.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)([^\d.]+)/g))
    total += Number(amount) * (UNIT_MS[unit] ?? (unit === "ns" ? 1e-6 : 1e-3));
  return text.startsWith("-") ? 0 - total : total;
}

/** For text that `durationSchema` has accepted. */
export function durationMs(text: string): number {
  const value = parseDurationMs(text);
  if (value === undefined) throw new Error(`${JSON.stringify(text)} is not a duration`);
  return value;
}

export const durationSchema = z
  .string()
  .refine((text) => parseDurationMs(text) !== undefined, "must be a duration such as 30s, 10m or 1h30m");

export const positiveDurationSchema = durationSchema.refine(
  (text) => parseDurationMs(text) !== 0,
  "must be longer than zero",
);

/** Whole seconds, as Kubernetes writes times. */
export function timestamp(time: Date): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}

export function parseTime(text: string | undefined): Date | undefined {
  const time = new Date(text ?? Number.NaN);
  return Number.isNaN(time.getTime()) ? undefined : time;
}

export function after(time: Date, delayMs: number): Date {
  return new Date(time.getTime() + delayMs);
}

/** The next multiple of the period. Every reconcile before that time gets the same result. */
export function nextTick(now: Date, periodMs: number): Date {
  return new Date((Math.floor(now.getTime() / periodMs) + 1) * periodMs);
}

export function earliest(...times: (Date | undefined)[]): Date | undefined {
  return times.reduce((first, time) => (time && (!first || time < first) ? time : first), undefined);
}

/** The pause before retry number `attempt`, counted from 0. */
export function backoffMs(attempt: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** attempt);
}

export function latest(...times: (Date | undefined)[]): Date | undefined {
  return times.reduce((last, time) => (!last || (time && time > last) ? time : last), undefined);
}
