import * as z from "zod";

export type Family = "binary" | "decimal" | "exponent";

/** An exact Kubernetes quantity, in units of 10^-9. The family decides only how it prints. */
export type Quantity = { nanos: bigint; family: Family };

export const MAX_INT64 = 2n ** 63n - 1n;
const QUANTITY_LIMITS = { length: 128, exponent: 1000 };

const NANOS_PER_UNIT = 10n ** 9n;
const NANOS_PER_MILLI = 10n ** 6n;
const BINARY_SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const SHAPE = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?([eEinumkKMGTP]*[-+]?\d*)$/;

const BAD_SHAPE = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";
const BAD_SUFFIX = "unable to parse quantity's suffix";

export class QuantityError extends Error {}

/** Divides, rounding away from zero as Kubernetes does. */
export function divideUp(dividend: bigint, divisor: bigint): bigint {
  return dividend < 0n ? -divideUp(-dividend, divisor) : (dividend + divisor - 1n) / divisor;
}

function readSuffix(suffix: string): { family: Family; powerOfTen: number; factor: bigint } {
  const decimal = DECIMAL_SUFFIXES.indexOf(suffix);
  if (decimal >= 0) return { family: "decimal", powerOfTen: 3 * decimal - 9, factor: 1n };
  const binary = BINARY_SUFFIXES.indexOf(suffix);
  if (binary >= 0) return { family: "binary", powerOfTen: 0, factor: 1024n ** BigInt(binary) };
  if (!/^[eE][+-]?\d+$/.test(suffix)) throw new QuantityError(BAD_SUFFIX);
  const powerOfTen = Number(suffix.slice(1));
  if (Math.abs(powerOfTen) > QUANTITY_LIMITS.exponent) {
    throw new QuantityError(`a quantity's exponent is limited to ${QUANTITY_LIMITS.exponent}`);
  }
  return { family: "exponent", powerOfTen, factor: 1n };
}

export function parseQuantity(input: string | number | bigint): Quantity {
  const text = String(input).trim();
  if (text.length > QUANTITY_LIMITS.length) {
    throw new QuantityError(`a quantity is limited to ${QUANTITY_LIMITS.length} characters`);
  }
  const match = SHAPE.exec(text);
  if (!match) throw new QuantityError(BAD_SHAPE);
  const [, sign, whole = "", fraction = "", suffix = ""] = match;
  const { family, powerOfTen, factor } = readSuffix(suffix);
  const digits = BigInt(whole + fraction) * factor;
  const shift = powerOfTen + 9 - fraction.length;
  let nanos = shift >= 0 ? digits * 10n ** BigInt(shift) : divideUp(digits, 10n ** BigInt(-shift));
  if (family === "binary" && nanos > MAX_INT64 * NANOS_PER_UNIT) nanos = MAX_INT64 * NANOS_PER_UNIT;
  return { nanos: sign === "-" ? -nanos : nanos, family };
}

/** `undefined` for anything that is not a quantity. */
export function tryQuantity(input: unknown): Quantity | undefined {
  if (typeof input !== "string" && typeof input !== "number" && typeof input !== "bigint") return undefined;
  try {
    return parseQuantity(input);
  } catch {
    return undefined;
  }
}

function largestStep(value: bigint, base: bigint, mostSteps: number): [mantissa: bigint, steps: number] {
  let mantissa = value;
  let steps = 0;
  for (; steps < mostSteps && mantissa % base === 0n; steps++) mantissa /= base;
  return [mantissa, steps];
}

/** The canonical form: an integer with the largest suffix of its family that loses nothing. */
export function formatQuantity({ nanos, family }: Quantity): string {
  if (nanos === 0n) return "0";
  if (nanos < 0n) return `-${formatQuantity({ nanos: -nanos, family })}`;
  if (family === "binary" && nanos % NANOS_PER_UNIT === 0n && nanos >= 1024n * NANOS_PER_UNIT) {
    const [mantissa, steps] = largestStep(nanos / NANOS_PER_UNIT, 1024n, BINARY_SUFFIXES.length - 1);
    return `${mantissa}${BINARY_SUFFIXES[steps]}`;
  }
  if (family === "exponent") {
    const [mantissa, steps] = largestStep(nanos, 1000n, Number.POSITIVE_INFINITY);
    return steps === 3 ? `${mantissa}` : `${mantissa}e${3 * steps - 9}`;
  }
  const [mantissa, steps] = largestStep(nanos, 1000n, DECIMAL_SUFFIXES.length - 1);
  return `${mantissa}${DECIMAL_SUFFIXES[steps]}`;
}

export function compareQuantities(left: Quantity, right: Quantity): number {
  return left.nanos < right.nanos ? -1 : left.nanos > right.nanos ? 1 : 0;
}

export const toUnits = (quantity: Quantity): bigint => divideUp(quantity.nanos, NANOS_PER_UNIT);
export const toMillis = (quantity: Quantity): bigint => divideUp(quantity.nanos, NANOS_PER_MILLI);
export const fromUnits = (units: bigint, family: Family): Quantity => ({ nanos: units * NANOS_PER_UNIT, family });
export const fromMillis = (millis: bigint, family: Family): Quantity => ({ nanos: millis * NANOS_PER_MILLI, family });

/** A quantity as a CRD takes it: an integer or a string. */
export const quantitySchema = z
  .union([z.int(), z.string()], "must be a quantity: an integer, or a string such as 500m or 1Gi")
  .superRefine((value, context) => {
    try {
      parseQuantity(value);
    } catch (error) {
      if (!(error instanceof QuantityError)) throw error;
      context.addIssue(error.message);
    }
  });
