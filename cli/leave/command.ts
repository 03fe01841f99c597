import type { Command } from "commander";
import { addKubectlOptions } from "../support/install-options.ts";
import { clusterOption, example, fleetOption } from "../support/options.ts";

export function addLeave(program: Command): void {
  addKubectlOptions(program.command("leave"))
    .description("remove wakeline from a cluster, with kubectl's credentials, and leave every workload running")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .option("--delete-upstream-crds", "also delete the CRDs and objects of upstream's kinds, but not what they own")
    .option("--dry-run", "show what would go, and change nothing")
    .addHelpText("after", example("wakeline leave --cluster prod-1 --context prod-1"))
    .action(async (options) => (await import("./run.ts")).runLeave(options));
}
