import type { CheckResult } from "../../shared/operations/doctor/examine.ts";
import { oneLine, paint, print } from "./terminal.ts";

const COLOURS = { ok: "green", failed: "red", unknown: "yellow" } as const;

export function printChecks(name: string, checks: CheckResult[]): void {
  print(paint("bold", oneLine(name)));
  for (const { check, result, detail, remedy } of checks) {
    print(`  ${paint(COLOURS[result], result.padEnd(8))}${check}: ${oneLine(detail)}`);
    if (remedy) print(`          to fix: ${oneLine(remedy)}`);
  }
}
