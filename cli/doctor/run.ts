import { examine, hasFailed } from "../../shared/operations/doctor/examine.ts";
import { printChecks } from "../support/checks.ts";
import { type ClusterOptions, connect, eachCluster } from "../support/clusters.ts";
import { type Format, printData } from "../support/terminal.ts";

export async function runDoctor(options: ClusterOptions & { output?: Format }): Promise<void> {
  const clusters = await eachCluster(options, async (member) => {
    const checks = await examine(member, connect);
    if (!options.output) printChecks(member.name, checks);
    return { name: member.name, checks };
  });
  if (options.output) printData({ clusters }, options.output);
  if (clusters.some(({ checks }) => checks.some(hasFailed))) process.exitCode = 1;
}
