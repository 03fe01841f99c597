import type { GateRun, Reading } from "../core/metrics/gate.ts";
import { formatBounds } from "../core/metrics/measurements.ts";

/** One check's last value against its bounds, with how its gate stands. A gate with no measurement has one row and no `check`. */
export type GateRow = Pick<GateRun, "state" | "passed" | "count" | "failed" | "failureLimit" | "measuredAt"> &
  Partial<Omit<Reading, "name">> & { cluster?: string; gate: string; check?: string; bounds?: string };

export function gateRows(runs: readonly GateRun[] = [], cluster?: string): GateRow[] {
  return runs.flatMap(({ name, state, passed, count, failed, failureLimit, measuredAt, checks, message }) => {
    const row: GateRow = { cluster, gate: name, state, passed, count, failed, failureLimit, measuredAt, message };
    const withCheck = ({ name: check, ...reading }: Reading): GateRow => ({
      ...row,
      ...reading,
      check,
      bounds: formatBounds(reading),
    });
    return checks?.map(withCheck) ?? [row];
  });
}
