import type { GateRow } from "../../shared/operations/gates.ts";
import { type Colour, paint, table } from "./terminal.ts";

const COLOURS: Record<GateRow["state"], Colour> = { Measuring: "yellow", Passed: "green", Failed: "red" };

/** A table of each check's last value against its bounds; no lines if there are no gates. */
export function gateLines(rows: GateRow[]): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) => [
    row.cluster ?? "",
    row.gate,
    row.state,
    `${row.passed}/${row.count}`,
    `${row.failed}/${row.failureLimit}`,
    row.check ?? "-",
    row.value ?? "-",
    row.bounds ?? "-",
    row.result ?? "-",
    row.message ?? "",
  ]);
  const header = ["CLUSTER", "GATE", "STATE", "PASSED", "FAILED", "CHECK", "VALUE", "BOUNDS", "RESULT", ""];
  const first = rows.some(({ cluster }) => cluster) ? 0 : 1;
  const [head = "", ...lines] = table([header, ...cells].map((row) => row.slice(first))).split("\n");
  return [head, ...lines.map((line, index) => paint(COLOURS[rows[index]?.state ?? "Measuring"], line))];
}
