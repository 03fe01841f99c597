import { type CheckResult, examine, hasFailed } from "../../shared/operations/doctor/examine.ts";
import { type ClusterOptions, connect, eachCluster } from "../support/clusters.ts";
import { type Format, oneLine, paint, print, printData } from "../support/terminal.ts";

const COLOURS = { ok: "green", failed: "red", unknown: "yellow" } as const;

function show(name: string, checks: CheckResult[]): void {
  print(paint("bold", oneLine(name)));
  for (const { check, result, detail, remedy } of checks) {
    print(`  ${paint(COLOURS[result], result.padEnd(8))}${check}: ${oneLine(detail)}`);
    if (remedy) print(`          to mend: ${oneLine(remedy)}`);
  }
}

export async function runDoctor(options: ClusterOptions & { output?: Format }): Promise<void> {
  const clusters = await eachCluster(options, async (member) => {
    const checks = await examine(member, connect);
    if (!options.output) show(member.name, checks);
    return { name: member.name, checks };
  });
  if (options.output) printData({ clusters }, options.output);
  if (clusters.some(({ checks }) => checks.some(hasFailed))) process.exitCode = 1;
}
