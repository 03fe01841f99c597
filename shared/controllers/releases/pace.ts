import { MOST_GATES } from "../../core/metrics/gate.ts";
import { annotationOf, type Manifest, objectNameSchema } from "../../core/objects/object.ts";
import { type Portion, parsePortion } from "../../core/values/batches.ts";
import { parseDurationMs } from "../../core/values/time.ts";
import type { Checked, FieldError } from "../../core/values/validation.ts";
import { BATCH_GATES, BATCH_ON_FAILURE, BATCH_ROUTE, BATCH_SOAK, BATCH_TIMEOUT, BATCHES } from "./names.ts";

// The annotations that say how a labelled workload is released.

export type Pace = { soakMs: number | "manual"; timeoutMs: number };

const MOST_BATCHES = 100;

export const invalid = (annotation: string, message: string): FieldError => ({
  path: ["metadata", "annotations", annotation],
  message,
});

export function readPace(object: Manifest): Checked<Pace> {
  const soak = annotationOf(object, BATCH_SOAK) ?? "0s";
  const soakMs = soak === "manual" ? soak : parseDurationMs(soak);
  const timeoutMs = parseDurationMs(annotationOf(object, BATCH_TIMEOUT) ?? "10m");
  if (soakMs !== undefined && timeoutMs) return { value: { soakMs, timeoutMs } };
  return {
    errors: [
      ...(soakMs === undefined
        ? [invalid(BATCH_SOAK, 'Invalid value: must be a duration such as 30s or 10m, or "manual"')]
        : []),
      ...(timeoutMs ? [] : [invalid(BATCH_TIMEOUT, "Invalid value: must be a duration above zero, such as 10m")]),
    ],
  };
}

export type Gating = { gates: string[]; abortsOnFailure: boolean };

export function readGating(workload: Manifest): Checked<Gating> {
  const listed = (annotationOf(workload, BATCH_GATES) ?? "").split(",").map((name) => name.trim());
  const gates = [...new Set(listed.filter(Boolean))];
  const onFailure = annotationOf(workload, BATCH_ON_FAILURE) ?? "halt";
  const errors = gates
    .filter((name) => !objectNameSchema.safeParse(name).success)
    .map((name) => invalid(BATCH_GATES, `Invalid value: ${JSON.stringify(name)}: must name a Gate in this namespace`));
  if (gates.length > MOST_GATES) errors.push(invalid(BATCH_GATES, `Too many: must have at most ${MOST_GATES} gates`));
  if (!["halt", "abort"].includes(onFailure))
    errors.push(invalid(BATCH_ON_FAILURE, 'Unsupported value: supported values: "halt", "abort"'));
  return errors.length > 0 ? { errors } : { value: { gates, abortsOnFailure: onFailure === "abort" } };
}

/**
 * What is wrong with a batch, if anything. A count is compared only with counts and a percentage with percentages,
 * since the workload's size is unknown. With a route, a batch may repeat the previous size and change only the share of
 * traffic.
 */
function batchProblem(
  batch: Portion | undefined,
  earlier: (Portion | undefined)[],
  mayRepeat: boolean,
): string | undefined {
  if (batch === undefined) return "must be a count or a percentage";
  const amount = (portion: Portion | undefined): number => Number.parseInt(String(portion), 10);
  if (amount(batch) === 0) return "must cover at least one pod";
  if (typeof batch === "string" && amount(batch) > 100) return "must not exceed 100%";
  const isBehind = earlier.some(
    (other) =>
      !(mayRepeat && other === batch) &&
      (other === "100%" || (typeof other === typeof batch && amount(other) >= amount(batch))),
  );
  return isBehind
    ? `must ${mayRepeat ? "not be below" : "exceed"} the batches before it, since each is a total`
    : undefined;
}

export function readBatches(workload: Manifest): Checked<Portion[]> {
  const text = annotationOf(workload, BATCHES);
  if (!text?.trim()) return { errors: [invalid(BATCHES, 'Required value: the batches, such as "1,25%,100%"')] };
  const parts = text.split(",");
  if (parts.length > MOST_BATCHES)
    return { errors: [invalid(BATCHES, `Too many: must have at most ${MOST_BATCHES} batches`)] };
  const batches = parts.map(parsePortion);
  const errors = batches.flatMap((batch, index) => {
    const problem = batchProblem(batch, batches.slice(0, index), annotationOf(workload, BATCH_ROUTE) !== undefined);
    return problem
      ? [invalid(BATCHES, `Invalid value: ${JSON.stringify(parts[index])}: batch ${index + 1} ${problem}`)]
      : [];
  });
  return errors.length > 0 ? { errors } : { value: batches.filter((batch) => batch !== undefined) };
}
